//! GitHub, through `gh`.

use super::api::{Api, encoded, items, some_text, text};
use super::check::FailedCheck;
use super::comment::{ForgeComment, WriteAccess, settle_approved};
use super::issue::Issue;
use super::pull_request::{BranchRepo, OpenPullRequest, Proposal};
use super::response::{Refusal, if_permitted};
use super::review::Review;
use crate::model::PullRequestState;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::path::Path;

/// Only GraphQL says whether a thread is resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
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
    pub async fn connect(api: Api, project: &str, own: &str) -> Result<Self> {
        let (project, own) = present_names(&api, project, own).await?;
        Ok(Self { api, project, own })
    }

    /// Unlike the path `user`, this also works with an app's token.
    pub async fn login(&self) -> Result<Option<String>> {
        let query = json!({ "query": "query { viewer { login } }" });
        let answer = self.api.send("POST", "graphql", &query).await?;
        Ok(some_text(&answer["data"]["viewer"]["login"]))
    }

    /// GitHub only tells those who can push themselves.
    pub async fn write_access(&self, project: &str, login: &str) -> Result<Option<WriteAccess>> {
        let path = format!(
            "repos/{project}/collaborators/{}/permission",
            encoded(login)
        );
        let answer = if_permitted(self.api.get(&path).await)?;
        Ok(answer.map(|it| {
            WriteAccess::known(it["permission"] == "admin" || it["permission"] == "write")
        }))
    }

    pub async fn issue(&self, project: &str, number: u64) -> Result<Issue> {
        read_issue(&self.api, project, number).await
    }

    pub async fn pull_request(&self, number: u64) -> Result<Review> {
        read_pull_request(&self.api, &self.project, &self.own, number).await
    }

    pub async fn comments(&self, number: u64) -> Result<Vec<ForgeComment>> {
        let path = format!("repos/{}/pulls/{number}", self.project);
        let reviews = self.api.list(&format!("{path}/reviews")).await?;
        let mut comments = overall_comments(&reviews);
        comments.extend(conversation(&self.api, &self.project, number).await?);

        let pending = reviews.iter().filter(|review| review["state"] == "PENDING");
        let pending: Vec<&Value> = pending.map(|review| &review["id"]).collect();
        let resolved = self.resolved_threads(number).await?;
        for said in self.api.list(&format!("{path}/comments")).await? {
            let review = &said["pull_request_review_id"];
            if pending.contains(&review) {
                continue;
            }
            let first = said["in_reply_to_id"].as_u64().or(said["id"].as_u64());
            let thread = first.unwrap_or_default().to_string();
            let original_line = said["original_line"].as_u64();
            comments.push(ForgeComment {
                is_settled: resolved.contains(&thread),
                thread: Some(thread),
                review: review.as_u64(),
                path: some_text(&said["path"]),
                line: said["line"].as_u64().or(original_line),
                is_outdated: said["line"].is_null() && original_line.is_some(),
                hunk: some_text(&said["diff_hunk"]),
                ..comment('t', &said)
            });
        }
        Ok(comments)
    }

    /// Gives the id of each resolved thread's first comment.
    async fn resolved_threads(&self, number: u64) -> Result<HashSet<String>> {
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let mut resolved = HashSet::new();
        let mut after = Value::Null;
        for _ in 0..MAX_PAGES_OF_THREADS {
            let variables =
                json!({ "owner": owner, "name": name, "number": number, "after": after });
            let query = json!({ "query": THREADS, "variables": variables });
            let page = self.api.send("POST", "graphql", &query).await?;
            let threads = &page["data"]["repository"]["pullRequest"]["reviewThreads"];
            ensure!(
                threads.is_object(),
                "GitHub gave no review threads: {}",
                page["errors"]
            );
            for thread in items(&threads["nodes"]).filter(|thread| thread["isResolved"] == true) {
                resolved.insert(text(&thread["comments"]["nodes"][0]["fullDatabaseId"]));
            }
            if threads["pageInfo"]["hasNextPage"] != true {
                return Ok(resolved);
            }
            after = threads["pageInfo"]["endCursor"].clone();
        }
        let limit = MAX_PAGES_OF_THREADS * 100;
        bail!("pull request {number} has more than {limit} review threads")
    }

    pub async fn checks(&self, review: &mut Review) -> Result<Vec<FailedCheck>> {
        let path = format!("repos/{}/commits/{}", self.project, encoded(&review.head));
        let mut list = async |what: &str, end: &str, pointer: &str| {
            let listed = if_permitted(self.api.list_at(&format!("{path}/{end}"), pointer).await)?;
            if listed.is_none() {
                let notice =
                    format!("Your token cannot read {what}, so the task has none of them.");
                review.notices.push(notice);
            }
            anyhow::Ok(listed.unwrap_or_default())
        };
        let mut checks = Vec::new();
        for run in list("check runs", "check-runs", "/check_runs").await? {
            checks.extend(self.failed_run(&run).await?);
        }
        let statuses = list("commit statuses", "status", "/statuses").await?;
        checks.extend(statuses.iter().filter_map(|it| failed_status(it, "state")));
        Ok(checks)
    }

    async fn failed_run(&self, run: &Value) -> Result<Option<FailedCheck>> {
        let mut obstacle = match run["conclusion"].as_str() {
            Some("failure" | "timed_out") => None,
            Some("cancelled") => Some("was cancelled"),
            Some("action_required") => Some("needs an action"),
            Some("stale" | "startup_failure") => Some("did not run"),
            _ => return Ok(None),
        };
        let (repo, id) = (&self.project, run["id"].as_u64().unwrap_or_default());
        let mut annotations = Vec::new();
        if obstacle.is_none() && run["output"]["annotations_count"].as_u64() > Some(0) {
            let path = format!("repos/{repo}/check-runs/{id}/annotations");
            annotations = if_permitted(self.api.list(&path).await)?.unwrap_or_default();
        }
        // GitHub reports a refusal over billing as a failure, and only its words tell the two apart.
        let is_refusal = |it: &Value| text(&it["message"]).starts_with("The job was not started");
        if annotations.iter().any(is_refusal) {
            obstacle = Some("was not started because of the account's billing");
        }
        annotations.sort_by_key(|it| it["annotation_level"] != "failure");
        let worded = |it: &Value| {
            format!(
                "{}:{}: {}",
                text(&it["path"]),
                it["start_line"],
                text(&it["message"])
            )
        };
        Ok(Some(FailedCheck {
            name: text(&run["name"]),
            url: some_text(&run["html_url"]),
            summary: some_text(&run["output"]["summary"]),
            annotations: annotations.iter().map(worded).collect(),
            // A job of GitHub Actions has the id of its check run.
            log: (run["app"]["slug"] == "github-actions")
                .then(|| format!("repos/{repo}/actions/jobs/{id}/logs")),
            obstacle: obstacle.map(Into::into),
            excerpt: None,
        }))
    }

    pub async fn download_log(&self, log: &str, file: &Path) -> Result<()> {
        self.api.download(log, file).await
    }

    pub async fn comment(&self, number: u64, thread: Option<&str>, body: &str) -> Result<()> {
        let path = match thread {
            Some(first) => format!("pulls/{number}/comments/{}/replies", encoded(first)),
            None => format!("issues/{number}/comments"),
        };
        let path = format!("repos/{}/{path}", self.project);
        self.api
            .send("POST", &path, &json!({ "body": body }))
            .await
            .map(drop)
    }

    pub async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        let head = encoded(&self.head(branch));
        let path = format!("repos/{}/pulls?state=open&head={head}", self.project);
        let pulls = self.api.get(&path).await?;
        // GitHub ignores a filter that it cannot use, and then lists them all.
        let own = items(&pulls).find(|pull| pull["head"]["ref"] == branch);
        own.map(opened).transpose()
    }

    pub async fn open(
        &self,
        proposal: &Proposal,
        notices: &mut Vec<String>,
    ) -> Result<OpenPullRequest> {
        let mut body = json!({
            "head": self.head(&proposal.branch),
            "base": proposal.base,
            "title": proposal.title_after(""),
            "body": proposal.body,
            "draft": true,
        });
        let path = format!("repos/{}/pulls", self.project);
        let refuses_drafts = |error: &anyhow::Error| {
            Refusal::is_among(error, &[422]) && error.to_string().contains("Draft pull requests")
        };
        match self.api.send("POST", &path, &body).await {
            Err(error) if refuses_drafts(&error) => {
                body["draft"] = false.into();
                notices.push(
                    "The repo takes no drafts, so the pull request is an ordinary one.".into(),
                );
                opened(&self.api.send("POST", &path, &body).await?)
            }
            pull => opened(&pull?),
        }
    }

    pub async fn update(&self, number: u64, body: &str) -> Result<()> {
        let path = format!("repos/{}/pulls/{number}", self.project);
        self.api
            .send("PATCH", &path, &json!({ "body": body }))
            .await
            .map(drop)
    }

    fn head(&self, branch: &str) -> String {
        let (owner, _) = self.own.split_once('/').unwrap_or_default();
        format!("{owner}:{branch}")
    }
}

