//! What `flow watch` reads from a forge and writes to it.

use super::api::{Api, encoded, items, some_text, text};
use super::backend::Backend;
use super::comment::{ForgeComment, WriteAccess};
use super::issue::Issue;
use super::markdown::visible;
use super::note::{Note, Said, command_in, may_bear};
use super::reply::{answered, is_reply};
use super::response::Refusal;
use super::{Forge, github, gitlab};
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
/// Only GraphQL says who has edited an issue's body.
const EDITS: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    userContentEdits(first: 100) { nodes { editedAt editor { login } } }
  } }
}";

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
pub struct TrackedIssue {
    pub title: String,
    /// The latest of its labels that someone with write access has set. A closed issue has none.
    pub label: Option<LabelEvent>,
    /// Whether it has a label whose setter has no certain write access.
    pub has_foreign_label: bool,
    /// A digest of the title and the body.
    pub text: String,
    /// Whether an outsider may have changed those since the label was set.
    pub is_edited: bool,
    pub said: Vec<Said>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LabelEvent {
    pub id: String,
    pub name: String,
    pub at: Timestamp,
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
enum Kind {
    GitHub,
    GitLab,
    Gitea,
}

pub struct Tracker<'a> {
    forge: &'a Forge,
    api: &'a Api,
    kind: Kind,
    labels: &'a [String],
    /// The path that all of the repo's requests begin with.
    repo: String,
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
                return match self.github_overview(pulls, CHECKS).await {
                    // Some tokens may not read checks.
                    Err(error) if Refusal::is_among(&error, &[200]) => {
                        self.github_overview(pulls, "").await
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

    async fn github_overview(
        &self,
        pulls: &[u64],
        checks: &str,
    ) -> Result<BTreeMap<Place, Listed>> {
        let field = |number: &u64| {
            format!("p{number}: pullRequest(number: {number}) {{ {PULL} {checks} }} ")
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
    async fn graphql(&self, query: &str, mut variables: Value, needed: &str) -> Result<Value> {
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

    /// Reads the text before the edits, so that an edit between the two is never missed.
    pub async fn issue(&self, number: u64) -> Result<TrackedIssue> {
        let path = format!("{}/issues/{number}", self.repo);
        let found = match self.api.get(&path).await {
            Err(error) if Refusal::is_among(&error, &[404, 410]) => {
                return Ok(TrackedIssue::default());
            }
            found => found?,
        };
        let body = if self.kind == Kind::GitLab {
            "description"
        } else {
            "body"
        };
        let issue = Issue {
            title: text(&found["title"]),
            body: text(&found[body]),
            ..Issue::default()
        };
        let History {
            mut comments,
            mut labels,
            mut edits,
        } = self.history(number, &path, &found).await?;
        comments.retain(may_bear);
        let is_open = found["state"] == "open" || found["state"] == "opened";
        let present = self
            .labels
            .iter()
            .filter(|name| is_open && has_label(&found, name));
        let last_setting = |name: &String| {
            let event = labels
                .iter()
                .filter(|it| it.body.eq_ignore_ascii_case(name))
                .max_by_key(|it| it.created);
            Some(ForgeComment {
                body: name.clone(),
                ..event?.clone()
            })
        };
        labels = present.filter_map(last_setting).collect();
        let first = labels.iter().map(|it| it.created).min();
        edits.retain(|it| first.is_some_and(|first| it.created.is_none() || it.created >= first));

        // One pass asks the forge about each person once.
        let counts = (comments.len(), labels.len());
        let mut all = [comments, labels, edits].concat();
        self.forge
            .mark_access(self.forge.backend.project(), &mut all)
            .await?;
        let (comments, rest) = all.split_at(counts.0);
        let (labels, edits) = rest.split_at(counts.1);
        let is_certain = |it: &&ForgeComment| it.access == WriteAccess::Certain;
        let label = labels.iter().filter(is_certain).max_by_key(|it| it.created);
        let label = label.and_then(|it| {
            Some(LabelEvent {
                id: it.id.clone(),
                name: it.body.clone(),
                at: it.created?,
            })
        });
        let is_later = |time: Timestamp| match self.kind {
            // Setting the label is itself the last update there.
            Kind::Gitea => label.as_ref().is_some_and(|it| time > it.at),
            _ => label.as_ref().is_some_and(|it| time >= it.at),
        };
        Ok(TrackedIssue {
            title: issue.title(),
            has_foreign_label: label.is_none() && !labels.is_empty(),
            text: issue.text_digest(),
            is_edited: edits
                .iter()
                .any(|it| !is_certain(&it) && it.created.is_none_or(is_later)),
            said: comments.iter().filter_map(Said::of).collect(),
            label,
        })
    }

    async fn history(&self, number: u64, path: &str, issue: &Value) -> Result<History> {
        let list = async |end: &str| self.api.list(&format!("{path}/{end}")).await;
        let mut history = History::default();
        if self.kind != Kind::GitLab {
            history.comments =
                github::conversation(self.api, self.forge.backend.project(), number).await?;
        }
        match self.kind {
            Kind::GitHub => {
                for event in list("events").await? {
                    let deed = deed(&event, &event["actor"]["login"], "created_at");
                    match event["event"].as_str() {
                        Some("labeled") => history.labels.push(deed),
                        Some("renamed") => history.edits.push(deed),
                        _ => {}
                    }
                }
                let nodes = "/issue/userContentEdits/nodes";
                let repo = self
                    .graphql(EDITS, json!({ "number": number }), nodes)
                    .await?;
                let edits = repo.pointer(nodes).into_iter().flat_map(items);
                history
                    .edits
                    .extend(edits.map(|it| deed(it, &it["editor"]["login"], "editedAt")));
            }
            Kind::GitLab => {
                let events = list("resource_label_events").await?;
                let added = events.iter().filter(|it| it["action"] == "add");
                history
                    .labels
                    .extend(added.map(|it| deed(it, &it["user"]["username"], "created_at")));
                let notes = list("notes?sort=asc").await?;
                history
                    .comments
                    .extend(notes.iter().filter(gitlab::is_public).map(gitlab::comment));
                // Only the words of a system note say what it is about.
                let is_edit = |note: &&Value| {
                    let words = text(&note["body"]);
                    note["system"] == true
                        && ["title", "description"].iter().any(|it| words.contains(it))
                };
                let edits = notes.iter().filter(is_edit);
                history
                    .edits
                    .extend(edits.map(|it| deed(it, &it["author"]["username"], "updated_at")));
            }
            Kind::Gitea => {
                let events = list("timeline").await?;
                let added = events
                    .iter()
                    .filter(|it| it["type"] == "label" && it["body"] == "1");
                history
                    .labels
                    .extend(added.map(|it| deed(it, &it["user"]["login"], "created_at")));
                // Gitea's API has no record of edits, so any update may be one by the author.
                history
                    .edits
                    .push(deed(issue, &issue["user"]["login"], "updated_at"));
            }
        }
        Ok(history)
    }

    pub async fn pull(&self, number: u64) -> Result<TrackedPull> {
        let mut review = self
            .forge
            .pull_request(&number.to_string().parse()?)
            .await?;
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

/// What people have done to an issue. Each deed has the form of a comment, for its author's access.
#[derive(Default)]
struct History {
    comments: Vec<ForgeComment>,
    /// The body of each is the name of the label that was set.
    labels: Vec<ForgeComment>,
    edits: Vec<ForgeComment>,
}

/// `time` is the key at which the event has its time.
fn deed(event: &Value, login: &Value, time: &str) -> ForgeComment {
    ForgeComment {
        id: event["id"].as_u64().unwrap_or_default().to_string(),
        author: some_text(login),
        body: text(&event["label"]["name"]),
        created: text(&event[time]).parse().ok(),
        ..ForgeComment::default()
    }
}

/// GitLab lists only the names.
fn has_label(issue: &Value, name: &str) -> bool {
    let mut names = items(&issue["labels"]).filter_map(|it| it.as_str().or(it["name"].as_str()));
    names.any(|it| it.eq_ignore_ascii_case(name))
}

fn listed(item: &Value, time: &str) -> Listed {
    Listed {
        fingerprint: digest(item.to_string().as_bytes()),
        updated: text(&item[time]).parse().ok(),
    }
}
