//! Reaches any other forge, through the user's commands under `[forge]`.

use super::address::Address;
use super::call;
use super::issue::Issue;
use super::pull_request::{BranchRepo, FailedCheck, OpenPullRequest, Proposal, Review};
use super::quote::ForgeComment;
use crate::model::Problem;
use crate::process::{Job, Launcher};
use anyhow::Result;
use serde::Deserialize;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct ForgeCommands {
    pub issue: Option<String>,
    pub pull_request: Option<String>,
    pub review: Option<String>,
}

pub struct Scripted {
    pub commands: ForgeCommands,
    pub address: Address,
    pub dir: PathBuf,
    pub launcher: Launcher,
}

/// What `review` prints. `fork` has no default, since a stranger's code must not pass unnoticed.
#[derive(Deserialize)]
struct Printed {
    title: String,
    url: String,
    open: bool,
    branch: String,
    base: String,
    fork: bool,
    #[serde(rename = "ref")]
    head: Option<String>,
    #[serde(default)]
    comments: Vec<ForgeComment>,
    #[serde(default)]
    failed_checks: Vec<FailedCheck>,
}

const ISSUE: &str = "`issue` under [forge]";
const PULL_REQUEST: &str = "`pull_request` under [forge]";
const REVIEW: &str = "`review` under [forge]";

impl Scripted {
    pub async fn issue(&self, project: &str, number: u64) -> Result<Issue> {
        let values = [
            ("FLOW_PROJECT", project),
            ("FLOW_NUMBER", &number.to_string()),
        ];
        let output = self.run(ISSUE, &self.commands.issue, &values).await?;
        call::value(ISSUE, &output)
    }

    pub async fn review(&self, number: u64) -> Result<Review> {
        let values = [("FLOW_NUMBER", &*number.to_string())];
        let output = self.run(REVIEW, &self.commands.review, &values).await?;
        let printed: Printed = call::value(REVIEW, &output)?;
        let head = printed.head.unwrap_or(format!("refs/pull/{number}/head"));
        Ok(Review {
            number,
            title: printed.title,
            url: printed.url,
            is_open: printed.open,
            branch: printed.branch,
            base: printed.base,
            home: if printed.fork {
                BranchRepo::Fork(head)
            } else {
                BranchRepo::Target
            },
            comments: printed.comments,
            failed_checks: printed.failed_checks,
        })
    }

    pub async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        let values = [("FLOW_ACTION", "find"), ("FLOW_BRANCH", branch)];
        let output = self.pull_request(&values).await?;
        let found: Vec<Option<OpenPullRequest>> = call::values(PULL_REQUEST, &output)?;
        Ok(found.into_iter().flatten().next())
    }

    pub async fn open(&self, proposal: &Proposal) -> Result<OpenPullRequest> {
        let values = [
            ("FLOW_ACTION", "open"),
            ("FLOW_BRANCH", &proposal.branch),
            ("FLOW_BASE", &proposal.base),
            ("FLOW_TITLE", &proposal.title),
            ("FLOW_BODY", &proposal.body),
        ];
        call::value(PULL_REQUEST, &self.pull_request(&values).await?)
    }

    pub async fn update(&self, number: u64, body: &str) -> Result<()> {
        let values = [
            ("FLOW_ACTION", "update"),
            ("FLOW_NUMBER", &number.to_string()),
            ("FLOW_BODY", body),
        ];
        self.pull_request(&values).await?;
        Ok(())
    }

    async fn pull_request(&self, values: &[(&str, &str)]) -> Result<Vec<u8>> {
        self.run(PULL_REQUEST, &self.commands.pull_request, values)
            .await
    }

    /// The command is no template, and its values are only in its environment.
    async fn run(
        &self,
        what: &str,
        command: &Option<String>,
        values: &[(&str, &str)],
    ) -> Result<Vec<u8>> {
        let command = command.as_ref().ok_or_else(|| {
            Problem::new(format!("there is no command {what}")).help("add it to the configuration")
        })?;
        let place = [
            ("FLOW_FORGE", self.address.site.as_str()),
            ("FLOW_PROJECT", &self.address.project),
        ];
        let env = place.iter().chain(values);
        let job = Job {
            program: "/bin/sh".into(),
            args: vec!["-ec".into(), "--".into(), command.clone(), "sh".into()],
            dir: self.dir.clone(),
            env: env
                .map(|&(name, value)| (name.into(), value.into()))
                .collect(),
        };
        call::output(&self.launcher, what, job, &[]).await
    }
}
