//! GitLab, through `glab`.

use super::api::{Api, encoded, text};
use super::issue::Issue;
use super::pull_request::{BranchRepo, FailedCheck, OpenPullRequest, Proposal, Review};
use super::quote::ForgeComment;
use anyhow::{Context, Result};
use serde_json::{Value, json};

pub struct GitLab {
    pub api: Api,
    pub project: String,
    /// The project that gets the user's branches.
    pub own: String,
}

impl GitLab {
    pub async fn issue(&self, project: &str, number: u64) -> Result<Issue> {
        let path = format!("projects/{}/issues/{number}", encoded(project));
        let issue: Value = self.api.get(&path).await?;
        let notes: Vec<Value> = self.api.list(&format!("{path}/notes?sort=asc")).await?;
        Ok(Issue {
            name: String::new(),
            title: text(&issue["title"]),
            url: Some(text(&issue["web_url"])),
            body: Some(text(&issue["description"])),
            comments: notes.iter().filter(is_public).map(comment).collect(),
        })
    }

    pub async fn review(&self, number: u64) -> Result<Review> {
        let path = format!("{}/{number}", requests(&self.project));
        let request: Value = self.api.get(&path).await?;
        let home = match request["source_project_id"].as_u64() {
            Some(source) if request["target_project_id"] == source => BranchRepo::Target,
            Some(source) if source == self.id(&self.own).await? => BranchRepo::Own,
            _ => BranchRepo::Fork(format!("refs/merge-requests/{number}/head")),
        };
        let discussions: Vec<Value> = self.api.list(&format!("{path}/discussions")).await?;
        let notes = discussions
            .iter()
            .flat_map(|discussion| discussion["notes"].as_array().into_iter().flatten());
        let open = notes.filter(|note| note["resolvable"] == true && note["resolved"] != true);
        Ok(Review {
            number,
            title: text(&request["title"]),
            url: text(&request["web_url"]),
            is_open: request["state"] == "opened",
            branch: text(&request["source_branch"]),
            base: text(&request["target_branch"]),
            home,
            comments: open.filter(is_public).map(comment).collect(),
            failed_checks: self.failed_jobs(&request["head_pipeline"]).await?,
        })
    }

    async fn failed_jobs(&self, pipeline: &Value) -> Result<Vec<FailedCheck>> {
        let (Some(project), Some(id)) = (pipeline["project_id"].as_u64(), pipeline["id"].as_u64())
        else {
            return Ok(Vec::new());
        };
        let path = format!("projects/{project}/pipelines/{id}/jobs?scope=failed");
        let jobs: Vec<Value> = self.api.list(&path).await?;
        let failed = jobs.iter().filter(|job| job["allow_failure"] != true);
        let failed = failed.map(|job| FailedCheck {
            name: text(&job["name"]),
            url: job["web_url"].as_str().map(Into::into),
            summary: job["failure_reason"].as_str().map(Into::into),
        });
        Ok(failed.collect())
    }

    pub async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        let query = format!("state=opened&source_branch={}", encoded(branch));
        let path = format!("{}?{query}", requests(&self.project));
        let found: Vec<Value> = self.api.list(&path).await?;
        // Any fork may have a branch of the same name.
        let source = self.id(&self.own).await?;
        let own = found
            .iter()
            .find(|request| request["source_project_id"] == source);
        own.map(opened).transpose()
    }

    pub async fn open(&self, proposal: &Proposal) -> Result<OpenPullRequest> {
        let body = json!({
            "source_branch": proposal.branch,
            "target_branch": proposal.base,
            "target_project_id": self.id(&self.project).await?,
            "title": format!("Draft: {}", proposal.title),
            "description": proposal.body,
        });
        opened(&self.api.send("POST", &requests(&self.own), &body).await?)
    }

    pub async fn update(&self, number: u64, body: &str) -> Result<()> {
        let path = format!("{}/{number}", requests(&self.project));
        let _: Value = self
            .api
            .send("PUT", &path, &json!({ "description": body }))
            .await?;
        Ok(())
    }

    async fn id(&self, project: &str) -> Result<u64> {
        let found: Value = self
            .api
            .get(&format!("projects/{}", encoded(project)))
            .await?;
        found["id"]
            .as_u64()
            .context("GitLab gave a project with no id")
    }
}

fn requests(project: &str) -> String {
    format!("projects/{}/merge_requests", encoded(project))
}

/// An internal note could find its way into a public description. Older versions of GitLab call
/// it confidential.
fn is_public(note: &&Value) -> bool {
    let marks = ["system", "internal", "confidential"];
    marks.iter().all(|&mark| note[mark] != true)
}

fn comment(note: &Value) -> ForgeComment {
    ForgeComment {
        author: note["author"]["username"].as_str().map(Into::into),
        body: text(&note["body"]),
        path: note["position"]["new_path"].as_str().map(Into::into),
        line: note["position"]["new_line"].as_u64(),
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
