//! Does what is the same for all forges.

use super::address::Address;
use super::backend::{Backend, ForgeSettings};
use super::check::{Excerpt, FailedCheck};
use super::commands::tracked_issue;
use super::comment::{ForgeComment, WriteAccess};
use super::issue::Issue;
use super::markdown::prose;
use super::pull_request::OpenPullRequest;
use super::remotes::Remotes;
use super::reply::Reply;
use super::response::Refusal;
use super::{Proposal, Reference, Review, description, quote};
use crate::disk::Temporary;
use crate::model::{Assignment, PullRequest, PullRequestState};
use crate::process::Launcher;
use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// The checks of a matrix mostly fail alike, so only the first few logs are fetched.
const MAX_LOGS: usize = 10;
const CLOSES: &str =
    r"\b(?i:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(#\d+|[A-Z][A-Z0-9_]*-\d+)\b";

pub struct Forge {
    pub(super) backend: Backend,
    pub(super) address: Address,
    pub(super) settings: ForgeSettings,
    pub(super) root: PathBuf,
    pub(super) launcher: Launcher,
}

/// Calls a method that every backend has.
macro_rules! ask {
    ($forge:expr, $method:ident($($argument:expr),*)) => {
        match &$forge.backend {
            Backend::GitHub(backend) => backend.$method($($argument),*).await,
            Backend::GitLab(backend) => backend.$method($($argument),*).await,
            Backend::Gitea(backend) => backend.$method($($argument),*).await,
            Backend::Scripted(backend) => backend.$method($($argument),*).await,
        }
    };
}

impl Forge {
    /// Fails if the forge's program is missing, or is not logged in.
    pub async fn of(
        root: &Path,
        remotes: &Remotes,
        settings: ForgeSettings,
        launcher: &Launcher,
    ) -> Result<Self> {
        // The future is large, and every caller's would hold it.
        let (backend, address) =
            Box::pin(Backend::connect(root, remotes, &settings, launcher)).await?;
        Ok(Self {
            backend,
            address,
            settings,
            root: root.into(),
            launcher: launcher.clone(),
        })
    }

    pub async fn issue(&self, reference: &Reference) -> Result<Issue> {
        let Some(number) = reference.number else {
            return tracked_issue(
                &self.root,
                &self.settings.commands,
                reference,
                &self.launcher,
            )
            .await;
        };
        let other = self.other_project(reference)?;
        let project = other.unwrap_or(self.backend.project());
        let issue = ask!(self, issue(project, number));
        let mut issue = issue.with_context(|| format!("cannot read issue {number}"))?;
        issue.name = format!("{}#{number}", other.unwrap_or_default());
        self.mark_access(project, &mut issue.comments).await?;
        Ok(issue)
    }

    /// Reads a pull request, without what is asked of it.
    pub async fn pull_request(&self, reference: &Reference) -> Result<Review> {
        let number = reference
            .number
            .context("--from-pr takes a number or a URL")?;
        if let Some(other) = self.other_project(reference)? {
            bail!("pull request {number} belongs to {other}; start flow in a checkout of that");
        }
        let review = ask!(self, pull_request(number));
        review.with_context(|| format!("cannot read pull request {number}"))
    }

    /// Adds the issue, the new comments and the failed checks. Earlier runs have `handled` the
    /// comments with these ids. With an `assignment`, only certain write access is heard.
    pub async fn read_requests(
        &self,
        review: &mut Review,
        handled: &HashSet<String>,
        assignment: Option<&Assignment>,
    ) -> Result<()> {
        let has_tracker = self.settings.commands.issue.is_some();
        if let Some(reference) = closed_issue(&review.description, has_tracker)? {
            let issue = self.issue(&reference).await.and_then(|mut issue| {
                if let Some(assignment) = assignment {
                    issue.keep_as_labelled(assignment)?;
                }
                Ok(issue)
            });
            match issue {
                Ok(issue) => review.issue = Some(issue),
                Err(error) => review
                    .notices
                    .push(format!("The task lacks the issue: {error:#}")),
            }
        }
        let mut comments = self.comments(review.number).await?;
        if let Some(Assignment { heeded, .. }) = assignment {
            comments.retain(|it| it.access == WriteAccess::Certain && !heeded.contains(&it.id));
        }
        review.take_comments(&comments, handled);
        let checks = self.checks(review).await?;
        review.take_checks(checks);
        self.download_logs(review).await
    }

    pub(super) async fn checks(&self, review: &mut Review) -> Result<Vec<FailedCheck>> {
        ask!(self, checks(review)).context("cannot read the checks")
    }

    /// A log may have expired, or be closed to the token, and the task then goes without it.
    async fn download_logs(&self, review: &mut Review) -> Result<()> {
        let items = review
            .failed_checks
            .iter_mut()
            .zip(review.threads.len() + 1..);
        for (check, item) in items
            .filter(|(check, _)| check.log.is_some())
            .take(MAX_LOGS)
        {
            let folder = match review.logs.take() {
                Some(folder) => folder,
                None => Temporary::new("logs")?,
            };
            let file = review
                .logs
                .insert(folder)
                .path()
                .join(format!("item-{item}.log"));
            match ask!(
                self,
                download_log(check.log.as_deref().unwrap_or_default(), &file)
            ) {
                Ok(()) => check.excerpt = Some(Excerpt::of(&file)?),
                Err(error) => {
                    crate::disk::remove_all(&file)?;
                    let name = quote::line(&check.name);
                    review
                        .notices
                        .push(format!("The task lacks the log of {name}: {error:#}"));
                }
            }
        }
        Ok(())
    }

