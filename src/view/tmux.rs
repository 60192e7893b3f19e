//! A tmux pane for each agent at work. A pane only follows the run's files, so closing one harms nothing.

use super::words::line;
use crate::engine::{Phase, State, Step};
use crate::model::{Event, Kind, Record, log_name};
use crate::store::Run;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

/// The argument that makes flow show a run's panel, or with a step's number that step's log.
pub const ARGUMENT: &str = "--pane";
const STALE_AFTER: Duration = Duration::from_secs(5 * 60);
const LOOK_EVERY: Duration = Duration::from_secs(30);
/// A tmux that hangs must not keep flow from ending.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mood {
    Busy,
    Idle,
    Failed,
    /// Its agent has long been silent, or its run has died.
    Stale,
}

struct Member {
    step: Step,
    name: String,
    role: Option<String>,
    mood: Mood,
    log: PathBuf,
}

/// The run's side. tmux is called from a thread of its own.
pub struct Panes {
    run: Run,
    news: Sender<Option<Member>>,
    closed: Receiver<()>,
    /// The command that shows them, if they are not in this window.
    pub attach: Option<String>,
}

struct Window {
    run: Run,
    /// The pane with the progress panel.
    panel: String,
    is_own: bool,
    panes: Vec<(String, Member)>,
}

/// `None` if tmux is missing or refuses. Panes only show a run, so most callers go on without.
fn tmux(arguments: &[&str]) -> Option<String> {
    // A word that ends in `;` would end the command.
    let words = arguments.iter().map(|word| {
        word.strip_suffix(';')
            .map_or_else(|| (*word).into(), |start| format!("{start}\\;"))
    });
    let output = Command::new("tmux")
        .arg("-u")
        .args(words)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim_end().into())
}

fn entitle(pane: &str, mood: Mood, name: &str) {
    // tmux would run `#(…)`.
    let title = format!(
        "[{}] {}",
        format!("{mood:?}").to_lowercase(),
        line(name, 60).replace('#', "＃")
    );
    tmux(&["select-pane", "-t", pane, "-T", &title]);
}

/// For the program in a pane whose run has died.
pub fn mark_own_pane_stale(name: &str) {
    if let Ok(pane) = std::env::var("TMUX_PANE") {
        entitle(&pane, Mood::Stale, name);
    }
}

/// Closes the panes of runs that are not live, unless they were kept. Those of `own` are from before it was resumed.
pub fn sweep(own: &Run) {
    close_panes(|run, is_wanted| !is_wanted || run.dir == own.dir);
}

/// The same, for the runs of one project only.
pub fn sweep_project(root: &Path) {
    close_panes(|run, is_wanted| !is_wanted && run.project() == root);
}

fn close_panes(should_close: impl Fn(&Run, bool) -> bool) {
    let panes = tmux(&[
        "list-panes",
        "-a",
        "-F",
        "#{pane_id} #{?@flow_kept,kept,open} #{@flow_run}",
    ])
    .unwrap_or_default();
    for pane in panes.lines() {
        let [id, state, dir] = pane.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let run = Run::new(dir.into(), String::new());
        let is_wanted = dir.is_empty() || run.is_live() || (state == "kept" && run.dir.exists());
        if should_close(&run, is_wanted) {
            tmux(&["kill-pane", "-t", id]);
        }
    }
}

impl Panes {
    /// Beside flow's own pane, or else in a session of their own. `None` if tmux is missing or refuses.
    pub fn open(run: &Run, keeps: bool) -> Option<Self> {
        let beside = std::env::var("TMUX_PANE")
            .ok()
            .filter(|pane| tmux(&["display-message", "-p", "-t", pane, "here"]).is_some());
        let mut window = Window {
            run: run.clone(),
            is_own: beside.is_none(),
            panel: beside.unwrap_or_default(),
            panes: Vec::new(),
        };
        let session = format!("flow-{}", std::process::id());
        if window.is_own {
            window.panel = window.start(
                &["new-session", "-d", "-s", &session, "-x", "200", "-y", "50"],
                None,
            )?;
            tmux(&["select-pane", "-t", &window.panel, "-T", &run.id]);
        }
        let attach = window.is_own.then(|| format!("tmux attach -t {session}"));
        let ((news, members), (done, closed)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || {
            window.follow(&members, keeps);
            // The run may have stopped waiting.
            _ = done.send(());
        });
        Some(Self {
            run: run.clone(),
            news,
            closed,
            attach,
        })
    }

    pub fn hear(&self, state: &State, record: &Record) {
        let (Event::Started { step, .. }
        | Event::Ended { step, .. }
        | Event::Collided { step, .. }) = &record.event
        else {
            return;
        };
        let Some(step) = state
            .find_including_retired(step)
            .filter(|&step| state[step].spec.kind == Kind::Agent)
        else {
            return;
        };
        let node = &state[step];
        let mood = match node.phase {
            Phase::Running => Mood::Busy,
            // It is about to be reworked, in the same pane.
            Phase::Queued if node.round.failure.is_some() && state.process.halt.is_none() => return,
            _ if node.round.failure.is_some() => Mood::Failed,
            _ => Mood::Idle,
        };
        let log = self.run.path(&log_name(
            node.id(),
            step.number(),
            node.attempt_count(),
            "log",
        ));
        // Once the panes are closed, nobody listens.
        _ = self.news.send(Some(Member {
            step,
            name: node.id().into(),
            role: node.terms().role.clone(),
            mood,
            log,
        }));
    }

