//! GitHub, through `gh`.

use super::api::{Api, encoded, text};
use super::issue::Issue;
use super::pull_request::{BranchRepo, FailedCheck, OpenPullRequest, Proposal, Review};
use super::quote::ForgeComment;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// Only GraphQL says whether a thread is resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved path line comments(first: 100) { nodes { body author { login } } } }
    }
  } }
}";
const MAX_PAGES_OF_THREADS: usize = 20;

pub struct GitHub {
    pub api: Api,
    pub project: String,
    /// The project that gets the user's branches.
    pub own: String,
}

impl GitHub {
    pub async fn issue(&self, project: &str, number: u64) -> Result<Issue> {
        let path = format!("repos/{project}/issues/{number}");
        let issue: Value = self.api.get(&path).await?;
        ensure!(
            issue["pull_request"].is_null(),
            "{number} is a pull request; give it with --from-pr"
        );
        let comments: Vec<Value> = self.api.list(&format!("{path}/comments")).await?;
        Ok(Issue {
            name: String::new(),
            title: text(&issue["title"]),
            url: Some(text(&issue["html_url"])),
            body: Some(text(&issue["body"])),
            comments: comments.iter().map(comment).collect(),
        })
    }

    pub async fn review(&self, number: u64) -> Result<Review> {
        let path = format!("repos/{}/pulls/{number}", self.project);
        let pull: Value = self.api.get(&path).await?;
        let home = match text(&pull["head"]["repo"]["full_name"]) {
            head if pull["base"]["repo"]["full_name"] == head => BranchRepo::Target,
            head if head.eq_ignore_ascii_case(&self.own) => BranchRepo::Own,
            _ => BranchRepo::Fork(format!("refs/pull/{number}/head")),
        };
        let mut comments = open_reviews(self.api.list(&format!("{path}/reviews")).await?);
        comments.extend(self.open_threads(number).await?);
        Ok(Review {
            number,
            title: text(&pull["title"]),
            url: text(&pull["html_url"]),
            is_open: pull["state"] == "open",
            branch: text(&pull["head"]["ref"]),
            base: text(&pull["base"]["ref"]),
            home,
            comments,
            failed_checks: self.failed_checks(&text(&pull["head"]["sha"])).await?,
        })
    }

    async fn open_threads(&self, number: u64) -> Result<Vec<ForgeComment>> {
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let mut comments = Vec::new();
        let mut after = Value::Null;
        for _ in 0..MAX_PAGES_OF_THREADS {
            let variables =
                json!({ "owner": owner, "name": name, "number": number, "after": after });
            let query = json!({ "query": THREADS, "variables": variables });
            let page: Value = self.api.send("POST", "graphql", &query).await?;
            let threads = &page["data"]["repository"]["pullRequest"]["reviewThreads"];
            ensure!(
                threads.is_object(),
                "GitHub gave no review threads: {}",
                page["errors"]
            );
            for thread in items(&threads["nodes"]).filter(|thread| thread["isResolved"] != true) {
                comments.extend(
                    items(&thread["comments"]["nodes"]).map(|said| ForgeComment {
                        author: said["author"]["login"].as_str().map(Into::into),
                        body: text(&said["body"]),
                        path: thread["path"].as_str().map(Into::into),
                        line: thread["line"].as_u64(),
                    }),
                );
            }
            if threads["pageInfo"]["hasNextPage"] != true {
                return Ok(comments);
            }
            after = threads["pageInfo"]["endCursor"].clone();
        }
        let limit = MAX_PAGES_OF_THREADS * 100;
        anyhow::bail!("pull request {number} has more than {limit} review threads")
    }

    async fn failed_checks(&self, commit: &str) -> Result<Vec<FailedCheck>> {
        let path = format!("repos/{}/commits/{}", self.project, encoded(commit));
        let runs: Vec<Value> = self.api.pages(&format!("{path}/check-runs")).await?;
        let runs = runs.iter().flat_map(|page| items(&page["check_runs"]));
        let runs = runs
            .filter(|run| run["conclusion"] == "failure" || run["conclusion"] == "timed_out")
            .map(|run| failed(&run["name"], &run["html_url"], &run["output"]["summary"]));

        let statuses: Vec<Value> = self.api.pages(&format!("{path}/status")).await?;
        let statuses = statuses.iter().flat_map(|page| items(&page["statuses"]));
        let statuses = statuses
            .filter(|status| status["state"] == "failure" || status["state"] == "error")
            .map(|status| {
                failed(
                    &status["context"],
                    &status["target_url"],
                    &status["description"],
                )
            });
        Ok(runs.chain(statuses).collect())
    }

    pub async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        let head = encoded(&self.head(branch));
        let path = format!("repos/{}/pulls?state=open&head={head}", self.project);
        let pulls: Vec<Value> = self.api.get(&path).await?;
        // GitHub ignores a filter that it cannot use, and then lists them all.
        let own = pulls.iter().find(|pull| pull["head"]["ref"] == branch);
        own.map(opened).transpose()
    }

    pub async fn open(&self, proposal: &Proposal) -> Result<OpenPullRequest> {
        let body = json!({
            "head": self.head(&proposal.branch),
            "base": proposal.base,
            "title": proposal.title,
            "body": proposal.body,
            "draft": true,
        });
        let path = format!("repos/{}/pulls", self.project);
        opened(&self.api.send("POST", &path, &body).await?)
    }

    pub async fn update(&self, number: u64, body: &str) -> Result<()> {
        let path = format!("repos/{}/pulls/{number}", self.project);
        let _: Value = self
            .api
            .send("PATCH", &path, &json!({ "body": body }))
            .await?;
        Ok(())
    }

    fn head(&self, branch: &str) -> String {
        let (owner, _) = self.own.split_once('/').unwrap_or_default();
        format!("{owner}:{branch}")
    }
}

/// Gives the reviewers' overall comments, unless one was dismissed or its author has approved
/// since.
fn open_reviews(reviews: Vec<Value>) -> Vec<ForgeComment> {
    let mut comments: Vec<ForgeComment> = Vec::new();
    for review in &reviews {
        let said = comment(review);
        match review["state"].as_str() {
            Some("APPROVED") => comments.retain(|earlier| earlier.author != said.author),
            Some("CHANGES_REQUESTED" | "COMMENTED") if !said.body.is_empty() => comments.push(said),
            _ => {}
        }
    }
    comments
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn comment(said: &Value) -> ForgeComment {
    ForgeComment {
        author: said["user"]["login"].as_str().map(Into::into),
        body: text(&said["body"]),
        ..ForgeComment::default()
    }
}

fn failed(name: &Value, url: &Value, summary: &Value) -> FailedCheck {
    FailedCheck {
        name: text(name),
        url: url.as_str().map(Into::into),
        summary: summary.as_str().map(Into::into),
    }
}

fn opened(pull: &Value) -> Result<OpenPullRequest> {
    let number = pull["number"].as_u64();
    Ok(OpenPullRequest {
        number: number.context("GitHub gave a pull request with no number")?,
        url: text(&pull["html_url"]),
        body: Some(text(&pull["body"])),
    })
}
