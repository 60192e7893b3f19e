//! Decides what to do about commits that have reached the base, or the run's own branch, meanwhile.
//!
//! Whatever gives the run other files ends with [`Postponed`], since its tree must be made anew.

use super::finished::refusal_in;
use super::merging::Merging;
use super::upstream::{RemoteTip, Upstream};
use crate::attempt::MergeVerdict;
use crate::engine::State;
use crate::forge::Remotes;
use crate::git::Git;
use crate::model::{BranchStart, Event, Failure, Merge, MergeCheck, MergeKind, RepoId, Ticket};
use crate::process::Launcher;
use crate::run::branch::{Postponed, RunBranch};
use crate::run::drive::dispatcher::Dispatcher;
use crate::text::some_of;
use anyhow::{Result, bail};
use std::cell::RefCell;
use std::collections::HashMap;

/// How each remote stood when the delivery began. It is only asked again after a push has lost a
/// race, or else a busy base would keep the run checking for ever.
pub type Upstreams = RefCell<HashMap<RepoId, Upstream>>;

/// Catches up in one repo.
pub struct CatchUp<'a> {
    dispatcher: &'a Dispatcher,
    start: &'a BranchStart,
    launcher: &'a Launcher,
    state: State,
}

impl<'a> CatchUp<'a> {
    pub fn new(dispatcher: &'a Dispatcher, start: &'a BranchStart, launcher: &'a Launcher) -> Self {
        Self {
            state: dispatcher.recorder().read(State::only_branches),
            dispatcher,
            start,
            launcher,
        }
    }

    /// Gives a follow-up the remote's commits, before any agent is paid. Its tree has no files yet.
    pub async fn before_steps(&self) -> Result<()> {
        let recorder = self.dispatcher.recorder();
        let branch = self.branch();
        let ours = &branch.known.tip;
        let (publishes, is_fresh) = recorder.read(|state| {
            let has_work = !state.uncommitted(&self.start.repo).is_empty();
            let is_fresh = state.has_steps_left() && !has_work && branch.known.merge.is_none();
            (state.settings.overrides.publish, is_fresh)
        });
        if !is_fresh {
            return Ok(());
        }
        let base = if publishes && branch.known.pushed.is_some() {
            let upstream = self.fetch().await?;
            if let Some(theirs) = upstream.added_to(ours, &branch)? {
                return self.take_in(theirs, &upstream).await;
            }
            upstream.base
        } else if let Some(base) = self.fetched_base(&branch)? {
            base
        } else {
            return Ok(());
        };
        let has_writers = self.dispatcher.resolve(|resolver| {
            let plan = resolver.definition.plan();
            plan.steps.values().any(|step| plan.may_write(step))
        });
        if !has_writers {
            return self.view_merge(&base);
        }
        self.merge_if_needed(&base).await?;
        let has_begun = recorder.read(|state| {
            let mut steps = state.all_steps();
            steps.any(|step| state[step].attempt_count() > 0)
        });
        if self.start.is_only_for_merge && !has_begun {
            let reason = format!("nothing is asked for, and {} merges well", base.name());
            recorder.record(Event::Dismissed { reason })?;
        }
        Ok(())
    }

    /// Moves work that has no commit yet onto the commits that have come after its parent.
    pub async fn before_commit(&self, upstreams: &Upstreams) -> Result<()> {
        let repo = &self.start.repo;
        let branch = self.branch();
        let RunBranch {
            branches, known, ..
        } = &branch;
        let recorder = self.dispatcher.recorder();
        let has_work = recorder.read(|state| !state.uncommitted(repo).is_empty());
        // A branch that is elsewhere has a commit from before a crash, or is refused by the commit.
        let is_in_place = branches
            .tip(branch.name)?
            .is_none_or(|tip| tip == known.tip);
        if !has_work || known.merge.is_some() || !is_in_place {
            return Ok(());
        }
        let upstream = self.fetch_once(upstreams).await?;
        let is_loose = self.start.follows_base && known.commits.is_empty();
        let base = Some(&upstream.base).filter(|_| is_loose && upstream.branch.is_none());
        match upstream.added_to(&known.tip, &branch)?.or(base) {
            Some(theirs)
                if theirs.commit != known.tip && branches.holds(&theirs.commit, &known.tip)? =>
            {
                let merging = self.merging(&upstream.base);
                merging.begin(merging.of_work(theirs, self.launcher).await?)
            }
            _ => Ok(()),
        }
    }

    /// Makes sure that the run's commits can be pushed, and that they merge well with the base.
    pub async fn before_push(&self, upstreams: &Upstreams) -> Result<()> {
        let branch = self.branch();
        let RunBranch {
            branches, known, ..
        } = &branch;
        let ours = &known.tip;
        let has_news = !known.commits.is_empty() && known.pushed.as_ref() != Some(ours);
        let is_in_place = branches.tip(branch.name)?.is_none_or(|tip| tip == *ours);
        if !has_news || known.refusal.is_some() || known.merge.is_some() || !is_in_place {
            return Ok(());
        }
        let upstream = self.fetch_once(upstreams).await?;
        if let Some(theirs) = &upstream.branch
            && branches.holds(&theirs.commit, ours)?
        {
            return Ok(());
        }
        match upstream.added_to(ours, &branch)? {
            Some(theirs) => self.take_in(theirs, &upstream).await,
            None => self.merge_if_needed(&upstream.base).await,
        }
    }

