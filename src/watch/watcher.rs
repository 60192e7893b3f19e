//! The loop, which looks and then carries out what is due.

use super::action::Action;
use super::decide::decide;
use super::look::{Look, MOST_FAULTS};
use super::memory::Memory;
use super::runs::WatchedRuns;
use super::settings::{WatchSettings, check_sandbox};
use super::sight::Sight;
use super::ticket::Claim;
use crate::config::{Config, Project};
use crate::disk;
use crate::document::Diagnostics;
use crate::forge::{Forge, GitRemote, Place, Remotes, Tracker};
use crate::git::{self, Git};
use crate::playbook::Library;
use crate::run::{Failed, forge_settings, send_instruction, with_launcher};
use crate::store::control::Instruction;
use crate::store::{Lock, pull_requests};
use crate::text::{count, printable};
use crate::view::{self, progress, words};
use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    Forever,
    Once,
    /// One look, which only says what is due.
    DryRun,
}

pub fn watch(project: &Project, schedule: Schedule, is_sandboxed: bool) -> Result<()> {
    let root = &project.root;
    let config = Config::load(project)?;
    let mut diagnostics = Diagnostics::default();
    let settings = WatchSettings::check(&config, &Library::new(project)?, &mut diagnostics);
    let settings = &diagnostics.into_result(Some(settings))?;
    ensure!(
        git::is_repo(root),
        "{} is no git repo, so it has no forge",
        root.display()
    );
    if is_sandboxed {
        check_sandbox(project)?;
    }
    let folder = Memory::folder(root)?;
    let mut locks = None;
    if schedule != Schedule::DryRun {
        disk::make_folder(&folder)?;
        let only = Lock::take(&folder.join("watcher.lock"))?;
        let only =
            only.context("another `flow watch` is at work in this checkout; end it first")?;
        locks = Some((only, Lock::wait_for(&folder.join("commands.lock"))?));
    }
    let (_only, commands_lock) = locks.unzip();
    let remotes = Remotes::of_checkout(&Git::at(root))?;
    with_launcher(async |launcher| {
        let forge = Forge::of(root, &remotes, forge_settings(&config), launcher).await?;
        let labels = Vec::from_iter(settings.labels.keys().cloned());
        let tracker = &Tracker::new(&forge, &labels)?;
        let remote = |name| GitRemote {
            name,
            root,
            launcher,
        };
        let (target, own) = (remote(&remotes.target), remote(&remotes.push));
        let mut watcher = Watcher {
            look: Look {
                project,
                settings,
                tracker,
                target,
                own,
            },
            runs: WatchedRuns {
                project,
                is_sandboxed,
                commands_lock,
            },
            memory: Memory::load(&folder)?,
            folder,
            is_dry_run: schedule == Schedule::DryRun,
            mentioned: BTreeSet::new(),
            has_warned: false,
        };
        if schedule == Schedule::Forever {
            view::tell(printable(&format!(
                "Watching for the labels: {}\n",
                labels.join(", ")
            )));
        }
        let mut pause = settings.every;
        loop {
            let mut faults = Vec::new();
            let outcome = watcher.look(&mut faults).await;
            pause = match outcome {
                Ok(()) if faults.len() < MOST_FAULTS => settings.every,
                _ => (pause * 2).min(LONGEST_BACKOFF).max(settings.every),
            };
            faults.extend(outcome.err());
            for fault in &faults {
                view::tell(progress::warning(&format!("{fault:#}")));
            }
            match schedule {
                Schedule::Forever => tokio::time::sleep(pause).await,
                _ if faults.is_empty() => return Ok(()),
                _ => bail!(Failed(anyhow!(
                    "the look has met {}",
                    count(faults.len(), "fault")
                ))),
            }
        }
    })
}

struct Watcher<'a> {
    look: Look<'a>,
    runs: WatchedRuns<'a>,
    memory: Memory,
    folder: PathBuf,
    is_dry_run: bool,
    /// Why tickets waited at the last look. That is only said when it is new.
    mentioned: BTreeSet<(u64, String)>,
    /// Whether the user has been told of runs that the memory lacks.
    has_warned: bool,
}

