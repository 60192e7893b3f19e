//! Takes on a run that another process began. `recover.rs` then mends what a crash has left.

use super::launch::{ClaimedRun, Launch};
use super::options::{Frontend, Options};
use crate::config::{Config, Project, clones_folder};
use crate::engine::State;
use crate::model::{Event, Halt, Header, Problem, RunStatus, START_GATE, Source};
use crate::playbook::{self, Edits, Library, Origin, Plan};
use crate::resolve::{self, Definition, Row, is_ruled_out};
use crate::run::input::instructions::MAX_MESSAGE;
use crate::run::stored_playbook::stored_playbook;
use crate::run::{Undo, branch, clones};
use crate::store::{Journal, Lock, Run};
use crate::text::some_of;
use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use std::collections::HashMap;
use std::rc::Rc;

pub enum Resumption {
    /// An undo was cut short, and can only be finished.
    Undoing(Box<Undo>),
    AlreadySucceeded,
    Possible(Box<Resume>),
}

/// A run that is locked and could go on. Nothing has been written yet.
pub struct Resume {
    pub launch: Launch,
    /// A warning that the playbook's file has been edited, and that the run ignores the edit.
    pub edit_warning: Option<String>,
    journal: Journal,
    lock: Lock,
    /// The steps to redo. If there are any, the playbook is reloaded.
    from: Vec<String>,
    note: Option<String>,
    only_finally: bool,
    library: Library,
    source: Rc<Source>,
}

/// All that the user asks of a resume.
#[derive(Default)]
pub struct ResumeDescription {
    /// The steps to redo. If there are any, the playbook is read again from its file.
    pub from: Vec<String>,
    /// A note for the agents of the steps that are redone.
    pub note: Option<String>,
    /// Whether only the `finally` steps that are due are run, after which the run stops.
    pub only_finally: bool,
    /// Whether this is a dry run. Its launch lists every step, and an unfinished undo is left alone.
    pub is_preview: bool,
    pub options: Options,
}

/// Locks a run and works out how it would go on.
pub fn resume(
    project: &Project,
    run: Run,
    description: ResumeDescription,
    frontend: &Frontend,
) -> Result<Resumption> {
    let ResumeDescription {
        from,
        note,
        only_finally,
        is_preview,
        options,
    } = description;
    let lock = run.lock()?;
    let journal = Journal::open(&run)?;
    let state = &journal.state;
    let reloads = !from.is_empty();
    if state.undoing.is_some() && !is_preview {
        return Ok(Resumption::Undoing(Box::new(Undo { run, journal, lock })));
    }
    ensure!(
        !state.undone || only_finally,
        "run {} has been undone, so its steps' work is gone; start a new run",
        run.id
    );
    ensure!(
        options.inputs.is_empty() || reloads,
        "steps have already used the run's inputs; add `--from STEP` to redo them with the new ones"
    );
    let asks_for_more = reloads || note.is_some() || options.overrides.publish;
    if state.status == RunStatus::Succeeded && !asks_for_more {
        return Ok(Resumption::AlreadySucceeded);
    }
    let root = &state.header.project.root;
    ensure!(
        *root == project.root,
        "run {} is a copy of one in {}, and can only go on there",
        run.id,
        root.display()
    );

    let (mut library, mut source) = stored_playbook(&run, &state.sources)?;
    let current = Library::new(project)?;
    let edits = Edits::since(&library, &source, &current);
    let edit_warning = (!reloads && !edits.steps.is_empty()).then(|| {
        format!(
            "{} has been edited, and the run keeps it as it was. \
             To apply the edit: `flow resume {} --from {}`",
            source.name,
            run.id,
            edits.steps.join(",")
        )
    });
    let mut header = state.header.clone();
    if reloads {
        source = reload(&library, &source, &current, &header.playbook)?;
        library = current;
        header
            .inputs
            .retain(|name, value| edits.former_defaults.get(name) != Some(value));
    }

    let config = Config::load(project)?;
    let project = &with_former_clones(project, &config, &header);
    let loaded = playbook::load(&library, &config, &source)?;
    from.iter()
        .try_for_each(|step| check_redoable(step, &loaded.plan, state, &edits))?;
    let answers = options.early_answers(&loaded.plan)?;
    let mut earlier = state.settings.overrides.clone();
    // Wrapping up takes no `--no-sandbox`, so a run that worked outside the sandbox stays outside.
    let is_wrapping_up = only_finally || (state.status == RunStatus::Succeeded && !reloads);
    if is_wrapping_up && state.settings.sandbox.is_none() {
        earlier.sandbox = Some(false);
    }
    // Wrapping up needs no workers, and so no Temporal server.
    if is_wrapping_up {
        earlier.workers = None;
    }
    let settings = options.settings(&earlier, &loaded.plan, &config, project)?;
    ensure!(
        settings.sandbox.is_none() || state.settings.sandbox.is_some(),
        "run {} has worked outside the sandbox, and cannot move into it; \
         give --no-sandbox, or start a new run",
        run.id
    );
    header.inputs = options.input_values(&loaded.plan, &header.inputs, frontend)?;
    if !is_preview {
        if settings.sandbox.is_some() {
            options.check_trust(project, frontend)?;
        }
        restore_clones(project, &config, &header)?;
        if !only_finally {
            branch::restore_commits(&run, state)?;
            branch::check_resumable(state, reloads)?;
        }
    }
    let unfetched = left_out(&config, &header);
    let definition = Definition::new(run.folder.clone(), loaded, config, &project.root, None);
    let mut launch = Launch::of(run, definition, header, settings, answers);
    launch.playbook_reason = "resumed".into();
    if reloads {
        launch.gather_repos(project, &unfetched)?;
        launch.gather_starts(true)?;
    } else {
        launch.repos.reachable = launch.initial_state.header.repos.clone();
    }
    launch.rows = resolve::rows(launch.resolver(), &|id| {
        reloads || is_preview || !is_over(state, id)
    });
    if let Some(text) = &note {
        check_note(text, &from, &launch)?;
    }
    Ok(Resumption::Possible(Box::new(Resume {
        launch,
        edit_warning,
        journal,
        lock,
        from,
        note,
        only_finally,
        library,
        source,
    })))
}

