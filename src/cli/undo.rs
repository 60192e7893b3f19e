use super::{Failed, RunArg, SUCCESS, ask, launch, resume, session};
use crate::document::Source;
use crate::engine::{Delta, Event, RunStatus, State, Terms};
use crate::playbook;
use crate::project::{Config, Project};
use crate::runner::Runner;
use crate::store::{Journal, Run, Runs, UNDONE_PATCH};
use crate::text::{printable, some_of};
use crate::view;
use crate::workspace::{Landing, Obstruction, Stop};
use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use std::path::Path;

/// Undo runs no step, so it does without the playbook and the configuration, which the run may have broken.
const NO_PLAYBOOK: &str = "steps.nothing.run = 'true'";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find(project)?;
    let _lock = run.lock()?;
    let journal = Journal::open(&run)?;
    if journal.state.undone {
        view::tell(format!("Run {} has already been undone.\n", run.id));
        return Ok(SUCCESS);
    }
    carry_out(&run, journal, project)
}

/// The caller holds the run's lock.
pub fn carry_out(run: &Run, mut journal: Journal, project: &Project) -> Result<u8> {
    refuse_shared_repos(run, &journal.state, project)?;
    // The project may have been moved or copied since.
    journal.state.header.project.root.clone_from(&project.root);
    let (library, _) = resume::kept_playbook(run, &journal.state.sources)?;
    let (config, source) = (Config::default(), Source::new("undo.toml".as_ref(), &project.cwd, NO_PLAYBOOK.into()));
    let stage = launch::stage(run.clone(), playbook::load(&library, &config, &source)?, config, project);
    let _own_tree = run.lock_tree(&project.root)?;
    let runner = Runner::new(
        stage,
        journal,
        Box::new(|_, record| {
            if let Event::Warned { message } = &record.event {
                view::tell(view::progress::warning(message));
            }
        }),
    );
    // After a crash, the last changes are not in the journal yet.
    session::block_on(async { runner.recover().await.and(runner.measure_what_is_left(true).await) })?;

    let state = runner.state().clone();
    let root = |repo: Option<&str>| {
        repo.and_then(|name| state.header.repos.get(name)).map_or(project.root.as_path(), |facts| &facts.root)
    };
    let history = history(run, &state, root)?;
    let repos: IndexSet<Option<&str>> = history.iter().map(|delta| delta.repo.as_deref()).collect();
    let _other_trees = repos
        .iter()
        .filter(|repo| repo.is_some())
        .map(|&repo| run.lock_tree(root(repo)))
        .collect::<Result<Vec<_>>>()?;
    let undoing = Undoing { run, runner: &runner, root: &root };
    let mut deltas = undoing.finish_begun(&state)?;
    let (new, lost) = plan(
        run,
        &history,
        repos.iter().copied().filter(|repo| deltas.iter().all(|delta| delta.repo.as_deref() != *repo)),
        root,
    )?;
    if deltas.iter().chain(&new).all(|delta| delta.changes.is_empty()) && lost.is_empty() {
        view::tell(format!("The tree holds no change of run {}.\n", run.id));
        return Ok(SUCCESS);
    }
    run.write_synced(UNDONE_PATCH, &run.diff(history.iter())?)?;
    for delta in new {
        undoing.make(delta, &mut deltas)?;
    }
    for Delta { repo, changes, .. } in &deltas {
        for change in changes {
            let verb = if change.after.is_none() { "removed " } else { "restored" };
            view::print(printable(&format!("{verb} {}\n", shown(repo.as_deref(), &change.path))));
        }
    }
    runner.record(Event::Undone)?;
    run.unshield(RunStatus::Stopped)?;
    view::tell(format!("The run's changes are kept in {}\n", project.shown(&run.path(UNDONE_PATCH))));
    if !lost.is_empty() {
        bail!(Failed(anyhow!("{} could not be restored, since git no longer has the old version", some_of(&lost))));
    }
    Ok(SUCCESS)
}

/// A copy of the project has the same neighbours as the original, whose run they belong to.
fn refuse_shared_repos(run: &Run, state: &State, project: &Project) -> Result<()> {
    let began = &state.header.project.root;
    let is_copy = *began != project.root && Runs::of(began).dir.join(&run.id).exists();
    let writes_elsewhere = |terms: &Terms| terms.repo.is_some() && terms.scope().is_some();
    ensure!(
        !is_copy || !state.history().any(|step| writes_elsewhere(state[step].terms())),
        "run {} has worked in other repos too, and this is a copy of it; undo it in {}",
        run.id,
        began.display()
    );
    Ok(())
}