// Gitea's API follows GitHub's, so its backend uses the functions below too.

/// Gives the names that two repos have now. Only a read is led on from a former name.
pub async fn present_names(api: &Api, project: &str, own: &str) -> Result<(String, String)> {
    let present = async |name: &str| {
        let repo = api.get(&format!("repos/{name}")).await;
        let repo = repo.with_context(|| format!("cannot find {name} on {}", api.host))?;
        some_text(&repo["full_name"]).context("the forge gave a repo with no name")
    };
    let name = present(project).await?;
    let own = if own == project {
        name.clone()
    } else {
        present(own).await?
    };
    Ok((name, own))
}

pub async fn read_issue(api: &Api, project: &str, number: u64) -> Result<Issue> {
    let issue = api.get(&format!("repos/{project}/issues/{number}")).await?;
    ensure!(
        issue["pull_request"].is_null(),
        "{number} is a pull request; give it with --from-pr"
    );
    Ok(Issue {
        name: String::new(),
        title: text(&issue["title"]),
        url: some_text(&issue["html_url"]),
        author: some_text(&issue["user"]["login"]),
        body: text(&issue["body"]),
        comments: conversation(api, project, number).await?,
    })
}

pub async fn read_pull_request(api: &Api, project: &str, own: &str, number: u64) -> Result<Review> {
    let pull = api.get(&format!("repos/{project}/pulls/{number}")).await?;
    Ok(Review {
        number,
        title: text(&pull["title"]),
        url: text(&pull["html_url"]),
        state: PullRequestState::of(pull["state"] == "open", pull["merged"] == true),
        branch: text(&pull["head"]["ref"]),
        base: text(&pull["base"]["ref"]),
        home: match text(&pull["head"]["repo"]["full_name"]) {
            head if pull["base"]["repo"]["full_name"] == head => BranchRepo::Target,
            head if head.eq_ignore_ascii_case(own) => BranchRepo::Own,
            _ => BranchRepo::Fork(format!("refs/pull/{number}/head")),
        },
        author: some_text(&pull["user"]["login"]),
        description: text(&pull["body"]),
        head: text(&pull["head"]["sha"]),
        ..Review::default()
    })
}

