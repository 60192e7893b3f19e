//! Gitea and Forgejo, through `curl` and the token in `~/.netrc`.

use super::api::{Api, encoded, some_text, text};
use super::check::FailedCheck;
use super::comment::{ForgeComment, WriteAccess};
use super::github::{
    comment, conversation, failed_status, opened, overall_comments, present_names, read_issue,
    read_pull_request,
};
use super::issue::Issue;
use super::pull_request::{OpenPullRequest, Proposal};
use super::response::if_permitted;
use super::review::Review;
use anyhow::Result;
use serde_json::{Value, json};
use std::path::Path;

pub struct Gitea {
    pub api: Api,
    pub project: String,
    /// The project that gets the user's branches.
    own: String,
    /// `None` if the token has no scope to ask for it.
    login: Option<String>,
}

impl Gitea {
    pub async fn connect(
        api: Api,
        project: &str,
        own: &str,
        login: Option<String>,
    ) -> Result<Self> {
        let (project, own) = present_names(&api, project, own).await?;
        Ok(Self {
            api,
            project,
            own,
            login,
        })
    }

    pub async fn login(&self) -> Result<Option<String>> {
        Ok(self.login.clone())
    }

    /// Gitea only tells a repo's admins. Others can see who may be assigned, but that includes the
    /// members of teams that only read.
    pub async fn write_access(&self, project: &str, login: &str) -> Result<Option<WriteAccess>> {
        let path = format!(
            "repos/{project}/collaborators/{}/permission",
            encoded(login)
        );
        if let Some(answer) = if_permitted(self.api.get(&path).await)? {
            let permission = answer["permission"].as_str();
            let can_write = matches!(permission, Some("write" | "admin" | "owner"));
            return Ok(Some(WriteAccess::known(can_write)));
        }
        let users = if_permitted(self.api.list(&format!("repos/{project}/assignees")).await)?;
        Ok(users.map(
            |users| match users.iter().any(|user| user["login"] == login) {
                true => WriteAccess::Probable,
                false => WriteAccess::Absent,
            },
        ))
    }

    pub async fn issue(&self, project: &str, number: u64) -> Result<Issue> {
        read_issue(&self.api, project, number).await
    }

    pub async fn pull_request(&self, number: u64) -> Result<Review> {
        read_pull_request(&self.api, &self.project, &self.own, number).await
    }

    /// A thread is all that is said on one line, which is negative on the old side of the diff.
    pub async fn comments(&self, number: u64) -> Result<Vec<ForgeComment>> {
        let path = self.reviews(number);
        let reviews = self.api.list(&path).await?;
        let mut comments = overall_comments(&reviews);
        comments.extend(conversation(&self.api, &self.project, number).await?);
        for review in &reviews {
            if review["state"] == "PENDING" || review["comments_count"] == 0 {
                continue;
            }
            let id = review["id"].as_u64().unwrap_or_default();
            let all = self.api.list(&format!("{path}/{id}/comments")).await?;
            for said in &all {
                // Only the first comment of a resolved thread names who has resolved it.
                let resolves =
                    |it: &Value| !it["resolver"].is_null() && thread_of(it) == thread_of(said);
                comments.push(ForgeComment {
                    thread: Some(thread_of(said)),
                    review: Some(id),
                    path: some_text(&said["path"]),
                    line: Some(line_of(said).unsigned_abs()),
                    hunk: some_text(&said["diff_hunk"]),
                    is_outdated: review["stale"] == true,
                    is_settled: all.iter().any(resolves),
                    ..comment('t', said)
                });
            }
        }
        Ok(comments)
    }

    pub async fn checks(&self, review: &mut Review) -> Result<Vec<FailedCheck>> {
        let commit = encoded(&review.head);
        let path = format!("repos/{}/commits/{commit}/status", self.project);
        let statuses = self.api.list_at(&path, "/statuses").await?;
        let mut checks: Vec<_> = statuses
            .iter()
            .filter_map(|it| failed_status(it, "status"))
            .collect();
        let is_job = |url: &&String| url.contains("/actions/runs/");
        let mut jobs = Vec::new();
        if checks
            .iter()
            .flat_map(|check| &check.url)
            .any(|url| is_job(&url))
        {
            jobs = if_permitted(self.jobs(&commit).await)?.unwrap_or_default();
        }
        for check in &mut checks {
            if check.summary.as_deref() == Some("Has been cancelled") {
                check.obstacle = Some("was cancelled".into());
            }
            let url = check.url.as_ref().filter(is_job);
            let job = url.and_then(|url| {
                jobs.iter()
                    .find(|job| text(&job["html_url"]).ends_with(url))
            });
            let id = job.and_then(|job| job["id"].as_u64());
            check.log = id.map(|id| format!("repos/{}/actions/jobs/{id}/logs", self.project));
        }
        Ok(checks)
    }

