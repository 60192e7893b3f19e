//! GitLab, through `glab`.

use super::api::{Api, encoded, items, some_text, text};
use super::check::FailedCheck;
use super::comment::{ForgeComment, WriteAccess};
use super::issue::Issue;
use super::pull_request::{BranchRepo, OpenPullRequest, Proposal};
use super::response::if_permitted;
use super::review::Review;
use crate::model::PullRequestState;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::Path;

/// The lowest access level that may push.
const DEVELOPER: u64 = 30;

pub struct GitLab {
    pub api: Api,
    pub project: String,
    /// The project's id, which outlasts a change of its name.
    id: u64,
    /// The id of the project that gets the user's branches.
    own: u64,
}

impl GitLab {
    pub async fn connect(api: Api, project: &str, own: &str) -> Result<Self> {
        let find = async |name: &str| {
            let found = api.get(&format!("projects/{}", encoded(name))).await;
            let found = found.with_context(|| format!("cannot find {name} on {}", api.host))?;
            let id = found["id"]
                .as_u64()
                .context("GitLab gave a project with no id")?;
            anyhow::Ok((id, text(&found["path_with_namespace"])))
        };
        let (id, name) = find(project).await?;
        let own = if own == project {
            id
        } else {
            find(own).await?.0
        };
        Ok(Self {
            api,
            project: name,
            id,
            own,
        })
    }

    pub async fn login(&self) -> Result<Option<String>> {
        let user = if_permitted(self.api.get("user").await)?;
        Ok(user.and_then(|user| some_text(&user["username"])))
    }

    pub async fn write_access(&self, project: &str, login: &str) -> Result<Option<WriteAccess>> {
        let level = self.access_level(project, login).await?;
        Ok(Some(WriteAccess::known(level >= DEVELOPER)))
    }

    /// It is 0 for someone who is no member, not even through a group.
    async fn access_level(&self, project: &str, login: &str) -> Result<u64> {
        let users = self
            .api
            .get(&format!("users?username={}", encoded(login)))
            .await?;
        let Some(user) = users[0]["id"].as_u64() else {
            return Ok(0);
        };
        let path = format!("projects/{}/members/all/{user}", encoded(project));
        let member = if_permitted(self.api.get(&path).await)?;
        Ok(member
            .and_then(|it| it["access_level"].as_u64())
            .unwrap_or(0))
    }

    pub async fn issue(&self, project: &str, number: u64) -> Result<Issue> {
        let path = format!("projects/{}/issues/{number}", encoded(project));
        let issue = self.api.get(&path).await?;
        let notes = self.api.list(&format!("{path}/notes?sort=asc")).await?;
        let comments = notes.iter().filter(is_public).map(comment).collect();
        Ok(Issue {
            name: String::new(),
            title: text(&issue["title"]),
            url: some_text(&issue["web_url"]),
            author: some_text(&issue["author"]["username"]),
            body: text(&issue["description"]),
            comments: self.with_bots_marked(project, comments).await?,
        })
    }

    pub async fn pull_request(&self, number: u64) -> Result<Review> {
        let request = self.api.get(&self.request(number)).await?;
        let pipeline = &request["head_pipeline"];
        let pipeline = pipeline["project_id"].as_u64().zip(pipeline["id"].as_u64());
        Ok(Review {
            number,
            title: text(&request["title"]),
            url: text(&request["web_url"]),
            state: PullRequestState::of(request["state"] == "opened", request["state"] == "merged"),
            branch: text(&request["source_branch"]),
            base: text(&request["target_branch"]),
            home: match request["source_project_id"].as_u64() {
                Some(source) if source == self.id => BranchRepo::Target,
                Some(source) if source == self.own => BranchRepo::Own,
                _ => BranchRepo::Fork(format!("refs/merge-requests/{number}/head")),
            },
            author: some_text(&request["author"]["username"]),
            description: text(&request["description"]),
            head: pipeline
                .map(|(project, id)| format!("projects/{project}/pipelines/{id}"))
                .unwrap_or_default(),
            ..Review::default()
        })
    }

    pub async fn comments(&self, number: u64) -> Result<Vec<ForgeComment>> {
        let path = self.request(number);
        let head = self.api.get(&path).await?["sha"].clone();
        let mut comments = Vec::new();
        for discussion in self.api.list(&format!("{path}/discussions")).await? {
            let thread =
                some_text(&discussion["id"]).filter(|_| discussion["individual_note"] != true);
            for note in items(&discussion["notes"]).filter(is_public) {
                // GitLab moves a position along with each push, for as long as its line is there.
                let at = &note["position"]["head_sha"];
                comments.push(ForgeComment {
                    thread: thread.clone(),
                    is_outdated: at.is_string() && *at != head,
                    ..comment(note)
                });
                if let Some(last) = comments
                    .last_mut()
                    .filter(|it| it.is_outdated && !it.is_settled)
                {
                    last.hunk = self.former_lines(&note["position"]).await?;
                }
            }
        }
        self.with_bots_marked(&self.project, comments).await
    }

    /// The user behind an access token has a telling name, but only a member has been installed.
    async fn with_bots_marked(
        &self,
        project: &str,
        mut comments: Vec<ForgeComment>,
    ) -> Result<Vec<ForgeComment>> {
        let mut bots = HashMap::new();
        for comment in &mut comments {
            let Some(login) = comment.author.clone().filter(|it| is_token_user(it)) else {
                continue;
            };
            if !bots.contains_key(&login) {
                bots.insert(login.clone(), self.access_level(project, &login).await? > 0);
            }
            comment.is_by_bot = bots[&login];
        }
        Ok(comments)
    }

