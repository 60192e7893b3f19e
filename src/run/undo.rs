//! Takes a run's changes out of the user's trees. It runs no step, so it does without the playbook
//! and the configuration, which the run may have broken.

use super::branch::{release_trees, save_other_changes, take_commits_off};
use super::recorder::{Observer, Recorder};
use super::recover::{self, OpenGroups};
use super::workers::cancel_on_workers;
use super::{Failed, block_on};
use crate::attempt::Workspaces;
use crate::config::Project;
use crate::engine::State;
use crate::model::{Branch, Change, Delta, Event, Places, RepoId, RunStatus, Terms, UNDONE_PATCH};
use crate::store::{Journal, Lock, Run, Runs};
use crate::text::some_of;
use crate::workspace::{CancelFlag, Landing, Obstruction, Reversal};
use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexSet;

/// A run that is locked to be undone.
pub struct Undo {
    pub(super) run: Run,
    pub(super) journal: Journal,
    pub(super) lock: Lock,
}

pub enum Undone {
    Already,
    /// The tree holds none of the run's changes.
    Nothing,
    /// These commits have been taken off the branch.
    Commits {
        branch: String,
        commits: Vec<String>,
    },
    Changes {
        /// What the undo has done in each repo.
        deltas: Vec<Delta>,
        /// The paths whose old version git no longer has.
        lost: Vec<String>,
    },
}

/// Takes the run's changes out of each repo, all at once or not at all.
struct Reverser<'a> {
    recorder: &'a Recorder,
    places: &'a Places,
    /// The reversals that have been made so far, as the journal has them.
    made: Vec<Delta>,
}

impl Undo {
    pub fn new(run: Run) -> Result<Self> {
        let lock = run.lock()?;
        let journal = Journal::open(&run)?;
        Ok(Self { run, journal, lock })
    }

    /// Undoes the run. `confirm` is asked about files that changed while a reader was at work.
    pub fn carry_out(
        self,
        project: &Project,
        observer: Observer,
        confirm: fn(&str) -> bool,
    ) -> Result<Undone> {
        let Self {
            run,
            mut journal,
            lock: _lock,
        } = self;
        if journal.state.undone {
            return Ok(Undone::Already);
        }
        refuse_shared_repos(&run, &journal.state, project)?;
        // The project may have been moved or copied since the run began.
        journal.state.header.project.root.clone_from(&project.root);
        let branch = journal.state.header.branch.clone();
        let _own_tree = branch
            .is_none()
            .then(|| run.lock_tree(&project.root))
            .transpose()?;

        // After a crash, the last changes are not in the journal yet.
        let recorder = Recorder::new(run.clone(), journal, observer);
        let workspaces = block_on(async {
            recorder.warn_all(cancel_on_workers(&recorder.read(State::open_activities)).await)?;
            let workspaces = recover::recover(&recorder).await?;
            recover::measure_leftovers(&recorder, &workspaces, OpenGroups::Measure).await?;
            Ok(workspaces)
        })?;
        if let Some(branch) = branch {
            return undo_branch(&recorder, branch, &workspaces);
        }

        let places = &workspaces.places;
        let history = recorder.read(|state| history(&run, state, places, confirm))?;
        let repos: IndexSet<&RepoId> = history.iter().map(|delta| &delta.repo).collect();
        let others = repos.iter().filter(|repo| !repo.is_project());
        let _other_trees = others
            .map(|&repo| run.lock_tree(places.root(repo)))
            .collect::<Result<Vec<_>>>()?;

        let mut reverser = Reverser {
            recorder: &recorder,
            places,
            made: Vec::new(),
        };
        reverser.finish_interrupted()?;
        let is_left = |repo: &&RepoId| reverser.made.iter().all(|delta| delta.repo != **repo);
        let Reversals { deltas, lost } =
            plan(&run, &history, repos.into_iter().filter(is_left), places)?;
        if reverser
            .made
            .iter()
            .chain(&deltas)
            .all(|delta| delta.changes.is_empty())
            && lost.is_empty()
        {
            return Ok(Undone::Nothing);
        }
        run.write_synced(UNDONE_PATCH, &run.diff(history.iter())?)?;
        for delta in deltas {
            reverser.make(delta)?;
        }
        recorder.record(Event::Undone)?;
        run.end_git_clean_protection(RunStatus::Stopped)?;
        Ok(Undone::Changes {
            deltas: reverser.made,
            lost,
        })
    }
}

