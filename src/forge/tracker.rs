//! What `flow watch` reads from a forge and writes to it.

use super::Forge;
use super::api::{Api, encoded, items, text};
use super::backend::Backend;
use super::comment::{ForgeComment, WriteAccess};
use super::markdown::visible;
use super::note::{Note, Said, command_in};
use super::reply::{answered, is_reply};
use super::response::Refusal;
use crate::folder::digest;
use crate::model::{Problem, PullRequestState};
use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MAX_PAGES_OF_ISSUES: usize = 20;
/// An issue fits if it has any of the labels.
const ISSUES: &str = "issues(states: OPEN, labels: $labels, first: 100, after: $after) {
  pageInfo { hasNextPage endCursor } nodes { number updatedAt comments { totalCount } } }";
const PULL: &str = "number updatedAt state comments { totalCount } reviews { totalCount }";
const CHECKS: &str =
    "commits(last: 1) { nodes { commit { oid statusCheckRollup { contexts(first: 1) {
  checkRunCountsByState { state count } statusContextCountsByState { state count } } } } } }";

/// The conversation of an issue or of a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Issue(u64),
    Pull(u64),
}

/// What a list says of an issue or a pull request.
#[derive(Clone)]
pub struct Listed {
    /// It changes when the item does, except within the second of the last change.
    pub fingerprint: String,
    pub updated: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrackedPull {
    pub state: PullRequestState,
    pub branch: String,
    pub base: String,
    /// The ids of the unanswered reviews and commands of people with write access.
    pub requests: Vec<String>,
    /// The names of the failed checks that an agent could mend.
    pub failures: Vec<String>,
    pub said: Vec<Said>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    GitHub,
    GitLab,
    Gitea,
}

pub struct Tracker<'a> {
    pub(super) forge: &'a Forge,
    pub(super) api: &'a Api,
    pub(super) kind: Kind,
    pub(super) labels: &'a [String],
    /// The path that all of the repo's requests begin with.
    pub(super) repo: String,
}

impl<'a> Tracker<'a> {
    pub fn new(forge: &'a Forge, labels: &'a [String]) -> Result<Self> {
        let (api, kind) = match &forge.backend {
            Backend::GitHub(backend) => (&backend.api, Kind::GitHub),
            Backend::GitLab(backend) => (&backend.api, Kind::GitLab),
            Backend::Gitea(backend) => (&backend.api, Kind::Gitea),
            Backend::Scripted(_) => bail!(
                Problem::new("`flow watch` cannot work through the commands of [forge]")
                    .help("it needs GitHub, GitLab, or `kind = \"gitea\"` under [forge]")
            ),
        };
        let repo = match kind {
            Kind::GitLab => format!("projects/{}", encoded(forge.backend.project())),
            _ => format!("repos/{}", forge.backend.project()),
        };
        Ok(Self {
            forge,
            api,
            kind,
            labels,
            repo,
        })
    }

    /// Lists the open issues that have one of the labels. On GitHub, the same request covers `pulls`.
    pub async fn overview(&self, pulls: &[u64]) -> Result<BTreeMap<Place, Listed>> {
        let (filter, key) = match self.kind {
            Kind::GitHub => {
                return match self.github_overview(pulls).await {
                    // Some tokens may not read checks, and a pull request may have been deleted.
                    // Each look then reads the pull requests, since they are not listed.
                    Err(error) if Refusal::is_among(&error, &[200]) => {
                        self.github_overview(&[]).await
                    }
                    listed => listed,
                };
            }
            Kind::GitLab => ("state=opened", "iid"),
            Kind::Gitea => ("state=open&type=issues", "number"),
        };
        let mut all = BTreeMap::new();
        for label in self.labels {
            let path = format!("{}/issues?{filter}&labels={}", self.repo, encoded(label));
            // Gitea lists all issues for a label that the repo does not have.
            for issue in self
                .api
                .list(&path)
                .await?
                .iter()
                .filter(|it| has_label(it, label))
            {
                all.extend(
                    issue[key]
                        .as_u64()
                        .map(|it| (Place::Issue(it), listed(issue, "updated_at"))),
                );
            }
        }
        Ok(all)
    }