impl Watcher<'_> {
    /// The runs are read before the forge, which so has all that an ended run has done.
    async fn look(&mut self, faults: &mut Vec<Error>) -> Result<()> {
        for ticket in self.memory.tickets.values_mut() {
            faults.extend(self.runs.observe(ticket).err());
        }
        self.runs.observe_unaccounted(&mut self.memory);
        let unaccounted = self.memory.unaccounted.keys().next_back();
        if let Some(run) = unaccounted.filter(|_| !std::mem::replace(&mut self.has_warned, true)) {
            view::tell(progress::warning(&format!(
                "{} has no record of run {run}, so flow starts nothing until 24 hours after its \
                 end; if the record is under another XDG_STATE_HOME, use that",
                self.folder.display()
            )));
        }
        let is_spending_known = faults.is_empty() && self.memory.unaccounted.is_empty();
        let mut sight = self.look.take(&mut self.memory, faults).await?;
        let settings = self.look.settings;
        let due = |memory: &Memory, sight: &Sight| {
            decide(
                &memory.tickets,
                sight,
                settings,
                is_spending_known,
                Timestamp::now(),
            )
        };
        if self.is_dry_run {
            for (issue, action) in due(&self.memory, &sight) {
                view::print(printable(&format!(
                    "issue {issue}: would {}\n",
                    action.words()
                )));
            }
            return Ok(());
        }
        self.memory.save(&self.folder)?;

        // Each action may make another due, and each kind is tried once for a ticket.
        let mut tried = Vec::new();
        let mut actions = due(&self.memory, &sight);
        loop {
            let is_next = |(issue, action): &(u64, Action)| {
                let is_words = matches!(action, Action::Post { .. } | Action::Mention(_));
                !is_words && !tried.contains(&(*issue, std::mem::discriminant(action)))
            };
            let Some(next) = actions.iter().position(is_next) else {
                break;
            };
            let (issue, action) = actions.swap_remove(next);
            tried.push((issue, std::mem::discriminant(&action)));
            if let Err(error) = self.carry_out(issue, &action).await {
                let fault = error.context(format!("issue {issue}: cannot {}", action.words()));
                // A run may have begun whose budget is not counted yet.
                if matches!(action, Action::Start { .. }) {
                    return Err(fault);
                }
                faults.push(fault);
                sight.issues.remove(&issue);
            }
            // The run may have pushed or replied since the pull request was read.
            let pull = self
                .memory
                .tickets
                .get(&issue)
                .and_then(|it| it.open_pull());
            if let Some(pull) =
                pull.filter(|_| matches!(action, Action::Start { .. } | Action::Answer { .. }))
            {
                sight.pulls.remove(&pull);
            }
            actions = due(&self.memory, &sight);
        }
        let before = std::mem::take(&mut self.mentioned);
        for (issue, action) in actions {
            match &action {
                Action::Post { .. } => {
                    let posted = self.carry_out(issue, &action).await;
                    faults.extend(
                        posted
                            .with_context(|| format!("issue {issue}: cannot {}", action.words()))
                            .err(),
                    );
                }
                Action::Mention(words) => {
                    let mention = (issue, words.clone());
                    if !before.contains(&mention) {
                        announce(issue, words);
                    }
                    self.mentioned.insert(mention);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What must not happen twice is recorded first. What may, is recorded once it is done.
    async fn carry_out(&mut self, issue: u64, action: &Action) -> Result<()> {
        if let Action::Post {
            place,
            note,
            former,
        } = action
        {
            self.memory.doubt(*place);
            self.memory.save(&self.folder)?;
            self.look
                .tracker
                .post(*place, note, former.as_deref())
                .await?;
            announce(issue, &action.words());
            return Ok(());
        }
        if let Action::Claim(claim) = action
            && !self.claim(issue, &claim.event).await?
        {
            announce(issue, "leave it to the watcher that has claimed it");
            return self.record(
                issue,
                &Action::Claim(Claim {
                    may_start: false,
                    ..claim.clone()
                }),
            );
        }
        let ticket = self.memory.tickets.entry(issue).or_default();
        match action {
            Action::Stop { .. } => self.runs.stop(ticket)?,
            Action::Finish(state) => {
                ticket
                    .pull
                    .iter()
                    .for_each(|it| pull_requests::note_seen(&it.url, *state));
                self.runs.free_trees(ticket)?;
            }
            _ => {}
        }
        self.record(issue, action)?;
        announce(issue, &action.words());
        let ticket = self.memory.tickets.entry(issue).or_default();
        match action.clone() {
            Action::Start { job, share, .. } => {
                let started = self.runs.start(issue, &job, share);
                self.runs.observe(ticket)?;
                if let (Err(refusal), Some(job)) =
                    (started, ticket.jobs.last_mut().filter(|it| it.is_pending))
                {
                    announce(
                        issue,
                        &format!("the run is refused: {}", words::line(&refusal, 500)),
                    );
                    (job.is_pending, job.refusal) = (false, Some(refusal));
                }
            }
            Action::Answer {
                run,
                step,
                asked,
                choice,
                note,
                ..
            } => {
                let answer = Instruction::Answer {
                    step,
                    choice,
                    note,
                    asked: Some(asked),
                };
                send_instruction(&self.runs.named(&run), answer)?;
                self.runs.observe(ticket)?;
            }
            Action::Stop { .. } => self.runs.observe(ticket)?,
            _ => {}
        }
        if let Some(pull) = ticket.open_pull() {
            self.memory.doubt(Place::Pull(pull));
        }
        self.memory.save(&self.folder)
    }

    fn record(&mut self, issue: u64, action: &Action) -> Result<()> {
        action.record(self.memory.tickets.entry(issue).or_default());
        self.memory.save(&self.folder)
    }

    /// The commit is the same each time, so a watcher that was killed knows its own claim.
    async fn claim(&self, issue: u64, event: &str) -> Result<bool> {
        const DATE: &str = "2000-01-01T00:00:00Z";
        let git = Git::at(&self.look.project.root)
            .env("GIT_AUTHOR_DATE", DATE)
            .env("GIT_COMMITTER_DATE", DATE);
        let nothing = git.text(&["hash-object", "-w", "-t", "tree", "--stdin"])?;
        let message = format!("Claim an issue for the watcher {}", self.memory.id);
        let commit = git.text(&["commit-tree", "--no-gpg-sign", "-m", &message, &nothing])?;
        let name = format!("refs/flow/claims/{issue}-{event}");
        self.look.target.claim(&name, &commit).await
    }
}

fn announce(issue: u64, what: &str) {
    view::print(printable(&format!(
        "{}  issue {issue}: {what}\n",
        words::moment(Timestamp::now())
    )));
}