impl Reverser<'_> {
    /// Finishes the reversals of an earlier undo that was cut short.
    fn finish_interrupted(&mut self) -> Result<()> {
        let Some(begun) = self.recorder.read(|state| state.undoing.clone()) else {
            return Ok(());
        };
        for (number, delta) in begun.into_iter().enumerate() {
            if self.commit(&self.landing(&delta, number))?.is_none() {
                self.made.push(delta);
            }
        }
        self.record()
    }

    fn make(&mut self, delta: Delta) -> Result<()> {
        let landing = self.landing(&delta, self.made.len());
        landing.stage(&CancelFlag::default()).map_err(Failed)?;
        self.made.push(delta);
        self.record()?;
        if let Some(obstruction) = self.commit(&landing)? {
            self.made.pop();
            self.record()?;
            bail!(Failed(anyhow!(
                "nothing was undone in {}: {obstruction}",
                landing.dir.display()
            )));
        }
        Ok(())
    }

    fn record(&self) -> Result<()> {
        self.recorder.record(Event::Undoing {
            deltas: self.made.clone(),
        })
    }

    fn landing(&self, delta: &Delta, number: usize) -> Landing {
        let run = &self.recorder.run;
        Landing {
            blobs: run.blobs(),
            dir: self.places.root(&delta.repo).into(),
            staging: run.scratch().join(format!("undoing-{number}")),
            changes: delta.changes.clone(),
        }
    }

    /// Moves the files into place. If that had to be taken back, this gives the obstruction.
    fn commit(&self, landing: &Landing) -> Result<Option<Obstruction>> {
        let report = landing.commit().map_err(Failed)?;
        self.recorder.warn_all(report.leftovers.warnings())?;
        landing.clear()?;
        Ok(report.obstruction)
    }
}

fn undo_branch(recorder: &Recorder, branch: Branch, workspaces: &Workspaces) -> Result<Undone> {
    let run = &recorder.run;
    let diff = recorder.read(|state| run.diff(state.deltas()))?;
    run.write_synced(UNDONE_PATCH, &diff)?;
    let commits = recorder.read(|state| take_commits_off(state, &branch, workspaces))?;
    if let Some(patch) = block_on(save_other_changes(recorder, workspaces))? {
        recorder.warn(format!(
            "the run's tree had changes that no step made, and {} keeps them",
            run.path(patch).display()
        ))?;
    }
    release_trees(recorder)?;
    recorder.record(Event::Undone)?;
    block_on(recover::release_worktrees(recorder, workspaces))?;
    run.end_git_clean_protection(RunStatus::Stopped)?;
    Ok(Undone::Commits {
        branch: branch.name,
        commits,
    })
}

/// Refuses a copied run that wrote to other repos, since those repos belong to the original's run.
fn refuse_shared_repos(run: &Run, state: &State, project: &Project) -> Result<()> {
    let began = &state.header.project.root;
    let is_copy = *began != project.root && Runs::of(began).dir.join(&run.id).exists();
    let writes_elsewhere = |terms: &Terms| !terms.repo.is_project() && terms.scope().is_some();
    ensure!(
        !is_copy
            || !state
                .all_steps()
                .any(|step| writes_elsewhere(state[step].terms())),
        "run {} has worked in other repos too, and this is a copy of it; undo it in {}",
        run.id,
        began.display()
    );
    Ok(())
}

/// Gives the ledger, plus the readers' changes that are untouched since and that the user confirms.
fn history(
    run: &Run,
    state: &State,
    places: &Places,
    confirm: fn(&str) -> bool,
) -> Result<Vec<Delta>> {
    let mut history = state.changes.ledger().to_vec();
    for (position, suspected) in state.changes.suspected().iter().rev() {
        let changes = untouched(run, places, suspected, &history[*position..])?;
        let paths = some_of(changes.iter().map(|change| &change.path));
        let question = format!(
            "{paths} changed while {} was at work, though it is no writer. Undo that too?",
            suspected.step
        );
        if !changes.is_empty() && confirm(&question) {
            history.insert(
                *position,
                Delta {
                    changes,
                    ..suspected.clone()
                },
            );
        }
    }
    Ok(history)
}

/// Gives the changes of `delta` that nobody has touched since, except the run in `later` deltas.
fn untouched(run: &Run, places: &Places, delta: &Delta, later: &[Delta]) -> Result<Vec<Change>> {
    let later = later
        .iter()
        .filter(|later| later.repo == delta.repo)
        .flat_map(|later| &later.changes);
    let mut untouched = Vec::new();
    for change in &delta.changes {
        let is_untouched = match later.clone().find(|later| later.path == change.path) {
            Some(next) => next.before == change.after && !change.is_unkept(),
            None => run.blobs().is_as_left(places.root(&delta.repo), change)?,
        };
        if is_untouched {
            untouched.push(change.clone());
        }
    }
    Ok(untouched)
}

#[derive(Default)]
struct Reversals {
    /// The changes to make in each repo.
    deltas: Vec<Delta>,
    lost: Vec<String>,
}

fn plan<'a>(
    run: &Run,
    history: &[Delta],
    repos: impl Iterator<Item = &'a RepoId>,
    places: &Places,
) -> Result<Reversals> {
    let mut reversals = Reversals::default();
    let mut refused = Vec::new();
    for repo in repos {
        let made = history
            .iter()
            .filter(|delta| delta.repo == *repo)
            .flat_map(|delta| &delta.changes);
        let reversal = Reversal::of(&run.blobs(), places.root(repo), made)?;
        let delta = Delta {
            step: String::new(),
            repo: repo.clone(),
            changes: reversal.changes,
        };
        refused.extend(reversal.conflicts.iter().map(|path| delta.shown(path)));
        reversals
            .lost
            .extend(reversal.lost.iter().map(|path| delta.shown(path)));
        reversals.deltas.push(delta);
    }
    if !refused.is_empty() {
        bail!(Failed(anyhow!(
            "nothing was undone, since other edits (yours, or a command's with no `edit`) touch \
             what the run \
             changed in {}; revert those by hand, with `flow diff` beside you",
            some_of(&refused)
        )));
    }
    Ok(reversals)
}