/// The ledger, and in their places the changes of readers that nobody has touched since.
fn history<'a>(run: &Run, state: &State, root: impl Fn(Option<&str>) -> &'a Path) -> Result<Vec<Delta>> {
    let mut history = state.ledger.clone();
    for (position, delta) in state.suspected.iter().rev() {
        let mut changes = Vec::new();
        for change in &delta.changes {
            let later =
                history[*position..].iter().filter(|later| later.repo == delta.repo).flat_map(|later| &later.changes);
            let mut later = later.filter(|later| later.path == change.path);
            let is_untouched = match later.next() {
                Some(next) => next.before == change.after && !change.is_unkept(),
                None => run.blobs().is_as_left(root(delta.repo.as_deref()), change)?,
            };
            if is_untouched {
                changes.push(change.clone());
            }
        }
        let paths = some_of(changes.iter().map(|change| &change.path));
        let question =
            format!("{paths} changed while {} was at work, though it is no writer. Undo that too?", delta.step);
        if !changes.is_empty() && (!ask::is_possible() || ask::confirm(&question)) {
            history.insert(*position, Delta { changes, ..delta.clone() });
        }
    }
    Ok(history)
}

fn shown(repo: Option<&str>, path: &str) -> String {
    repo.map_or_else(|| path.into(), |repo| format!("{repo}/{path}"))
}

/// Each repo's changes are taken out all at once or not at all.
struct Undoing<'a> {
    run: &'a Run,
    runner: &'a Runner,
    root: &'a dyn Fn(Option<&str>) -> &'a Path,
}

impl Undoing<'_> {
    fn landing(&self, delta: &Delta, number: usize) -> Landing {
        let (dir, staging) =
            ((self.root)(delta.repo.as_deref()).into(), self.run.scratch().join(format!("undoing-{number}")));
        Landing { blobs: self.run.blobs(), dir, staging, changes: delta.changes.clone() }
    }

    fn commit(&self, landing: &Landing) -> Result<Result<(), Obstruction>> {
        let (made, leftovers) = landing.commit().map_err(Failed)?;
        self.runner.warn_of_leftovers(leftovers).map(|()| made)
    }

    /// Gives those parts of an undo that was cut short which are now made.
    fn finish_begun(&self, state: &State) -> Result<Vec<Delta>> {
        let mut made = Vec::new();
        for (number, delta) in state.undoing.iter().flatten().enumerate() {
            if self.commit(&self.landing(delta, number))?.is_ok() {
                made.push(delta.clone());
            }
        }
        if state.undoing.is_some() {
            self.runner.record(Event::Undoing { deltas: made.clone() })?;
        }
        Ok(made)
    }

    fn make(&self, delta: Delta, made: &mut Vec<Delta>) -> Result<()> {
        let landing = self.landing(&delta, made.len());
        landing.stage(&Stop::default()).map_err(Failed)?;
        made.push(delta);
        self.runner.record(Event::Undoing { deltas: made.clone() })?;
        if let Err(obstruction) = self.commit(&landing)? {
            made.pop();
            self.runner.record(Event::Undoing { deltas: made.clone() })?;
            bail!(Failed(anyhow!("nothing was undone in {}: {obstruction}", landing.dir.display())));
        }
        Ok(())
    }
}

/// The changes to make in each repo, and the paths that cannot be restored.
fn plan<'a, 'b>(
    run: &Run,
    history: &[Delta],
    repos: impl Iterator<Item = Option<&'b str>>,
    root: impl Fn(Option<&str>) -> &'a Path,
) -> Result<(Vec<Delta>, Vec<String>)> {
    let (mut deltas, mut refused, mut lost) = (Vec::new(), Vec::new(), Vec::new());
    for repo in repos {
        let made = history.iter().filter(|delta| delta.repo.as_deref() == repo).flat_map(|delta| &delta.changes);
        let reversal = run.blobs().reversal(root(repo), made)?;
        refused.extend(reversal.conflicts.iter().map(|path| shown(repo, path)));
        lost.extend(reversal.lost.iter().map(|path| shown(repo, path)));
        deltas.push(Delta { step: String::new(), repo: repo.map(Into::into), changes: reversal.changes });
    }
    if !refused.is_empty() {
        bail!(Failed(anyhow!(
            "nothing was undone, since other edits (yours, or a command's with no `edit`) touch what the run changed in {}; revert those by hand, with `flow diff` beside you",
            some_of(&refused)
        )));
    }
    Ok((deltas, lost))
}