    fn branch(&self) -> RunBranch<'_> {
        RunBranch::of(&self.state, self.start)
    }

    /// A branch that the run has only continued may have a pull request against any other.
    fn is_base_guessed(&self) -> bool {
        let is_from_review = matches!(self.state.header.ticket, Some(Ticket::PullRequest { .. }));
        self.start.base.is_none() && !(is_from_review && self.start.repo.is_project())
    }

    fn merging<'b>(&'b self, base: &'b RemoteTip) -> Merging<'b> {
        Merging {
            dispatcher: self.dispatcher,
            repo: &self.start.repo,
            branch: self.branch(),
            base,
        }
    }

    async fn fetch(&self) -> Result<Upstream> {
        let upstream = Upstream::list(&self.state, self.start, self.launcher).await?;
        let note = self.dispatcher.recorder().run.lock_note();
        upstream.fetch(&note, self.launcher).await?;
        Ok(upstream)
    }

    async fn fetch_once(&self, upstreams: &Upstreams) -> Result<Upstream> {
        let repo = &self.start.repo;
        if let Some(known) = upstreams.borrow().get(repo) {
            return Ok(known.clone());
        }
        let config = self.dispatcher.config();
        if let Some(refusal) = refusal_in(&self.state, self.start, config, self.launcher).await? {
            bail!(refusal);
        }
        let upstream = self.fetch().await?;
        upstreams
            .borrow_mut()
            .insert(repo.clone(), upstream.clone());
        Ok(upstream)
    }

    /// Gives the base of the pull request that the run was started from, which was fetched then.
    fn fetched_base(&self, branch: &RunBranch) -> Result<Option<RemoteTip>> {
        let header = &self.state.header;
        let ticket = header.ticket.as_ref();
        let Some(Ticket::PullRequest { base, .. }) =
            ticket.filter(|_| self.start.repo.is_project())
        else {
            return Ok(None);
        };
        let remote = Remotes::of_checkout(&Git::at(&header.project.root))?.target;
        let tracking = format!("refs/remotes/{remote}/{base}");
        Ok(branch.branches.commit(&tracking)?.map(|commit| RemoteTip {
            remote,
            branch: base.clone(),
            commit,
        }))
    }

    /// Takes in what others have pushed to the run's own branch.
    async fn take_in(&self, theirs: &RemoteTip, upstream: &Upstream) -> Result<()> {
        let recorder = self.dispatcher.recorder();
        let RunBranch {
            branches,
            name,
            known,
            ..
        } = self.branch();
        if known.commits.is_empty() || !branches.holds(&theirs.commit, &known.tip)? {
            let merging = self.merging(&upstream.base);
            return merging.begin(merging.of_commits(theirs)?);
        }
        branches.refuse_checked_out(name)?;
        let (run, from) = (&recorder.run, branches.tip(name)?);
        let to = Some(theirs.commit.as_str());
        branches.change(name, from.as_deref(), to, &run.id, &run.lock_note())?;
        let repo = self.start.repo.clone();
        recorder.record(Event::Released { repo })?;
        bail!(Postponed)
    }

    /// Has a playbook without writers look at the result of merging the base.
    fn view_merge(&self, base: &RemoteTip) -> Result<()> {
        let merging = self.merging(base);
        let Some(merge) = merging.of_base()? else {
            return Ok(());
        };
        if merge.conflicts.is_empty() {
            let kind = MergeKind::View;
            return merging.begin(Merge { kind, ..merge });
        }
        self.dispatcher.recorder().warn(format!(
            "the pull request conflicts with {} in {}, so this run only sees its branch",
            merge.name,
            some_of(&merge.conflicts)
        ))
    }

    /// Merges the base only if that conflicts or breaks the checks. Otherwise the forge can do it.
    async fn merge_if_needed(&self, base: &RemoteTip) -> Result<()> {
        let (recorder, repo) = (self.dispatcher.recorder(), &self.start.repo);
        let merging = self.merging(base);
        let known = &merging.branch.known;
        let is_same = |check: &MergeCheck| check.ours == known.tip && check.theirs == base.commit;
        if known.merge_check.as_ref().is_some_and(is_same) {
            return Ok(());
        }
        if self.is_base_guessed() {
            let name = merging.branch.name;
            let has_all = merging.branch.branches.holds(&known.tip, &base.commit)?;
            return recorder.warn_all((!has_all).then(|| {
                format!(
                    "flow has not tried merging {}, since it cannot tell that {name} is meant for \
                     that; `--from-pr` takes the base from the pull request",
                    base.name()
                )
            }));
        }
        let Some(mut merge) = merging.of_base()? else {
            return Ok(());
        };
        if !merge.conflicts.is_empty() || merging.is_made_by_hand(&merge)? {
            return merging.begin(merge);
        }
        let has_checks = self.dispatcher.resolve(|resolver| {
            resolver.definition.plan().uses_checks() && !resolver.facts(repo).checks.is_empty()
        });
        if !has_checks {
            return Ok(());
        }
        let verdict = self.dispatcher.check_merge(repo, &merge, self.launcher);
        let has_passed = match Box::pin(verdict).await? {
            MergeVerdict::Passes => true,
            MergeVerdict::FailsAnyway => false,
            MergeVerdict::Broken(failure) => {
                let reason = format!("after merging {}, {}", merge.name, failure.reason);
                merge.failure = Some(Failure { reason, ..failure });
                return merging.begin(merge);
            }
        };
        let check = MergeCheck {
            name: merge.name,
            ours: merge.ours,
            theirs: merge.theirs,
            has_passed,
        };
        let repo = repo.clone();
        recorder.record(Event::MergeChecked { repo, check })
    }
}