    /// A note has no hunk, so this gives the file as it was then, up to the note's line.
    async fn former_lines(&self, position: &Value) -> Result<Option<String>> {
        let (line, file, commit) = match position["new_line"].as_u64() {
            Some(line) => (line, "new_path", "head_sha"),
            None => (
                position["old_line"].as_u64().unwrap_or(0),
                "old_path",
                "base_sha",
            ),
        };
        if line == 0 {
            return Ok(None);
        }
        let [file, commit] = [file, commit].map(|key| encoded(&text(&position[key])));
        let start = line.saturating_sub(7).max(1);
        let query = format!("ref={commit}&range%5Bstart%5D={start}&range%5Bend%5D={line}");
        let path = format!("projects/{}/repository/files/{file}/blame?{query}", self.id);
        Ok(if_permitted(self.api.get(&path).await)?.map(|blame| {
            let lines = items(&blame).flat_map(|part| items(&part["lines"]));
            Vec::from_iter(lines.map(text)).join("\n")
        }))
    }

    pub async fn checks(&self, review: &mut Review) -> Result<Vec<FailedCheck>> {
        let Some((project, _)) = review.head.split_once("/pipelines/") else {
            return Ok(Vec::new());
        };
        let mut checks = Vec::new();
        // A bridge is a job that starts another pipeline, and has no log.
        for kind in ["jobs", "bridges"] {
            let jobs = if_permitted(self.api.list(&format!("{}/{kind}", review.head)).await)?;
            let Some(jobs) = jobs else {
                let notice =
                    "Your token cannot read the pipeline, so the task has none of its jobs.";
                review.notices.push(notice.into());
                break;
            };
            for job in jobs.iter().filter(|job| job["allow_failure"] != true) {
                let obstacle = match (job["status"].as_str(), job["failure_reason"].as_str()) {
                    (Some("canceled"), _) => Some("was cancelled"),
                    (Some("manual"), _) => Some("needs an action"),
                    (Some("failed"), Some("ci_quota_exceeded")) => {
                        Some("was not started because of the account's billing")
                    }
                    (Some("failed"), Some("no_matching_runner" | "runner_system_failure")) => {
                        Some("had no working runner")
                    }
                    (Some("failed"), _) => None,
                    _ => continue,
                };
                let id = job["id"].as_u64().filter(|_| kind == "jobs");
                checks.push(FailedCheck {
                    name: text(&job["name"]),
                    url: some_text(&job["web_url"]),
                    summary: some_text(&job["failure_reason"]),
                    log: id.map(|id| format!("{project}/jobs/{id}/trace")),
                    obstacle: obstacle.map(Into::into),
                    ..FailedCheck::default()
                });
            }
        }
        Ok(checks)
    }

    pub async fn download_log(&self, log: &str, file: &Path) -> Result<()> {
        self.api.download(log, file).await
    }

    pub async fn comment(&self, number: u64, thread: Option<&str>, body: &str) -> Result<()> {
        let path = match thread {
            Some(id) => format!("{}/discussions/{}/notes", self.request(number), encoded(id)),
            None => format!("{}/notes", self.request(number)),
        };
        self.api
            .send("POST", &path, &json!({ "body": body }))
            .await
            .map(drop)
    }

    pub async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        let query = format!("state=opened&source_branch={}", encoded(branch));
        let found = self
            .api
            .list(&format!("{}?{query}", requests(self.id)))
            .await?;
        // Any fork may have a branch of the same name.
        let own = found
            .iter()
            .find(|request| request["source_project_id"] == self.own);
        own.map(opened).transpose()
    }

    pub async fn open(&self, proposal: &Proposal, _: &mut Vec<String>) -> Result<OpenPullRequest> {
        let body = json!({
            "source_branch": proposal.branch,
            "target_branch": proposal.base,
            "target_project_id": self.id,
            "title": proposal.title_after("Draft: "),
            "description": proposal.body,
        });
        opened(&self.api.send("POST", &requests(self.own), &body).await?)
    }

    pub async fn update(&self, number: u64, body: &str) -> Result<()> {
        let body = json!({ "description": body });
        self.api
            .send("PUT", &self.request(number), &body)
            .await
            .map(drop)
    }

    fn request(&self, number: u64) -> String {
        format!("{}/{number}", requests(self.id))
    }
}

fn requests(project: u64) -> String {
    format!("projects/{project}/merge_requests")
}

pub fn is_token_user(login: &str) -> bool {
    (login.starts_with("project_") || login.starts_with("group_")) && login.contains("_bot")
}

/// An internal note could find its way into a public description. Older versions of GitLab call
/// it confidential.
pub fn is_public(note: &&Value) -> bool {
    let marks = ["system", "internal", "confidential"];
    marks.iter().all(|&mark| note[mark] != true)
}

pub fn comment(note: &Value) -> ForgeComment {
    let position = &note["position"];
    ForgeComment {
        id: format!("n{}", note["id"].as_u64().unwrap_or_default()),
        author: some_text(&note["author"]["username"]),
        body: text(&note["body"]),
        created: text(&note["created_at"]).parse().ok(),
        updated: text(&note["updated_at"]).parse().ok(),
        path: some_text(&position["new_path"]),
        line: position["new_line"]
            .as_u64()
            .or(position["old_line"].as_u64()),
        is_settled: note["resolved"] == true,
        ..ForgeComment::default()
    }
}

fn opened(request: &Value) -> Result<OpenPullRequest> {
    let number = request["iid"].as_u64();
    Ok(OpenPullRequest {
        number: number.context("GitLab gave a merge request with no number")?,
        url: text(&request["web_url"]),
        body: Some(text(&request["description"])),
    })
}