    /// Panes that do not close in time are swept by the next run.
    pub fn close(&self) {
        _ = self.news.send(None);
        _ = self.closed.recv_timeout(PATIENCE);
    }
}

impl Window {
    fn follow(&mut self, members: &Receiver<Option<Member>>, keeps: bool) {
        let borders = tmux(&[
            "show-options",
            "-wv",
            "-t",
            &self.panel,
            "pane-border-status",
        ])
        .unwrap_or_default();
        tmux(&[
            "set-option",
            "-w",
            "-t",
            &self.panel,
            "pane-border-status",
            "top",
        ]);
        loop {
            match members.recv_timeout(LOOK_EVERY) {
                Ok(Some(member)) => self.show(member),
                Err(RecvTimeoutError::Timeout) => self.watch_silence(),
                Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        if !keeps {
            let restore = if borders.is_empty() {
                vec!["-u", "pane-border-status"]
            } else {
                vec!["pane-border-status", &borders]
            };
            tmux(&[&["set-option", "-w", "-t", &self.panel], &restore[..]].concat());
        }
        for pane in self
            .panes
            .iter()
            .map(|(pane, _)| pane)
            .chain(self.is_own.then_some(&self.panel))
        {
            tmux(&if keeps {
                vec!["set-option", "-p", "-t", pane, "@flow_kept", "1"]
            } else {
                vec!["kill-pane", "-t", pane]
            });
        }
    }

    fn show(&mut self, member: Member) {
        let own = self
            .panes
            .iter()
            .position(|(_, shown)| shown.step == member.step);
        let pane = match own {
            Some(own) => Some(self.panes.remove(own).0),
            None if member.mood == Mood::Busy => self
                .reuse(&member, Mood::Idle)
                .or_else(|| self.split(&member))
                .or_else(|| self.reuse(&member, Mood::Failed)),
            None => None,
        };
        if let Some(pane) = pane {
            entitle(&pane, member.mood, &member.name);
            self.panes.push((pane, member));
        }
    }

    /// One of the same role if there is any. A pane that the user has closed is forgotten.
    fn reuse(&mut self, member: &Member, mood: Mood) -> Option<String> {
        loop {
            let free = self
                .panes
                .iter()
                .enumerate()
                .filter(|(_, (_, shown))| shown.mood == mood);
            let (position, _) = free.min_by_key(|(_, (_, shown))| shown.role != member.role)?;
            let (pane, _) = self.panes.remove(position);
            if self
                .launch(&["respawn-pane", "-k", "-t", &pane], Some(member.step))
                .is_some()
            {
                return Some(pane);
            }
        }
    }

    fn split(&self, member: &Member) -> Option<String> {
        let below = |(pane, _): &(String, Member)| {
            self.start(&["split-window", "-d", "-v", "-t", pane], Some(member.step))
        };
        let Some(pane) = self.panes.iter().rev().find_map(below) else {
            return self.start(
                &["split-window", "-d", "-h", "-t", &self.panel],
                Some(member.step),
            );
        };
        tmux(&["select-layout", "-E", "-t", &pane]);
        Some(pane)
    }

    /// Makes a pane, and marks it as this run's.
    fn start(&self, command: &[&str], step: Option<Step>) -> Option<String> {
        let pane = self.launch(&[command, &["-P", "-F", "#{pane_id}"]].concat(), step)?;
        tmux(&[
            "set-option",
            "-p",
            "-t",
            &pane,
            "@flow_run",
            &self.run.owner(),
        ]);
        tmux(&["set-option", "-p", "-t", &pane, "remain-on-exit", "on"]);
        Some(pane)
    }

    fn launch(&self, command: &[&str], step: Option<Step>) -> Option<String> {
        let (program, dir) = (std::env::current_exe().ok()?, self.run.owner());
        let step = step.map(|step| step.number().to_string());
        tmux(
            &[
                command,
                &["--", program.to_str()?, ARGUMENT, &dir],
                &Vec::from_iter(step.as_deref()),
            ]
            .concat(),
        )
    }

    fn watch_silence(&mut self) {
        for (pane, member) in self
            .panes
            .iter_mut()
            .filter(|(_, member)| matches!(member.mood, Mood::Busy | Mood::Stale))
        {
            let written = [member.log.clone(), member.log.with_extension("brief.md")]
                .into_iter()
                .find_map(|file| file.metadata().ok()?.modified().ok());
            let is_silent = written
                .and_then(|written| written.elapsed().ok())
                .is_some_and(|quiet| quiet > STALE_AFTER);
            member.mood = if is_silent { Mood::Stale } else { Mood::Busy };
            entitle(pane, member.mood, &member.name);
        }
    }
}