    /// Lists the jobs of Gitea Actions for a commit, which Gitea has offered since 1.25.
    async fn jobs(&self, commit: &str) -> Result<Vec<Value>> {
        let path = format!("repos/{}/actions/runs", self.project);
        let runs = format!("{path}?head_sha={commit}");
        let mut jobs = Vec::new();
        for run in self.api.list_at(&runs, "/workflow_runs").await? {
            let id = run["id"].as_u64().unwrap_or_default();
            jobs.extend(
                self.api
                    .list_at(&format!("{path}/{id}/jobs"), "/jobs")
                    .await?,
            );
        }
        Ok(jobs)
    }

    pub async fn download_log(&self, log: &str, file: &Path) -> Result<()> {
        self.api.download(log, file).await
    }

    /// The API has no reply, so this sends a review with one comment on the thread's line.
    pub async fn comment(&self, number: u64, thread: Option<&str>, body: &str) -> Result<()> {
        if let Some((line, path)) = thread.and_then(|thread| thread.split_once(':'))
            && !self.is_reviewing(number).await?
        {
            let line: i64 = line.parse()?;
            let side = if line < 0 {
                "old_position"
            } else {
                "new_position"
            };
            let said = json!({ "path": path, "body": body, side: line.unsigned_abs() });
            let review = json!({ "event": "COMMENT", "comments": [said] });
            return self
                .api
                .send("POST", &self.reviews(number), &review)
                .await
                .map(drop);
        }
        let path = format!("repos/{}/issues/{number}/comments", self.project);
        self.api
            .send("POST", &path, &json!({ "body": body }))
            .await
            .map(drop)
    }

    /// Whether the user has begun a review, which Gitea would send along with flow's.
    async fn is_reviewing(&self, number: u64) -> Result<bool> {
        let is_own = |review: &Value| {
            self.login
                .as_ref()
                .is_none_or(|it| review["user"]["login"] == **it)
        };
        let reviews = self.api.list(&self.reviews(number)).await?;
        Ok(reviews
            .iter()
            .any(|it| it["state"] == "PENDING" && is_own(it)))
    }

    pub async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        let pulls = self
            .api
            .list(&format!("repos/{}/pulls?state=open", self.project))
            .await?;
        let mut heads = pulls.iter().map(|pull| (pull, &pull["head"]));
        let own =
            heads.find(|(_, head)| head["ref"] == branch && head["repo"]["full_name"] == *self.own);
        own.map(|(pull, _)| opened(pull)).transpose()
    }

    pub async fn open(&self, proposal: &Proposal, _: &mut Vec<String>) -> Result<OpenPullRequest> {
        let head = match self.own.split_once('/') {
            Some((owner, _)) if self.own != self.project => format!("{owner}:{}", proposal.branch),
            _ => proposal.branch.clone(),
        };
        let body = json!({
            "head": head,
            "base": proposal.base,
            "title": proposal.title_after("WIP: "),
            "body": proposal.body,
        });
        let path = format!("repos/{}/pulls", self.project);
        opened(&self.api.send("POST", &path, &body).await?)
    }

    pub async fn update(&self, number: u64, body: &str) -> Result<()> {
        let path = format!("repos/{}/pulls/{number}", self.project);
        self.api
            .send("PATCH", &path, &json!({ "body": body }))
            .await
            .map(drop)
    }

    fn reviews(&self, number: u64) -> String {
        format!("repos/{}/pulls/{number}/reviews", self.project)
    }
}

fn line_of(said: &Value) -> i64 {
    match said["position"].as_i64() {
        Some(line) if line > 0 => line,
        _ => said["original_position"]
            .as_i64()
            .unwrap_or_default()
            .saturating_neg(),
    }
}

fn thread_of(said: &Value) -> String {
    format!("{}:{}", line_of(said), text(&said["path"]))
}