    /// Gives all that has been said on a pull request, the oldest first.
    pub(super) async fn comments(&self, number: u64) -> Result<Vec<ForgeComment>> {
        let comments = ask!(self, comments(number));
        let mut comments = comments
            .with_context(|| format!("cannot read the comments of pull request {number}"))?;
        comments.sort_by_key(|comment| comment.created);
        self.mark_access(self.backend.project(), &mut comments)
            .await?;
        Ok(comments)
    }

    pub(super) async fn mark_access(
        &self,
        project: &str,
        comments: &mut [ForgeComment],
    ) -> Result<()> {
        if comments.is_empty() {
            return Ok(());
        }
        let mut known = HashMap::new();
        known.extend(ask!(self, login())?.map(|own| (own, Some(WriteAccess::Certain))));
        for comment in comments {
            let Some(login) = &comment.author else {
                continue;
            };
            if !known.contains_key(login) {
                // A bot may repeat anybody's words, so it never counts as flow under another login.
                let access = match comment.is_by_bot {
                    true => Some(WriteAccess::Absent),
                    false => ask!(self, write_access(project, login))?,
                };
                known.insert(login.clone(), access);
            }
            comment.access = known[login].unwrap_or(comment.access);
        }
        Ok(())
    }

    /// Gives the reference's project, if it is not this one. A URL of another host is refused, so
    /// that the user's login goes nowhere else.
    fn other_project<'a>(&self, reference: &'a Reference) -> Result<Option<&'a str>> {
        let Some(given) = &reference.address else {
            return Ok(None);
        };
        ensure!(
            given.host == self.address.host,
            "this repo's remote is not on {}; give the number alone, or use --task-file",
            given.host
        );
        let is_own =
            given.is_project(&self.address.project) || given.is_project(self.backend.project());
        Ok((!is_own).then_some(&given.project))
    }

    /// Fails if pull requests cannot be reached, as with a command that has no login.
    pub async fn check_pull_requests(&self, branch: &str) -> Result<()> {
        self.find(branch).await.map(drop)
    }

    async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        ask!(self, find(branch)).context("cannot look for an open pull request")
    }

    /// Says what has become of the pull request that `branch` has had.
    pub async fn state(&self, number: u64, branch: &str) -> Result<PullRequestState> {
        match ask!(self, pull_request(number)) {
            Ok(review) => Ok(review.state),
            // The user's commands need not include `review`.
            Err(_) if matches!(self.backend, Backend::Scripted(_)) => Ok(PullRequestState::of(
                self.find(branch).await?.is_some(),
                false,
            )),
            Err(error) => Err(error.context(format!("cannot read pull request {number}"))),
        }
    }

    /// Opens a draft, or else writes the run's part into the open one. Doing it twice does no harm.
    /// It adds to `notices` what the user should know.
    pub async fn propose(
        &self,
        run: &str,
        proposal: &Proposal,
        notices: &mut Vec<String>,
    ) -> Result<PullRequest> {
        let has_commands = matches!(self.backend, Backend::GitLab(_));
        let opened = match self.find(&proposal.branch).await? {
            Some(opened) => {
                let old = opened.body.as_deref().unwrap_or_default();
                let caveat = proposal.caveat.as_deref();
                let new = description::with_caveat(old, run, caveat, has_commands);
                let new = description::with_part(&new, run, &proposal.body, has_commands);
                if new != old {
                    let updated = ask!(self, update(opened.number, &new));
                    updated.context("cannot update the pull request")?;
                }
                opened
            }
            None => {
                let proposal = Proposal {
                    title: quote::line(&proposal.title),
                    body: description::with_part("", run, &proposal.body, has_commands),
                    ..proposal.clone()
                };
                ask!(self, open(&proposal, notices)).context("cannot open the pull request")?
            }
        };
        Ok(PullRequest {
            number: opened.number,
            url: quote::line(&opened.url),
        })
    }

    /// Posts those of the replies that the forge does not have yet, so doing it twice does no harm.
    pub async fn reply(&self, number: u64, replies: &[Reply]) -> Result<()> {
        let is_scripted = matches!(self.backend, Backend::Scripted(_));
        let is_able = !is_scripted || self.settings.commands.comment.is_some();
        if !self.settings.replies || !is_able || replies.is_empty() {
            return Ok(());
        }
        let comments = self.comments(number).await?;
        for reply in replies.iter().filter(|it| !it.is_among(&comments)) {
            let (thread, body) = (reply.thread.as_deref(), reply.body());
            let mut posted = ask!(self, comment(number, thread, &body));
            // A thread may be deleted, or closed to replies while the user has a review pending.
            if thread.is_some()
                && posted
                    .as_ref()
                    .is_err_and(|it| Refusal::is_among(it, &[404, 422]))
            {
                posted = ask!(self, comment(number, None, &body));
            }
            posted.with_context(|| format!("cannot reply in pull request {number}"))?;
        }
        Ok(())
    }
}

/// Finds the issue that a description closes. A line that says nothing else is the surest sign, and
/// a key the weakest, since `Fix UTF-8` looks like one.
fn closed_issue(description: &str, has_tracker: bool) -> Result<Option<Reference>> {
    let (closes, text) = (Regex::new(CLOSES)?, prose(description));
    let mut candidates = Vec::new();
    for line in text.lines() {
        let line = line.trim().trim_end_matches('.');
        for found in closes.captures_iter(line) {
            let reference = found[1].parse::<Reference>().ok();
            let reference = reference.filter(|it| it.number.is_some() || has_tracker);
            candidates.extend(reference.map(|it| (found[0].len() < line.len(), it)));
        }
    }
    let ranked = candidates.into_iter();
    let best = ranked.min_by_key(|(is_among_words, it)| (*is_among_words, it.number.is_none()));
    Ok(best.map(|(_, reference)| reference))
}