impl Resume {
    pub fn check_publishing(&self) -> Result<()> {
        crate::run::publish::refuse_finished(&self.journal.state, &self.launch.definition.config)?;
        crate::run::publish::check(&self.launch, &self.journal.state)
    }

    /// Refuses a run that could not get far, and else claims its tree.
    pub fn claim(self) -> Result<ClaimedRun> {
        let Self {
            mut launch,
            journal,
            lock,
            from,
            note,
            only_finally,
            library,
            source,
            ..
        } = self;
        let state = &journal.state;
        let reloads = !from.is_empty();
        let is_left = |id: &str| {
            state
                .find(id)
                .is_none_or(|step| !state[step].phase.is_settled())
        };
        launch.check(|row| !only_finally && (reloads || is_left(&row.spec.id)))?;
        let pays = |row: &Row| row.asks_agents && is_left(&row.spec.id);
        let publishes = launch.initial_state.settings.overrides.publish;
        if publishes && !only_finally && (reloads || launch.rows.iter().any(pays)) {
            crate::run::publish::refuse_finished(state, &launch.definition.config)?;
        }
        let locks = launch.lock_tree()?.into_iter().chain([lock]).collect();

        let was_stopped_while_paused =
            state.status == RunStatus::Paused && state.process.halt == Some(Halt::Stopped);
        let mut events = vec![Event::Opened(Box::new(
            launch.initial_state.settings.clone(),
        ))];
        if reloads {
            let sources = format!("playbook.{}.json", state.records);
            launch
                .run
                .write(&sources, library.freeze(&source)?.as_bytes())?;
            let header = Some(Box::new(launch.initial_state.header.clone()));
            events.push(Event::Planned {
                steps: launch.specs(),
                sources,
                redo: from,
                note,
                header,
            });
        } else if only_finally || was_stopped_while_paused {
            events.push(Event::Halted {
                reason: Halt::Stopped,
            });
        }
        Ok(ClaimedRun {
            launch,
            journal,
            locks,
            resume_events: Some(events),
        })
    }
}

