//! A tmux pane for each agent at work. A pane only follows the run's files, so closing one harms nothing.

use crate::engine::{Phase, State, Step};
use crate::model::{Event, Kind, Record, log_name};
use crate::store::Run;
use crate::view::words::line;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

/// This argument makes flow show a run's panel or, with a step's number, that step's log.
pub const ARGUMENT: &str = "--pane";
const STALE_AFTER: Duration = Duration::from_secs(5 * 60);
const LOOK_EVERY: Duration = Duration::from_secs(30);
/// A tmux that hangs must not keep flow from ending.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
enum PaneStatus {
    Busy,
    Idle,
    Failed,
    /// The pane's agent has long been silent, or its run has died.
    Stale,
}

struct AgentPane {
    step: Step,
    name: String,
    role: Option<String>,
    status: PaneStatus,
    log: PathBuf,
}

/// The run's handle on its panes. tmux is called from a thread of its own.
pub struct Panes {
    run: Run,
    updates: Sender<Option<AgentPane>>,
    closed: Receiver<()>,
    /// The command that shows the panes, if they are not in this window.
    pub attach: Option<String>,
}

struct Window {
    run: Run,
    /// The pane with the progress panel.
    panel: String,
    is_own: bool,
    panes: Vec<(String, AgentPane)>,
}

/// Runs tmux, or returns `None` if it is missing or refuses. Most callers can go on without it.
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

fn set_title(pane: &str, status: PaneStatus, name: &str) {
    // A `#` is replaced, since tmux would run `#(…)`.
    let title = format!(
        "[{}] {}",
        format!("{status:?}").to_lowercase(),
        line(name, 60).replace('#', "＃")
    );
    tmux(&["select-pane", "-t", pane, "-T", &title]);
}

/// The program in a pane calls this when its run has died.
pub fn mark_own_pane_stale(name: &str) {
    if let Ok(pane) = std::env::var("TMUX_PANE") {
        set_title(&pane, PaneStatus::Stale, name);
    }
}

/// Closes the unkept panes of runs that are not live, and those that `own` had before a resume.
pub fn sweep(own: &Run) {
    close_panes(|run, is_wanted| !is_wanted || run.dir == own.dir);
}

/// Closes the unkept panes of one project's runs that are not live.
pub fn sweep_project(root: &Path) {
    close_panes(|run, is_wanted| !is_wanted && run.project() == root);
}

fn close_panes(should_close: impl Fn(&Run, bool) -> bool) {
    let format = "#{pane_id} #{?@flow_kept,kept,open} #{@flow_run}";
    let panes = tmux(&["list-panes", "-a", "-F", format]).unwrap_or_default();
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
    /// Opens the panes beside flow's own, or else in a new session. `None` means that tmux failed.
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
        let ((updates, agents), (done, closed)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || {
            window.follow(&agents, keeps);
            // The run may have stopped waiting.
            _ = done.send(());
        });
        Some(Self {
            run: run.clone(),
            updates,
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
        let status = match node.phase {
            Phase::Running => PaneStatus::Busy,
            // The step is about to be reworked, in the same pane.
            Phase::Queued if node.round.failure.is_some() && state.process.halt.is_none() => return,
            _ if node.round.failure.is_some() => PaneStatus::Failed,
            _ => PaneStatus::Idle,
        };
        let log = self.run.path(&log_name(
            &state.file_stem(step),
            node.attempt_count(),
            "log",
        ));
        // Once the panes are closed, nobody listens.
        _ = self.updates.send(Some(AgentPane {
            step,
            name: node.id().into(),
            role: node.terms().role.clone(),
            status,
            log,
        }));
    }

    /// Panes that do not close in time are swept by the next run.
    pub fn close(&self) {
        _ = self.updates.send(None);
        _ = self.closed.recv_timeout(CLOSE_TIMEOUT);
    }
}

impl Window {
    fn follow(&mut self, agents: &Receiver<Option<AgentPane>>, keeps: bool) {
        let option = "pane-border-status";
        let borders = tmux(&["show-options", "-wv", "-t", &self.panel, option]).unwrap_or_default();
        tmux(&["set-option", "-w", "-t", &self.panel, option, "top"]);
        loop {
            match agents.recv_timeout(LOOK_EVERY) {
                Ok(Some(agent)) => self.show(agent),
                Err(RecvTimeoutError::Timeout) => self.watch_silence(),
                Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        if !keeps {
            let restore = if borders.is_empty() {
                vec!["-u", option]
            } else {
                vec![option, &borders]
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

    fn show(&mut self, agent: AgentPane) {
        let own = self
            .panes
            .iter()
            .position(|(_, shown)| shown.step == agent.step);
        let pane = match own {
            Some(own) => Some(self.panes.remove(own).0),
            None if agent.status == PaneStatus::Busy => self
                .reuse(&agent, PaneStatus::Idle)
                .or_else(|| self.split(&agent))
                .or_else(|| self.reuse(&agent, PaneStatus::Failed)),
            None => None,
        };
        if let Some(pane) = pane {
            set_title(&pane, agent.status, &agent.name);
            self.panes.push((pane, agent));
        }
    }

    /// Reuses a pane in `status`, preferably of the same role. Panes that the user closed are
    /// dropped.
    fn reuse(&mut self, agent: &AgentPane, status: PaneStatus) -> Option<String> {
        loop {
            let free = self
                .panes
                .iter()
                .enumerate()
                .filter(|(_, (_, shown))| shown.status == status);
            let (position, _) = free.min_by_key(|(_, (_, shown))| shown.role != agent.role)?;
            let (pane, _) = self.panes.remove(position);
            if self
                .launch(&["respawn-pane", "-k", "-t", &pane], Some(agent.step))
                .is_some()
            {
                return Some(pane);
            }
        }
    }

    fn split(&self, agent: &AgentPane) -> Option<String> {
        let below = |(pane, _): &(String, AgentPane)| {
            self.start(&["split-window", "-d", "-v", "-t", pane], Some(agent.step))
        };
        let Some(pane) = self.panes.iter().rev().find_map(below) else {
            return self.start(
                &["split-window", "-d", "-h", "-t", &self.panel],
                Some(agent.step),
            );
        };
        tmux(&["select-layout", "-E", "-t", &pane]);
        Some(pane)
    }

    /// Makes a pane, and marks it as this run's.
    fn start(&self, command: &[&str], step: Option<Step>) -> Option<String> {
        let pane = self.launch(&[command, &["-P", "-F", "#{pane_id}"]].concat(), step)?;
        let owner = self.run.owner();
        tmux(&["set-option", "-p", "-t", &pane, "@flow_run", &owner]);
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
        for (pane, agent) in self
            .panes
            .iter_mut()
            .filter(|(_, agent)| matches!(agent.status, PaneStatus::Busy | PaneStatus::Stale))
        {
            let written = [agent.log.clone(), agent.log.with_extension("brief.md")]
                .into_iter()
                .find_map(|file| file.metadata().ok()?.modified().ok());
            let is_silent = written
                .and_then(|written| written.elapsed().ok())
                .is_some_and(|quiet| quiet > STALE_AFTER);
            agent.status = if is_silent {
                PaneStatus::Stale
            } else {
                PaneStatus::Busy
            };
            set_title(pane, agent.status, &agent.name);
        }
    }
}
