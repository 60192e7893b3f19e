//! Reaches any other forge, through the user's commands under `[forge]`.

use super::address::Address;
use super::call;
use super::check::FailedCheck;
use super::comment::{ForgeComment, WriteAccess};
use super::issue::Issue;
use super::pull_request::{BranchRepo, OpenPullRequest, Proposal};
use super::reference::Reference;
use super::remotes::{self, Remotes};
use super::review::Review;
use crate::folder::digest;
use crate::git::Git;
use crate::model::{Problem, PullRequestState};
use crate::process::{Job, Launcher};
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct ForgeCommands {
    pub issue: Option<String>,
    pub pull_request: Option<String>,
    pub review: Option<String>,
    pub comment: Option<String>,
    pub log: Option<String>,
}

impl ForgeCommands {
    /// Whether they stand for a whole forge. `issue` alone stands for a tracker beside the forge.
    pub fn are_a_forge(&self) -> bool {
        self.pull_request.is_some() || self.review.is_some()
    }

    /// Whether the issue is in a tracker that is not the forge's.
    pub fn tracks(&self, reference: &Reference) -> bool {
        let stands_alone = self.issue.is_some() && !self.are_a_forge();
        reference.number.is_none() || (stands_alone && reference.address.is_none())
    }
}

pub struct Scripted {
    pub commands: ForgeCommands,
    pub address: Address,
    dir: PathBuf,
    launcher: Launcher,
    /// What `review` has last printed besides the pull request, so that one reading runs it once.
    comments: RefCell<Option<Vec<ForgeComment>>>,
    checks: RefCell<Vec<FailedCheck>>,
}

#[derive(Deserialize)]
pub struct PrintedIssue {
    title: String,
    url: Option<String>,
    author: Option<String>,
    body: Option<String>,
    #[serde(default)]
    comments: Vec<PrintedComment>,
}

/// What `review` prints. `fork` has no default, since a stranger's code must not pass unnoticed.
#[derive(Deserialize)]
struct PrintedReview {
    title: String,
    url: String,
    open: bool,
    merged: Option<bool>,
    branch: String,
    base: String,
    fork: bool,
    #[serde(rename = "ref")]
    head: Option<String>,
    author: Option<String>,
    body: Option<String>,
    #[serde(default)]
    comments: Vec<PrintedComment>,
    #[serde(default)]
    failed_checks: Vec<FailedCheck>,
}

#[derive(Deserialize)]
struct PrintedComment {
    id: Option<Value>,
    author: Option<String>,
    body: String,
    thread: Option<String>,
    path: Option<String>,
    line: Option<u64>,
    hunk: Option<String>,
    outsider: Option<bool>,
}

impl From<PrintedComment> for ForgeComment {
    fn from(printed: PrintedComment) -> Self {
        let content = || json!([printed.author, printed.thread, printed.path, printed.body]);
        let id = printed.id.clone().unwrap_or_else(content);
        Self {
            id: digest(id.to_string().as_bytes()).chars().take(12).collect(),
            author: printed.author,
            body: printed.body,
            thread: printed.thread,
            path: printed.path,
            line: printed.line,
            hunk: printed.hunk,
            access: printed
                .outsider
                .map_or(WriteAccess::Assumed, |it| WriteAccess::known(!it)),
            ..Self::default()
        }
    }
}

impl From<PrintedIssue> for Issue {
    fn from(printed: PrintedIssue) -> Self {
        Self {
            name: String::new(),
            title: printed.title,
            url: printed.url,
            author: printed.author,
            body: printed.body.unwrap_or_default(),
            comments: printed.comments.into_iter().map(Into::into).collect(),
        }
    }
}

const ISSUE: &str = "`issue` under [forge]";
const PULL_REQUEST: &str = "`pull_request` under [forge]";
const REVIEW: &str = "`review` under [forge]";
const COMMENT: &str = "`comment` under [forge]";
const LOG: &str = "`log` under [forge]";

/// Reads an issue of another tracker, which needs neither a forge nor a remote. Its name has no `#`,
/// since that would stand for an issue of the forge.
pub async fn tracked_issue(
    root: &Path,
    commands: &ForgeCommands,
    reference: &Reference,
    launcher: &Launcher,
) -> Result<Issue> {
    let git = Git::at(root);
    let addresses = Remotes::of_checkout(&git).and_then(|it| remotes::addresses(&git, &it.target));
    let address = addresses.unwrap_or_default().pop().unwrap_or_default();
    let tracker = Scripted::new(commands.clone(), address, root, launcher);
    let name = reference.key();
    let issue = tracker.issue_by_key(&tracker.address.project, &name).await;
    let issue = issue.with_context(|| format!("cannot read issue {name}"))?;
    Ok(Issue { name, ..issue })
}

impl Scripted {
    pub fn new(commands: ForgeCommands, address: Address, dir: &Path, launcher: &Launcher) -> Self {
        Self {
            commands,
            address,
            dir: dir.into(),
            launcher: launcher.clone(),
            comments: RefCell::default(),
            checks: RefCell::default(),
        }
    }

