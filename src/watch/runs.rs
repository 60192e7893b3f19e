//! Reads the watcher's runs, and acts on them through flow's own commands.

use super::memory::Memory;
use super::ticket::{DAY, Job, OpenQuestion, RunFacts, Stage, Ticket};
use crate::config::{Config, Project};
use crate::engine::{State, Step};
use crate::model::{Event, Halt, JOURNAL, Overrides, PullRequest, RunStatus};
use crate::playbook::{self, Library};
use crate::process::own_program;
use crate::resolve::{Resolver, for_comment, secret_variables};
use crate::run::{RunDescription, limits, stored_definition};
use crate::secrets::Secrets;
use crate::store::{History, Journal, Lock, Run, Runs};
use crate::view::{self, question, report, words};
use crate::workspace::worktree::add_copied_secrets;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::process::Stdio;

pub struct WatchedRuns<'a> {
    pub project: &'a Project,
    pub is_sandboxed: bool,
    /// Each command holds this lock too. So if the watcher is killed, the next one waits until the
    /// command has ended, and sees the run that it has begun.
    pub commands_lock: Option<Lock>,
}

impl WatchedRuns<'_> {
    pub fn named(&self, id: &str) -> Run {
        Runs::of(&self.project.root).named(id.into())
    }

    /// Finds a watcher's runs if the memory is new, and keeps each until 24 hours after its end.
    pub fn observe_unaccounted(&self, memory: &mut Memory) {
        if memory.is_new() {
            let runs = Runs::of(&self.project.root).list().into_iter();
            let assigned =
                runs.filter(|run| run.header().is_some_and(|it| it.assignment.is_some()));
            memory
                .unaccounted
                .extend(assigned.map(|run| (run.id, Timestamp::UNIX_EPOCH)));
        }
        let now = Timestamp::now();
        memory.unaccounted.retain(|id, at_work| {
            let run = self.named(id);
            let written = run.path(JOURNAL).metadata().and_then(|it| it.modified());
            if run.is_live() {
                *at_work = now;
            } else if let Some(time) = written.ok().and_then(|it| Timestamp::try_from(it).ok()) {
                *at_work = time.max(*at_work);
            }
            now.duration_since(*at_work) <= DAY
        });
    }

    /// Brings the ticket up to date with its runs.
    pub fn observe(&self, ticket: &mut Ticket) -> Result<()> {
        for position in 0..ticket.jobs.len() {
            let job = &ticket.jobs[position];
            let is_its = |run: &Run| {
                let assignment = run.header().and_then(|header| header.assignment);
                assignment.is_some_and(|it| it.job == job.assignment.job)
            };
            let run = match &job.run {
                Some(known) => Some(self.named(&known.id)),
                None if job.is_pending => Runs::of(&self.project.root)
                    .list()
                    .into_iter()
                    .rfind(is_its),
                None => None,
            };
            let Some(run) = run else { continue };
            let version = (run.size(JOURNAL), run.is_live());
            let facts = match &job.run {
                Some(known) if known.version == version => continue,
                Some(known) if !run.dir.exists() => of_removed(&run, known)?,
                _ => self
                    .read(&run, version)
                    .with_context(|| format!("cannot read run {}", run.id))?,
            };
            ticket.observe(position, facts);
        }
        Ok(())
    }

    fn read(&self, run: &Run, version: (u64, bool)) -> Result<RunFacts> {
        let state = &run.state()?;
        let definition = stored_definition(self.project, run, &state.sources)?;
        let resolver = Resolver::new(&definition, state);
        let public = |text: String| {
            let mut secrets = secret_variables(resolver);
            add_copied_secrets(
                &mut secrets,
                &self.project.root,
                &definition.worktree_settings().copy,
            );
            for_comment(resolver, &secrets, &text)
        };
        let stage = match (state.status, &state.process.halt) {
            _ if state.undone => Stage::Stopped,
            (RunStatus::Running, _) => Stage::Working,
            (RunStatus::Succeeded, _) => Stage::Succeeded,
            (RunStatus::Stopped, _) | (_, Some(Halt::Stopped)) => Stage::Stopped,
            (RunStatus::Interrupted | RunStatus::Paused, _) | (_, Some(Halt::Refused(_))) => {
                Stage::CutShort
            }
            (RunStatus::Failed, _) => Stage::Failed,
        };
        let open = |step: Step| {
            let asked = state.question(step)?;
            let background = question::background(run, state, step, &asked);
            let choices = asked.choices.join(", ");
            Some(OpenQuestion {
                step: state[step].id().into(),
                asked: state[step].history.question.record,
                text: public(format!("{} ({choices})\n\n{background}", asked.text.trim())),
                choices: asked.choices,
            })
        };
        let takes_answers = stage == Stage::Working && state.process.halt.is_none();
        let questions = Vec::from_iter(state.asking().filter(|_| takes_answers).filter_map(open));
        let ending = match stage {
            Stage::Working => None,
            Stage::Succeeded => Some(report::conclusion(run, state)),
            _ => view::ending(run, state),
        };
        let branch = state
            .branches
            .iter()
            .find(|(repo, _)| repo.is_project())
            .map(|(_, it)| it);
        let items = state.header.ticket.iter().flat_map(|it| it.items());
        let was_cut_off = matches!(state.status, RunStatus::Interrupted | RunStatus::Stopped);
        Ok(RunFacts {
            id: run.id.clone(),
            version,
            stage,
            // The journal of a run that has died does not say until when its agents worked.
            updated: if state.has_crashed() {
                Timestamp::now()
            } else {
                state.clock.updated()
            },
            cost: state.spending.cost.unwrap_or(0.0),
            budget: state.settings.limits.budget.unwrap_or(0.0),
            is_cost_lost: was_cut_off && !state.cost_is_complete(),
            progress: progress(state, !questions.is_empty()),
            ending: ending.map(public).unwrap_or_default(),
            questions,
            pull: branch.and_then(|it| it.pull_request.clone()),
            commits: branch.map(|it| it.commits.clone()).unwrap_or_default(),
            comments: items.flat_map(|item| item.comments.clone()).collect(),
        })
    }

    /// Starts or resumes the job's run. An error is fit to be posted.
    pub fn start(&self, issue: u64, job: &Job, share: f64) -> Result<(), String> {
        let start = || {
            let budget = self.budget(job, share)?;
            if let Some(run) = &job.run {
                return self.flow(&[
                    "resume",
                    "--detach",
                    &format!("--budget={budget}"),
                    "--",
                    &run.id,
                ]);
            }
            let mut description = RunDescription {
                playbook: Some(job.playbook.clone()),
                assignment: Some(job.assignment.clone()),
                ..RunDescription::default()
            };
            match &job.follow_up {
                Some(cause) => description.pull_request = Some(cause.pull.to_string().parse()?),
                None => description.issues.push(issue.to_string().parse()?),
            }
            description.options.overrides = Overrides {
                publish: true,
                sandbox: Some(self.is_sandboxed),
                budget: Some(budget),
                ..Overrides::default()
            };
            self.flow(&Vec::from_iter(
                description.arguments(true).iter().map(String::as_str),
            ))
        };
        start().map_err(|error| {
            let mut text = Secrets::of_environment().mask(&format!("{error:#}"));
            let folders = [
                (Some(self.project.root.clone()), "."),
                (std::env::home_dir(), "~"),
            ];
            for (folder, short) in folders {
                if let Some(folder) = folder.filter(|it| it.parent().is_some()) {
                    text = text.replace(&*folder.to_string_lossy(), short);
                }
            }
            text
        })
    }

    /// Gives the value of `--budget`, which must not lift the limit of the configuration or playbook.
    fn budget(&self, job: &Job, share: f64) -> Result<f64> {
        let (library, config) = (Library::new(self.project)?, Config::load(self.project)?);
        let plan = playbook::load(&library, &config, &library.named(&job.playbook)?)?.plan;
        let tables = Vec::from_iter(
            [&plan.keys.limits, &config.limits]
                .into_iter()
                .filter_map(|it| it.get()),
        );
        let limit = limits(&Overrides::default(), &tables)
            .budget
            .unwrap_or(f64::MAX);
        let spent = job.run.as_ref().map_or(0.0, |run| run.cost);
        // A run that has reached its own limit has failed, so a person has asked for more.
        Ok(spent + share.min(if spent < limit { limit - spent } else { limit }))
    }

    pub fn stop(&self, ticket: &Ticket) -> Result<()> {
        for run in ticket.runs().map(|it| self.named(&it.id)) {
            let is_stoppable = || {
                run.state()
                    .is_ok_and(|it| it.status == RunStatus::Running || it.has_crashed())
            };
            if is_stoppable() {
                // The run may have ended by itself meanwhile.
                self.flow(&["stop", "--", &run.id])
                    .or_else(|error| if is_stoppable() { Err(error) } else { Ok(()) })?;
            }
        }
        Ok(())
    }

    /// Gives back the trees of the runs that have not succeeded. Their folders still have the work.
    pub fn free_trees(&self, ticket: &Ticket) -> Result<()> {
        let unfinished = ticket.runs().filter(|it| it.stage != Stage::Succeeded);
        for run in unfinished
            .map(|it| self.named(&it.id))
            .filter(|it| it.dir.exists())
        {
            let _lock = run.lock()?;
            let mut journal = Journal::open(&run)?;
            for repo in Vec::from_iter(journal.state.branches.trees().map(|(repo, _)| repo.clone()))
            {
                journal.record(Event::Released { repo })?;
            }
            let held = journal.state.held_worktrees();
            run.release_worktrees(&Vec::from_iter(
                held.filter_map(|(_, it)| it.worktree.clone()),
            ))?;
        }
        Ok(())
    }

    fn flow(&self, arguments: &[&str]) -> Result<()> {
        let lock = self.commands_lock.iter().flat_map(Lock::files).next();
        let lock = lock.map(|file| file.try_clone_to_owned()).transpose()?;
        // A pipe would fail the command's next line once the watcher is killed.
        let said = tempfile::NamedTempFile::new()?;
        let status = own_program()?
            .current_dir(&self.project.root)
            .args(arguments)
            .stdin(lock.map_or(Stdio::null(), Stdio::from))
            .stdout(Stdio::null())
            .stderr(said.reopen()?)
            .status()
            .with_context(|| format!("cannot run `flow {}`", arguments[0]))?;
        let said = crate::disk::read_plain(said.path())?;
        ensure!(
            status.success(),
            console::strip_ansi_codes(&said).trim().to_owned()
        );
        Ok(())
    }
}

