use super::flags::Flags;
use super::launch::{self, Launch, Owned};
use super::{RunArg, SUCCESS, opening, refuse_own_steps, session};
use crate::document::{Diagnostics, Problem, Source, Value};
use crate::engine::{Event, Halt, RunStatus, START_GATE, choice};
use crate::playbook::{self, Library, merged};
use crate::project::{Config, Project};
use crate::runner::{Prearranged, Runner};
use crate::store::{Journal, Run};
use crate::view::{progress, tell};
use anyhow::{Context, Result, ensure};
use std::rc::Rc;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Reload the playbook, and redo this step and all after it
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(Args { run, from, flags }: Args, project: &Project) -> Result<u8> {
    let run = run.find(project)?;
    refuse_own_steps(&run)?;
    let lock = run.lock()?;
    let journal = Journal::open(&run)?;
    let state = &journal.state;
    if state.undoing.is_some() && !flags.dry_run {
        return super::undo::carry_out(&run, journal, project);
    }
    ensure!(!state.undone, "run {} has been undone, so its steps' work is gone; start a new run", run.id);
    ensure!(
        flags.set.is_empty() || from.is_some(),
        "steps have already used the run's inputs; add `--from STEP` to redo them with the new ones"
    );
    if state.status == RunStatus::Succeeded && from.is_none() {
        tell(format!("Run {} has already succeeded. `--from STEP` redoes a part of it.\n", run.id));
        return Ok(SUCCESS);
    }
    let root = &state.header.project.root;
    ensure!(*root == project.root, "run {} began in {}, and can only go on there", run.id, root.display());

    let (kept, mut source) = kept_playbook(&run, &state.sources)?;
    let is_from_pack = matches!(kept.origin(&source.path), playbook::Origin::Pack(_));
    let library = if from.is_some() { Library::new(project)? } else { kept };
    if from.is_some() {
        // An updated pack has another folder.
        let now = if is_from_pack { library.named(&state.header.playbook).ok() } else { library.read(&source.path)? };
        source = now.with_context(|| format!("{} is gone; resume without --from", source.name))?;
    } else if let Some(step) = first_edited_step(&library, &source, project) {
        tell(progress::warning(&format!(
            "{} has been edited, and the run keeps it as it was. To apply the edit: `flow resume {} --from {step}`",
            source.name, run.id
        )));
    }
    let config = Config::load(project)?;
    let loaded = playbook::load(&library, &config, &source)?;
    if let Some(step) = from.as_ref().filter(|step| {
        !loaded.plan.steps.contains_key(*step) && (*step != START_GATE || !loaded.plan.keys.confirm.is_true())
    }) {
        return Err(Problem::unknown("step", step, loaded.plan.steps.keys().map(String::as_str)).into());
    }
    let prearranged = flags.prearranged(&loaded.plan)?;
    let settings = flags.settings(&state.settings.overrides, &loaded.plan, &config)?;
    let mut header = state.header.clone();
    header.inputs = flags.inputs(&loaded.plan, &header.inputs)?;
    let mut launch = Launch::of(launch::stage(run.clone(), loaded, config, project), header, settings);
    if from.is_some() {
        launch.survey(project)?;
    } else {
        launch.repos.reachable = launch.outset.header.repos.clone();
    }
    let mut launch = launch.foresee();
    if flags.dry_run {
        launch.print_dry_run();
        return Ok(SUCCESS);
    }
    launch.preflight(|row| {
        from.is_some() || state.find(&row.spec.id).is_none_or(|step| !state[step].phase.is_settled())
    })?;
    let locks = launch.lock_tree()?.into_iter().chain([lock]).collect();

    let mut events = vec![Event::Opened(Box::new(launch.outset.settings.clone()))];
    if from.is_some() {
        let sources = format!("playbook.{}.json", state.records);
        run.write(&sources, library.freeze(&source)?.as_bytes())?;
        events.push(Event::Planned {
            steps: launch.specs(),
            sources,
            redo: from,
            header: Some(Box::new(launch.outset.header.clone())),
        });
    } else if state.status == RunStatus::Paused && state.halt == Some(Halt::Stopped) {
        // That was the answer given while the run was paused.
        events.push(Event::Halted { reason: Halt::Stopped });
    }
    opening::print(&launch, project, "resumed");
    session::attend(launch.into_stage(), Owned { journal, locks }, &flags, async |runner| {
        reopen(runner, events, prearranged).await
    })
}

pub fn kept_playbook(run: &Run, sources: &str) -> Result<(Library, Rc<Source>)> {
    let path = run.path(sources);
    let thaw = || Library::thaw(&std::fs::read_to_string(&path)?);
    thaw().with_context(|| format!("cannot use {}", path.display()))
}

/// A failed step gets the answer that was given ahead for it, or else another try.
async fn reopen(runner: &Runner, events: Vec<Event>, mut prearranged: Prearranged) -> Result<Prearranged> {
    runner.recover().await?;
    events.into_iter().try_for_each(|event| runner.record(event))?;
    loop {
        let event = {
            let state = runner.state();
            let Some(step) = state.blocked().next().filter(|_| state.halt.is_none()) else { break };
            prearranged.take(&state).unwrap_or_else(|| Event::Answered {
                step: state[step].id().into(),
                choice: choice::RETRY.into(),
                note: None,
            })
        };
        runner.record(event)?;
    }
    Ok(prearranged)
}

/// The first step that an edit since the run began would change, or else the playbook's first.
fn first_edited_step(kept: &Library, source: &Rc<Source>, project: &Project) -> Option<String> {
    let now = Library::new(project).ok()?;
    let edited = kept.differences(&now);
    let read = |library: &Library| merged(library, &library.read(&source.path).ok()??, &mut Diagnostics::default());
    let before = read(kept).filter(|_| !edited.is_empty())?;
    let after = read(&now).unwrap_or_else(|| before.clone());
    let differs = |table: &str, name: &str| {
        let [old, new] = [&before, &after].map(|playbook| playbook.get(table).and_then(|table| table.get(name)));
        let names_edited = |file: &Value| {
            file.as_str().is_some_and(|file| {
                edited.iter().any(|path| path.ends_with(file) || path.ends_with(format!("{file}.toml")))
            })
        };
        old.map(Value::to_json) != new.map(Value::to_json)
            || ["template", "schema", "playbook"].iter().filter_map(|key| new?.get(key)).any(names_edited)
    };
    let steps = after.get("steps")?.table()?;
    let changed = steps.iter().find(|(id, step)| {
        differs("steps", id)
            || step.value.get("role").and_then(Value::as_str).is_some_and(|role| differs("roles", role))
    });
    changed.or(steps.first()).map(|(id, _)| id.clone())
}
