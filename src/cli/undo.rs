use super::{Failed, RunArg, SUCCESS, launch, resume, session};
use crate::engine::{Delta, Event, State};
use crate::playbook;
use crate::project::{Config, Project};
use crate::runner::Runner;
use crate::store::{Journal, Run};
use crate::text::{printable, some_of};
use crate::view;
use anyhow::{Result, anyhow, bail};
use indexmap::IndexSet;
use std::path::Path;

const PATCH: &str = "patches/undone.patch";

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
pub fn carry_out(run: &Run, journal: Journal, project: &Project) -> Result<u8> {
    let (library, source) = resume::kept_playbook(run, &journal.state.sources)?;
    let config = Config::load(project)?;
    let stage = launch::stage(run.clone(), playbook::load(&library, &config, &source)?, config, project);
    let _own_tree = run.lock_tree(&project.root)?;
    let runner = Runner::new(stage, journal, Box::new(|_, _| {}));
    // After a crash, the last changes are not in the journal yet.
    session::block_on(async { runner.recover().await.and(runner.measure_what_is_left(true).await) })?;

    let state = runner.state().clone();
    let root = |repo: Option<&str>| {
        repo.and_then(|name| state.header.repos.get(name)).map_or(project.root.as_path(), |facts| &facts.root)
    };
    let repos: IndexSet<Option<&str>> = state.ledger.iter().map(|delta| delta.repo.as_deref()).collect();
    let _other_trees = repos
        .iter()
        .filter(|repo| repo.is_some())
        .map(|&repo| run.lock_tree(root(repo)))
        .collect::<Result<Vec<_>>>()?;
    let deltas = plan(run, &state, &repos, root)?;
    if deltas.iter().all(|delta| delta.changes.is_empty()) && state.undoing.is_none() {
        view::tell(format!("The tree holds no change of run {}.\n", run.id));
        return Ok(SUCCESS);
    }
    if state.undoing.is_none() {
        run.write_synced(PATCH, &run.diff(state.ledger.iter())?)?;
        runner.record(Event::Undoing { deltas: deltas.clone() })?;
    }
    for Delta { repo, changes, .. } in &deltas {
        run.blobs().apply(root(repo.as_deref()), changes).map_err(Failed)?;
        for change in changes {
            let verb = if change.after.is_none() { "removed " } else { "restored" };
            view::print(printable(&format!(
                "{verb} {}{}\n",
                repo.as_ref().map(|repo| format!("{repo}/")).unwrap_or_default(),
                change.path
            )));
        }
    }
    runner.record(Event::Undone)?;
    view::tell(format!("The run's changes are kept in {}\n", project.shown(&run.path(PATCH))));
    Ok(SUCCESS)
}

/// The changes to make in each repo: those of an undo that was cut short, or else new ones.
fn plan<'a>(
    run: &Run,
    state: &State,
    repos: &IndexSet<Option<&str>>,
    root: impl Fn(Option<&str>) -> &'a Path,
) -> Result<Vec<Delta>> {
    let (mut deltas, mut refused) = (Vec::new(), Vec::new());
    for &repo in repos {
        let begun = state.undoing.iter().flatten().find(|delta| delta.repo.as_deref() == repo);
        let made = state.ledger.iter().filter(|delta| delta.repo.as_deref() == repo).flat_map(|delta| &delta.changes);
        let (changes, paths) = match begun {
            Some(begun) => (begun.changes.clone(), run.blobs().collisions(root(repo), &begun.changes)?),
            None => run.blobs().reversal(root(repo), made)?,
        };
        refused
            .extend(paths.into_iter().map(|path| repo.map_or_else(|| path.clone(), |repo| format!("{repo}/{path}"))));
        deltas.push(Delta { step: String::new(), repo: repo.map(Into::into), changes });
    }
    if !refused.is_empty() {
        bail!(Failed(anyhow!(
            "nothing was undone, since other edits (yours, or a command's with no `edit`) touch what the run changed in {}; revert those by hand, with `flow diff` beside you",
            some_of(&refused)
        )));
    }
    Ok(deltas)
}