pub async fn conversation(api: &Api, project: &str, number: u64) -> Result<Vec<ForgeComment>> {
    let said = api
        .list(&format!("repos/{project}/issues/{number}/comments"))
        .await?;
    Ok(said.iter().map(|said| comment('c', said)).collect())
}

/// Gives what the reviewers have said of the whole.
pub fn overall_comments(reviews: &[Value]) -> Vec<ForgeComment> {
    let overall = |review: &Value| ForgeComment {
        review: review["id"].as_u64(),
        is_approval: review["state"] == "APPROVED",
        is_settled: review["state"] == "DISMISSED" || review["dismissed"] == true,
        ..comment('r', review)
    };
    let approvals = reviews
        .iter()
        .filter(|review| review["state"] == "APPROVED");
    let approvals: Vec<_> = approvals
        .map(overall)
        .map(|it| (it.author, it.review))
        .collect();
    let sent = reviews.iter().filter(|review| review["state"] != "PENDING");
    let mut comments: Vec<_> = sent.map(overall).filter(|it| !it.body.is_empty()).collect();
    settle_approved(&mut comments, &approvals);
    comments
}

/// Each `kind` of comment has ids of its own.
pub fn comment(kind: char, said: &Value) -> ForgeComment {
    /// The id of the user that Gitea Actions writes as.
    const GITEA_ACTIONS: i64 = -2;
    let created = said["created_at"]
        .as_str()
        .or(said["submitted_at"].as_str());
    let association = said["author_association"].as_str();
    ForgeComment {
        id: format!("{kind}{}", said["id"].as_u64().unwrap_or_default()),
        author: some_text(&said["user"]["login"]),
        body: text(&said["body"]),
        created: created.and_then(|time| time.parse().ok()),
        updated: text(&said["updated_at"]).parse().ok(),
        is_by_bot: said["user"]["type"] == "Bot" || said["user"]["id"] == GITEA_ACTIONS,
        access: match association {
            Some("OWNER") => WriteAccess::Certain,
            Some("MEMBER" | "COLLABORATOR") => WriteAccess::Probable,
            _ => WriteAccess::Absent,
        },
        ..ForgeComment::default()
    }
}

/// `key` is where the forge has the status's result.
pub fn failed_status(status: &Value, key: &str) -> Option<FailedCheck> {
    (status[key] == "failure" || status[key] == "error").then(|| FailedCheck {
        name: text(&status["context"]),
        url: some_text(&status["target_url"]),
        summary: some_text(&status["description"]),
        ..FailedCheck::default()
    })
}

pub fn opened(pull: &Value) -> Result<OpenPullRequest> {
    let number = pull["number"].as_u64();
    Ok(OpenPullRequest {
        number: number.context("the forge gave a pull request with no number")?,
        url: text(&pull["html_url"]),
        body: Some(text(&pull["body"])),
    })
}
