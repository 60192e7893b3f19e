//! Tells a run's branch from a namesake, and finds the run's commits on it.
//!
//! A name proves nothing, since a branch may be deleted and made again for other work. Nor does an
//! id, since the user may rebase or amend. So a branch is the run's own while it holds one of the
//! run's commits, as it was made or rewritten, which has not reached it through the base.

use crate::engine::{BranchState, State};
use crate::model::{BranchStart, Fingerprint, Problem, RunStatus};
use crate::store::Runs;
use crate::workspace::Branches;
use anyhow::{Result, bail, ensure};

/// The branch of one run in one repo.
pub struct RunBranch<'a> {
    pub branches: Branches,
    pub name: &'a str,
    pub known: BranchState,
    state: &'a State,
    start: &'a BranchStart,
}

impl<'a> RunBranch<'a> {
    pub fn of(state: &'a State, start: &'a BranchStart) -> Self {
        Self {
            branches: Branches::of(&state.header.facts(&start.repo).root),
            name: state.branch_name(),
            known: state.branches.get(&start.repo).cloned().unwrap_or_default(),
            state,
            start,
        }
    }

    /// Refuses a branch that is now someone else's. A deleted branch may be made again.
    pub fn check_own(&self) -> Result<()> {
        let Self { name, .. } = self;
        let id = &self.state.header.id;
        let tip = self.branches.tip(name)?;
        let refusal = |cause: &str| {
            Problem::new(format!("the branch {name} is no longer that of run {id}: {cause}"))
                .help(format!("`flow diff {id}` shows the run's work, and a new run can go on from any branch with --branch-name"))
        };
        if let Some(other) = self.successor(tip.as_deref())? {
            bail!(refusal(&format!(
                "run {other} has been given that name since"
            )));
        }
        let is_own = match &tip {
            _ if self.known.commits.is_empty() => true,
            Some(tip) => self.is_own(tip)?,
            None => !self.is_taken_on_remote()?,
        };
        ensure!(
            is_own,
            refusal("it has been merged, reset, rewritten or made anew")
        );
        Ok(())
    }

    /// Whether the local branch, which is at `tip`, still carries the run's commits.
    pub fn is_own(&self, tip: &str) -> Result<bool> {
        let held = self.held_by(tip)?;
        if held.is_empty() {
            return Ok(false);
        }
        // Any new branch has merged commits too. Only an unexpired reflog tells it from the run's.
        let id = &self.state.header.id;
        let is_logged = self
            .branches
            .has_logged(self.name, id, &self.known.commits)?;
        Ok(is_logged || self.is_any_unmerged(&held)?)
    }

    fn is_taken_on_remote(&self) -> Result<bool> {
        let mut all = self.branches.all()?.into_iter();
        let Some((_, tip)) = all.find(|(name, _)| name == self.name) else {
            return Ok(false);
        };
        let is_where_it_began = self.start.base.is_none() && tip == self.start.commit;
        let is_as_left =
            self.known.commits.contains(&tip) || self.known.pushed.as_ref() == Some(&tip);
        Ok(!is_where_it_began && !is_as_left && !self.is_any_unmerged(&self.held_by(&tip)?)?)
    }

    /// Gives the id of a later run that has begun a new branch of this name, and has committed to
    /// it or still may.
    fn successor(&self, tip: Option<&str>) -> Result<Option<String>> {
        let header = &self.state.header;
        let repo = &self.start.repo;
        let runs = Runs::of(&header.project.root).list().into_iter();
        for run in runs.skip_while(|run| run.id != header.id).skip(1) {
            let branch = run.header().and_then(|header| header.branch);
            let start = branch
                .as_ref()
                .filter(|branch| branch.name == self.name)
                .and_then(|branch| branch.start(repo));
            if !start.is_some_and(|start| start.is_new && start.base.is_some()) {
                continue;
            }
            let Some(other) = run.state().ok().filter(|other| !other.undone) else {
                continue;
            };
            let mut has_it = other.status != RunStatus::Succeeded;
            if let (Some(tip), Some(theirs)) = (tip, other.branches.get(repo)) {
                for commit in &theirs.commits {
                    has_it |= self.branches.holds(tip, commit)?;
                }
            }
            if has_it {
                return Ok(Some(run.id));
            }
        }
        Ok(None)
    }

    /// Gives the latest commit that the remote's branch is known to have had.
    pub fn last_on_remote(&self) -> Option<&String> {
        self.known.pushed.as_ref().or(self.start.on_remote.as_ref())
    }

    /// Gives the commits that this branch and the remote's may both have been built on.
    pub fn shared_commits(&self) -> impl Iterator<Item = &String> {
        let continued = Some(&self.start.commit).filter(|_| self.start.base.is_none());
        let known = self.last_on_remote().or(continued);
        known.into_iter().chain(&self.known.pushing)
    }

    /// Gives the run's commits as the history of `tip` has them, oldest first.
    pub fn held_by(&self, tip: &str) -> Result<Vec<String>> {
        let found = self
            .known
            .commits
            .iter()
            .map(|commit| self.find(commit, tip));
        found.filter_map(Result::transpose).collect()
    }

    /// Finds one of the run's commits, or what it has been rewritten as, in the history of `tip`.
    pub fn find(&self, commit: &str, tip: &str) -> Result<Option<String>> {
        if tip == commit || self.branches.holds(tip, commit)? {
            return Ok(Some(commit.into()));
        }
        match self.fingerprint(commit)? {
            Some(original) => self.branches.rewritten(tip, &self.start.commit, &original),
            None => Ok(None),
        }
    }

    /// Gives the run's commits, and their rewrites up to `tip` that make the same changes.
    pub fn measured_commits(&self, tip: &str) -> Result<Vec<String>> {
        let mut measured = self.known.commits.clone();
        for commit in &self.known.commits {
            if let Some(found) = self.find(commit, tip)?.filter(|found| found != commit)
                && let Some(original) = self.fingerprint(commit)?
                && self.branches.fingerprint(&found)?.changes == original.changes
            {
                measured.push(found);
            }
        }
        Ok(measured)
    }

    fn fingerprint(&self, commit: &str) -> Result<Option<Fingerprint>> {
        if let Some(recorded) = self.known.fingerprints.get(commit) {
            return Ok(Some(recorded.clone()));
        }
        let commit = self.branches.commit(commit)?;
        commit
            .map(|commit| self.branches.fingerprint(&commit))
            .transpose()
    }

    /// Gives the name and the tip of each branch that this one may have been merged into.
    pub fn merge_targets(&self) -> Result<Vec<(String, String)>> {
        self.branches
            .merge_targets(self.name, self.start.base.as_deref())
    }

    fn is_any_unmerged(&self, commits: &[String]) -> Result<bool> {
        let targets = self.merge_targets()?;
        for commit in commits {
            let mut is_merged = false;
            for (_, tip) in &targets {
                is_merged |= self.branches.contains(tip, commit)?;
            }
            if !is_merged {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