    pub async fn login(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// The commands say that with each comment.
    pub async fn write_access(&self, _: &str, _: &str) -> Result<Option<WriteAccess>> {
        Ok(None)
    }

    pub async fn issue(&self, project: &str, number: u64) -> Result<Issue> {
        self.issue_by_key(project, &number.to_string()).await
    }

    async fn issue_by_key(&self, project: &str, key: &str) -> Result<Issue> {
        let values = [("FLOW_PROJECT", project), ("FLOW_NUMBER", key)];
        let output = self.run(ISSUE, &self.commands.issue, &values).await?;
        Ok(call::value::<PrintedIssue>(ISSUE, &output)?.into())
    }

    pub async fn pull_request(&self, number: u64) -> Result<Review> {
        let values = [("FLOW_NUMBER", &*number.to_string())];
        let output = self.run(REVIEW, &self.commands.review, &values).await?;
        let printed: PrintedReview = call::value(REVIEW, &output)?;
        let head = printed.head.unwrap_or(format!("refs/pull/{number}/head"));
        let comments = printed.comments.into_iter().map(Into::into);
        self.comments.replace(Some(comments.collect()));
        self.checks.replace(printed.failed_checks);
        Ok(Review {
            number,
            title: printed.title,
            url: printed.url,
            state: PullRequestState::of(printed.open, printed.merged == Some(true)),
            branch: printed.branch,
            base: printed.base,
            home: if printed.fork {
                BranchRepo::Fork(head)
            } else {
                BranchRepo::Target
            },
            author: printed.author,
            description: printed.body.unwrap_or_default(),
            ..Review::default()
        })
    }

    pub async fn comments(&self, number: u64) -> Result<Vec<ForgeComment>> {
        if self.comments.borrow().is_none() {
            self.pull_request(number).await?;
        }
        Ok(self.comments.take().unwrap_or_default())
    }

    pub async fn checks(&self, _: &mut Review) -> Result<Vec<FailedCheck>> {
        Ok(self.checks.take())
    }

    pub async fn download_log(&self, log: &str, file: &Path) -> Result<()> {
        let job = self.job(LOG, &self.commands.log, &[("FLOW_LOG", log)])?;
        call::download(&self.launcher, LOG, job, file).await
    }

    pub async fn comment(&self, number: u64, thread: Option<&str>, body: &str) -> Result<()> {
        let values = [
            ("FLOW_NUMBER", &*number.to_string()),
            ("FLOW_THREAD", thread.unwrap_or_default()),
            ("FLOW_BODY", body),
        ];
        self.run(COMMENT, &self.commands.comment, &values)
            .await
            .map(drop)
    }

    pub async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        let values = [("FLOW_ACTION", "find"), ("FLOW_BRANCH", branch)];
        let output = self.act(&values).await?;
        let found: Vec<Option<OpenPullRequest>> = call::values(PULL_REQUEST, &output)?;
        Ok(found.into_iter().flatten().next())
    }

    pub async fn open(&self, proposal: &Proposal, _: &mut Vec<String>) -> Result<OpenPullRequest> {
        let values = [
            ("FLOW_ACTION", "open"),
            ("FLOW_BRANCH", &proposal.branch),
            ("FLOW_BASE", &proposal.base),
            ("FLOW_TITLE", &proposal.title_after("")),
            ("FLOW_BODY", &proposal.body),
        ];
        call::value(PULL_REQUEST, &self.act(&values).await?)
    }

    pub async fn update(&self, number: u64, body: &str) -> Result<()> {
        let values = [
            ("FLOW_ACTION", "update"),
            ("FLOW_NUMBER", &number.to_string()),
            ("FLOW_BODY", body),
        ];
        self.act(&values).await?;
        Ok(())
    }

    async fn act(&self, values: &[(&str, &str)]) -> Result<Vec<u8>> {
        self.run(PULL_REQUEST, &self.commands.pull_request, values)
            .await
    }

    async fn run(
        &self,
        what: &str,
        command: &Option<String>,
        values: &[(&str, &str)],
    ) -> Result<Vec<u8>> {
        call::output(&self.launcher, what, self.job(what, command, values)?, &[]).await
    }

    /// The command is no template, and its values are only in its environment.
    fn job(&self, what: &str, command: &Option<String>, values: &[(&str, &str)]) -> Result<Job> {
        let command = command.as_ref().ok_or_else(|| {
            Problem::new(format!("there is no command {what}")).help("add it to the configuration")
        })?;
        let place = [
            ("FLOW_FORGE", self.address.site.as_str()),
            ("FLOW_PROJECT", &self.address.project),
        ];
        let env = place.iter().chain(values);
        Ok(Job {
            program: "/bin/sh".into(),
            args: vec!["-ec".into(), "--".into(), command.clone(), "sh".into()],
            dir: self.dir.clone(),
            env: env
                .map(|&(name, value)| (name.into(), value.into()))
                .collect(),
        })
    }
}
