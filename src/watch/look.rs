//! Reads from the forge and the remote what has changed since the last look.

use super::memory::{Memory, Reading};
use super::settings::{AUTO, WatchSettings};
use super::sight::{BranchSight, IssueSight, PullSight, Sight};
use crate::config::Project;
use crate::forge::{GitRemote, Listed, Place, RemoteBranches, TrackedPull, Tracker};
use crate::git::Git;
use crate::model::PullRequestState;
use crate::run::{Frontend, detect_playbook};
use crate::workspace::Merger;
use anyhow::{Context, Error, Result};
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};

/// After so many faults, the trouble is taken to be the forge's and not a ticket's.
pub const MOST_FAULTS: usize = 3;

pub struct Look<'a> {
    pub project: &'a Project,
    pub settings: &'a WatchSettings,
    pub tracker: &'a Tracker<'a>,
    /// The remote that has the issues, the bases and the claims.
    pub target: GitRemote<'a>,
    /// The remote that has the pull requests' branches.
    pub own: GitRemote<'a>,
}

impl Look<'_> {
    /// Adds to `faults` why single issues and pull requests could not be read.
    pub async fn take(&self, memory: &mut Memory, faults: &mut Vec<Error>) -> Result<Sight> {
        let pulls = Vec::from_iter(memory.tickets.values().filter_map(|it| it.open_pull()));
        let listed = self.tracker.overview(&pulls).await?;
        memory.prune(&listed, Timestamp::now());
        let mut sight = Sight::default();
        let places = order(memory, &listed);
        let most_faults = faults.len() + MOST_FAULTS;
        let mut tips = None;
        for (position, place) in places.into_iter().enumerate() {
            let read = match place {
                Place::Issue(number) => {
                    let seen = self.issue(memory, number, listed.get(&place)).await;
                    seen.map(|it| _ = sight.issues.insert(number, it))
                        .with_context(|| format!("cannot read issue {number}"))
                }
                Place::Pull(number) => {
                    let seen = self
                        .pull(memory, number, listed.get(&place), &mut tips)
                        .await;
                    seen.map(|it| _ = sight.pulls.insert(number, it))
                        .with_context(|| format!("cannot read pull request {number}"))
                }
            };
            faults.extend(read.err());
            if faults.len() >= most_faults {
                memory.rotation += position + 1;
                break;
            }
        }
        Ok(sight)
    }

    /// An issue that has left the list is read too, since a list may skip one between its pages.
    async fn issue(
        &self,
        memory: &mut Memory,
        number: u64,
        listed: Option<&Listed>,
    ) -> Result<IssueSight> {
        let fingerprint = listed.map_or("", |it| &it.fingerprint);
        let listed = Listed {
            fingerprint: format!("{fingerprint} {:?}", self.settings.labels),
            updated: listed.and_then(|it| it.updated),
        };
        let before = memory.issues.get(&number);
        // No list shows when the forge confirms a label again, and work waits for that.
        let is_open = memory.tickets.get(&number).is_some_and(|it| it.is_open());
        let is_held_up = is_open && before.is_some_and(|it| it.1.issue.has_unconfirmed_label);
        if let Some((_, seen)) = before.filter(|it| !is_held_up && it.0.holds_for(Some(&listed))) {
            return Ok(seen.clone());
        }
        let reading = Reading::new(Some(&listed), before.map(|it| &it.0), Timestamp::now());
        let mut issue = self.tracker.issue(number).await?;
        // A text that was sound under this label still is, whatever has happened to the issue since.
        if let Some((_, IssueSight { issue: old, .. })) = before {
            issue.is_edited &= old.is_edited || old.label != issue.label || old.text != issue.text;
        }
        let playbook = match issue
            .label
            .as_ref()
            .and_then(|it| self.settings.labels.get(&it.name))
        {
            Some(name) if name == AUTO => {
                detect_playbook(self.project, &issue.title, &Frontend::default())
                    .ok()
                    .map(|(name, _)| name)
            }
            name => name.cloned(),
        };
        let seen = IssueSight { issue, playbook };
        memory.issues.insert(number, (reading, seen.clone()));
        Ok(seen)
    }

    /// `tips` holds the remotes' branches, which one look lists once for all known pull requests.
    async fn pull(
        &self,
        memory: &mut Memory,
        number: u64,
        listed: Option<&Listed>,
        tips: &mut Option<RemoteBranches>,
    ) -> Result<PullSight> {
        let before = memory.pulls.get(&number);
        let (reading, pull) = match before.filter(|it| it.0.holds_for(listed)) {
            Some((reading, seen)) => (reading.clone(), seen.pull.clone()),
            None => {
                let reading = Reading::new(listed, before.map(|it| &it.0), Timestamp::now());
                (reading, self.tracker.pull(number).await?)
            }
        };
        let before = before.map(|it| &it.1);
        let mut seen = PullSight {
            pull,
            ..PullSight::default()
        };
        if seen.pull.state == PullRequestState::Open {
            let names = [&seen.pull.branch, &seen.pull.base];
            if !tips
                .as_ref()
                .is_some_and(|it| names.iter().all(|&name| it.tips.contains_key(name)))
            {
                let known = memory.pulls.values().map(|it| &it.1.pull);
                *tips = Some(self.list(known.chain([&seen.pull]).collect()).await?);
            }
            let tip = |name: &String| {
                let found = tips.as_ref().and_then(|it| it.tips.get(name));
                found.with_context(|| format!("the remote has no branch {name}"))
            };
            let (head, base) = (tip(names[0])?, tip(names[1])?);
            seen.branch = match before.map(|it| &it.branch) {
                Some(same) if same.head == *head && same.base == *base => same.clone(),
                _ => self.compare(&seen.pull, head, base).await?,
            };
        }
        seen.follow(before);
        memory.pulls.insert(number, (reading, seen.clone()));
        Ok(seen)
    }

    async fn list(&self, pulls: Vec<&TrackedPull>) -> Result<RemoteBranches> {
        let mut heads = Vec::from_iter(pulls.iter().map(|it| it.branch.as_str()));
        let mut bases = Vec::from_iter(pulls.iter().map(|it| it.base.as_str()));
        if self.own.name == self.target.name {
            heads.append(&mut bases);
        }
        let mut listing = self.own.list(&heads).await?;
        if !bases.is_empty() {
            listing.tips.extend(self.target.list(&bases).await?.tips);
        }
        Ok(listing)
    }

    /// git itself finds a conflict, since Gitea calls no draft mergeable, and other forges say so late.
    async fn compare(&self, pull: &TrackedPull, head: &str, base: &str) -> Result<BranchSight> {
        let git = Git::at(&self.project.root);
        for (remote, name, commit) in [
            (&self.own, &pull.branch, head),
            (&self.target, &pull.base, base),
        ] {
            if git.bytes(&["cat-file", "-e", commit]).is_err() {
                remote.fetch_commits(&[name]).await?;
            }
        }
        let commits = git.text(&["rev-list", "--max-count=1000", &format!("{base}..{head}")])?;
        // A follow-up tells people of a merge that git cannot even try.
        let merged = Merger::of(&self.project.root).merge(head, base, &pull.base);
        Ok(BranchSight {
            head: head.into(),
            base: base.into(),
            commits: commits.lines().map(String::from).collect(),
            has_conflict: !merged.is_ok_and(|it| it.conflicts.is_empty()),
        })
    }
}

/// Begins where faults have last ended a look. A pull request follows its issue, since the decision
/// needs both.
fn order(memory: &Memory, listed: &BTreeMap<Place, Listed>) -> Vec<Place> {
    let listed = listed.keys().filter_map(|place| match place {
        Place::Issue(number) => Some(number),
        Place::Pull(_) => None,
    });
    let mut places = Vec::new();
    for number in BTreeSet::from_iter(listed.chain(memory.tickets.keys())) {
        let pull = memory.tickets.get(number).and_then(|it| it.open_pull());
        places.push(Place::Issue(*number));
        places.extend(pull.map(Place::Pull));
    }
    let first = memory.rotation % places.len().max(1);
    places.rotate_left(first);
    places
}