    async fn github_overview(&self, pulls: &[u64]) -> Result<BTreeMap<Place, Listed>> {
        let field = |number: &u64| {
            format!("p{number}: pullRequest(number: {number}) {{ {PULL} {CHECKS} }} ")
        };
        let mut fields: String = pulls.iter().map(field).collect();
        let (mut all, mut after) = (BTreeMap::new(), Value::Null);
        for _ in 0..MAX_PAGES_OF_ISSUES {
            let query = format!(
                "query($owner: String!, $name: String!, $labels: [String!], $after: String) {{
                  repository(owner: $owner, name: $name) {{ {ISSUES} {} }} }}",
                std::mem::take(&mut fields)
            );
            let variables = json!({ "labels": self.labels, "after": after });
            let repo = self.graphql(&query, variables, "/issues/nodes").await?;
            for &number in pulls {
                let pull = repo.get(format!("p{number}"));
                all.extend(pull.map(|it| (Place::Pull(number), listed(it, "updatedAt"))));
            }
            for issue in items(&repo["issues"]["nodes"]) {
                all.extend(
                    issue["number"]
                        .as_u64()
                        .map(|it| (Place::Issue(it), listed(issue, "updatedAt"))),
                );
            }
            if repo["issues"]["pageInfo"]["hasNextPage"] != true {
                return Ok(all);
            }
            after = repo["issues"]["pageInfo"]["endCursor"].clone();
        }
        bail!(
            "more than {} issues have the labels",
            MAX_PAGES_OF_ISSUES * 100
        )
    }

    /// Gives the answer's `repository`, which must have a list at the pointer `needed`.
    pub(super) async fn graphql(
        &self,
        query: &str,
        mut variables: Value,
        needed: &str,
    ) -> Result<Value> {
        let (owner, name) = self
            .forge
            .backend
            .project()
            .split_once('/')
            .unwrap_or_default();
        (variables["owner"], variables["name"]) = (owner.into(), name.into());
        let body = json!({ "query": query, "variables": variables });
        let answer = self.api.send("POST", "graphql", &body).await?;
        let repo = &answer["data"]["repository"];
        ensure!(
            repo.pointer(needed).is_some_and(Value::is_array),
            "GitHub has refused a query: {}",
            answer["errors"]
        );
        Ok(repo.clone())
    }

    pub async fn pull(&self, number: u64) -> Result<TrackedPull> {
        let mut review = match self.forge.pull_request(&number.to_string().parse()?).await {
            // The look has just listed the repo's issues, so it is the pull request that is gone.
            Err(error) if Refusal::is_among(&error, &[404, 410]) => {
                return Ok(TrackedPull {
                    state: PullRequestState::Closed,
                    ..TrackedPull::default()
                });
            }
            review => review?,
        };
        let mut pull = TrackedPull {
            state: review.state,
            branch: review.branch.clone(),
            base: review.base.clone(),
            ..TrackedPull::default()
        };
        if pull.state != PullRequestState::Open {
            return Ok(pull);
        }
        let comments = self.forge.comments(number).await?;
        let answered = answered(&comments);
        let is_request = |it: &&ForgeComment| {
            let asks = it.thread.is_some()
                || (it.review.is_some() && !it.is_approval)
                || command_in(it).is_some();
            let is_over = it.is_settled || is_reply(it) || answered.contains(it.id.as_str());
            it.access == WriteAccess::Certain
                && asks
                && !is_over
                && !visible(&it.body).trim().is_empty()
        };
        pull.requests = comments
            .iter()
            .filter(is_request)
            .map(|it| it.id.clone())
            .collect();
        pull.said = comments.iter().filter_map(Said::of).collect();
        let checks = self.forge.checks(&mut review).await?.into_iter();
        pull.failures = checks
            .filter(|it| it.obstacle.is_none())
            .map(|it| it.name)
            .collect();
        pull.failures.sort();
        Ok(pull)
    }

    /// Posts the note, or puts it in the place of the comment with the id `former`.
    pub async fn post(&self, place: Place, note: &Note, former: Option<&str>) -> Result<()> {
        let former = former.map(|id| id.trim_start_matches(char::is_alphabetic));
        let (method, path) = match (self.kind, place, former) {
            (Kind::GitLab, ..) => {
                let notes = match place {
                    Place::Issue(number) => format!("issues/{number}/notes"),
                    Place::Pull(number) => format!("merge_requests/{number}/notes"),
                };
                former.map_or(("POST", notes.clone()), |id| {
                    ("PUT", format!("{notes}/{id}"))
                })
            }
            (_, _, Some(id)) => ("PATCH", format!("issues/comments/{id}")),
            (_, Place::Issue(number) | Place::Pull(number), None) => {
                ("POST", format!("issues/{number}/comments"))
            }
        };
        let (path, body) = (
            format!("{}/{path}", self.repo),
            json!({ "body": note.body() }),
        );
        self.api.send(method, &path, &body).await.map(drop)
    }
}

/// GitLab lists only the names.
pub(super) fn has_label(issue: &Value, name: &str) -> bool {
    let mut names = items(&issue["labels"]).filter_map(|it| it.as_str().or(it["name"].as_str()));
    names.any(|it| it.eq_ignore_ascii_case(name))
}

fn listed(item: &Value, time: &str) -> Listed {
    Listed {
        fingerprint: digest(item.to_string().as_bytes()),
        updated: text(&item[time]).parse().ok(),
    }
}