/// Words how far a run is, with nothing in it that changes by the clock alone.
fn progress(state: &State, is_asking: bool) -> String {
    let status = if is_asking {
        "waiting for an answer"
    } else {
        words::run_status(state)
    };
    let steps = words::step_count(state);
    format!("{status}, {} {} steps done", steps.lead_in(), steps.all)
}

/// A run may end and be removed between two looks, and then only the history knows its end.
fn of_removed(run: &Run, known: &RunFacts) -> Result<RunFacts> {
    let mut facts = RunFacts {
        version: (0, false),
        questions: Vec::new(),
        ..known.clone()
    };
    if !matches!(known.stage, Stage::Working | Stage::CutShort) {
        return Ok(facts);
    }
    let mut history = History::read()?.runs_since(known.updated, Vec::new());
    history.retain(|it| it.dir == run.dir);
    (facts.stage, facts.updated, facts.is_cost_lost) = (Stage::Stopped, Timestamp::now(), true);
    facts.progress = "removed".into();
    if let Some(summary) = history.pop().filter(|it| it.status == RunStatus::Succeeded) {
        (facts.stage, facts.cost, facts.is_cost_lost) =
            (Stage::Succeeded, summary.cost.unwrap_or(0.0), false);
        facts.progress = summary.status.name().into();
        let pull = |url: &String| {
            Some(PullRequest {
                number: url.rsplit('/').next()?.parse().ok()?,
                url: url.clone(),
            })
        };
        facts.pull = summary.pull_requests.first().and_then(pull);
    }
    Ok(facts)
}