/// Fetches the clones that have been deleted. The others stay at the commits the run began with.
fn restore_clones(project: &Project, config: &Config, header: &Header) -> Result<()> {
    let mut lost = config.repo_urls();
    lost.retain(|&(name, _)| {
        let facts = header.repos.get(name);
        facts.is_some_and(|facts| facts.is_clone && !facts.root.exists())
    });
    if lost.is_empty() {
        return Ok(());
    }
    match clones::fetch_all(project, &lost)?.iter().next() {
        Some((name, why)) => {
            bail!("the clone of `{name}` is gone, and cannot be made again: {why}")
        }
        None => Ok(()),
    }
}

/// Points the project at the clones that the run began with and that hold its commits, even if
/// the project has moved and would now have others.
fn with_former_clones(project: &Project, config: &Config, header: &Header) -> Project {
    let mut project = project.clone();
    for (name, url) in config.repo_urls() {
        if let Some(facts) = header.repos.get(name).filter(|facts| facts.is_clone)
            && clones_folder(&project).is_ok_and(|own| !facts.root.starts_with(own))
        {
            project
                .former_clones
                .insert(url.to_string(), facts.root.clone());
        }
    }
    project
}

/// Maps each repo with a `url` that the run began without to the reason for not fetching it.
fn left_out(config: &Config, header: &Header) -> HashMap<String, String> {
    let names = config.repo_urls().into_iter().map(|(name, _)| name);
    names
        .filter(|&name| !header.repos.contains_key(name))
        .map(|name| (name.into(), "the run began without it".into()))
        .collect()
}

/// Reads the current version of the run's playbook.
fn reload(kept: &Library, source: &Source, current: &Library, name: &str) -> Result<Rc<Source>> {
    let now = match kept.origin(&source.path) {
        // An updated pack has another folder.
        Origin::Pack(_) => current.named(name).ok(),
        _ => current.read(&source.path)?,
    };
    now.with_context(|| format!("{} is gone; resume without --from", source.name))
}

/// Whether the step is a plain command that has ended, and so needs no row and no checks.
fn is_over(state: &State, id: &str) -> bool {
    state
        .find(id)
        .is_some_and(|step| state[step].spec.fixed && state[step].phase.is_settled())
}

fn check_redoable(step: &str, plan: &Plan, state: &State, edits: &Edits) -> Result<(), Problem> {
    if plan.steps.contains_key(step) || (step == START_GATE && plan.keys.confirm.is_true()) {
        return Ok(());
    }
    // An instance keeps its item and its kind, so the playbook must still give it the same.
    if let Some(instance) = state.find(step)
        && let Some(fan_out) = state.redoable_within(instance)
        && let Some(planned) = plan.steps.get(state[fan_out].id())
        && planned.kind == state[instance].spec.kind
        && !edits.fan_outs.contains(&planned.id)
    {
        return Ok(());
    }
    match step.split_once(['[', '/']) {
        Some((outer, _)) if plan.steps.contains_key(outer) => {
            Err(Problem::new(format!("`{step}` cannot be redone by itself"))
                .help(format!("`--from {outer}` redoes all of that step")))
        }
        _ => Err(Problem::unknown(
            "step",
            step,
            plan.steps.keys().map(String::as_str),
        )),
    }
}

fn check_note(note: &str, from: &[String], launch: &Launch) -> Result<(), Problem> {
    if note.trim().is_empty() {
        return Err(Problem::new("the note is empty").help("say what should change"));
    }
    if note.len() > MAX_MESSAGE {
        let limit = ByteSize(MAX_MESSAGE as u64);
        let problem = Problem::new(format!("the note is over the limit of {limit}"));
        return Err(problem.help("name a file instead"));
    }
    let is_reader = |row: &&Row| row.is_agent() && !is_ruled_out(launch.resolver(), row);
    let mut readers: Vec<&str> = launch
        .rows
        .iter()
        .filter(is_reader)
        .filter_map(|row| row.spec.id.split('/').next())
        .collect();
    readers.dedup();
    let help = match &readers[..] {
        [] => "this run has no agent, so leave the note out".into(),
        readers => format!("give `--from` a step with an agent: {}", some_of(readers)),
    };
    if from.is_empty() {
        return Err(Problem::new("`--note` needs `--from STEP`, to say who gets it").help(help));
    }
    let is_read = |id: &&String| id.split('[').next().is_some_and(|it| readers.contains(&it));
    match from.iter().find(|id| !is_read(id)) {
        Some(step) => {
            Err(Problem::new(format!("no agent would read the note in `{step}`")).help(help))
        }
        None => Ok(()),
    }
}
