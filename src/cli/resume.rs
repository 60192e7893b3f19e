use super::flags::Flags;
use super::launch::{self, Launch, Owned};
use super::{RunArg, SUCCESS, opening, refuse_own_steps, session};
use crate::document::{Problem, Source};
use crate::engine::{Event, Halt, RunStatus, START_GATE, State, choice};
use crate::playbook::{self, Edits, Library, Origin, Plan};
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
    /// Reload the playbook, and redo these steps and all after them
    #[arg(long, value_name = "STEP", value_delimiter = ',')]
    from: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(Args { run, from, flags }: Args, project: &Project) -> Result<u8> {
    let run = run.find(project)?;
    refuse_own_steps(&run)?;
    let lock = run.lock()?;
    let journal = Journal::open(&run)?;
    let (state, reloads) = (&journal.state, !from.is_empty());
    if state.undoing.is_some() && !flags.dry_run {
        return super::undo::carry_out(&run, journal, project);
    }
    ensure!(!state.undone, "run {} has been undone, so its steps' work is gone; start a new run", run.id);
    ensure!(
        flags.set.is_empty() || reloads,
        "steps have already used the run's inputs; add `--from STEP` to redo them with the new ones"
    );
    if state.status == RunStatus::Succeeded && !reloads {
        tell(format!("Run {} has already succeeded. `--from STEP` redoes a part of it.\n", run.id));
        return Ok(SUCCESS);
    }
    let root = &state.header.project.root;
    ensure!(*root == project.root, "run {} began in {}, and can only go on there", run.id, root.display());

    let (library, source, edits) = choose_playbook(&run, state, reloads, project)?;
    let config = Config::load(project)?;
    let loaded = playbook::load(&library, &config, &source)?;
    from.iter().try_for_each(|step| check_redoable(step, &loaded.plan))?;
    let prearranged = flags.prearranged(&loaded.plan)?;
    let settings = flags.settings(&state.settings.overrides, &loaded.plan, &config)?;
    let mut header = state.header.clone();
    header.inputs.retain(|name, value| !reloads || edits.former_defaults.get(name) != Some(value));
    header.inputs = flags.inputs(&loaded.plan, &header.inputs)?;

    let mut launch = Launch::of(launch::stage(run.clone(), loaded, config, project), header, settings);
    if reloads {
        launch.survey(project)?;
    } else {
        launch.repos.reachable = launch.outset.header.repos.clone();
    }
    // A command that has ended can only matter again by being redone, and needs nothing to be checked for that.
    let is_over = |id: &str| {
        state.find(id).map(|step| &state[step]).is_some_and(|node| node.spec.fixed && node.phase.is_settled())
    };
    launch.rows = launch.scene().rows_where(&|id| reloads || flags.dry_run || !is_over(id));
    if flags.dry_run {
        launch.print_dry_run();
        return Ok(SUCCESS);
    }
    launch.preflight(|row| reloads || state.find(&row.spec.id).is_none_or(|step| !state[step].phase.is_settled()))?;
    let locks = launch.lock_tree()?.into_iter().chain([lock]).collect();

    let mut events = vec![Event::Opened(Box::new(launch.outset.settings.clone()))];
    if reloads {
        let sources = format!("playbook.{}.json", state.records);
        run.write(&sources, library.freeze(&source)?.as_bytes())?;
        let header = Some(Box::new(launch.outset.header.clone()));
        events.push(Event::Planned { steps: launch.specs(), sources, redo: from, header });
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

/// The playbook as it is now if the run `reloads`, and else as the run has kept it.
fn choose_playbook(run: &Run, state: &State, reloads: bool, project: &Project) -> Result<(Library, Rc<Source>, Edits)> {
    let ((kept, source), library) = (kept_playbook(run, &state.sources)?, Library::new(project)?);
    let edits = Edits::since(&kept, &source, &library);
    if reloads {
        // An updated pack has another folder.
        let is_from_pack = matches!(kept.origin(&source.path), Origin::Pack(_));
        let now = if is_from_pack { library.named(&state.header.playbook).ok() } else { library.read(&source.path)? };
        return Ok((library, now.with_context(|| format!("{} is gone; resume without --from", source.name))?, edits));
    }
    if !edits.steps.is_empty() {
        let apply = format!("flow resume {} --from {}", run.id, edits.steps.join(","));
        tell(progress::warning(&format!(
            "{} has been edited, and the run keeps it as it was. To apply the edit: `{apply}`",
            source.name
        )));
    }
    Ok((kept, source, edits))
}

fn check_redoable(step: &str, plan: &Plan) -> Result<(), Problem> {
    match step.split_once(['[', '/']) {
        _ if plan.steps.contains_key(step) || (step == START_GATE && plan.keys.confirm.is_true()) => Ok(()),
        Some((outer, _)) if plan.steps.contains_key(outer) => {
            Err(Problem::new(format!("`{step}` cannot be redone by itself"))
                .help(format!("`--from {outer}` redoes all of that step")))
        }
        _ => Err(Problem::unknown("step", step, plan.steps.keys().map(String::as_str))),
    }
}

/// A failed step gets the answer that was given ahead for it, or else another try.
async fn reopen(runner: &Runner, events: Vec<Event>, mut prearranged: Prearranged) -> Result<Prearranged> {
    runner.recover().await?;
    events.into_iter().try_for_each(|event| runner.record(event))?;
    loop {
        let event = {
            let state = runner.state();
            let Some(step) = state.blocked().next().filter(|_| state.halt.is_none()) else { break };
            let retry = || Event::Answered { step: state[step].id().into(), choice: choice::RETRY.into(), note: None };
            prearranged.take(&state).unwrap_or_else(retry)
        };
        runner.record(event)?;
    }
    Ok(prearranged)
}
