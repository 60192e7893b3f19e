//! Reads who has labelled and edited an issue, and what has been said to the watcher on it.

use super::api::{items, some_text, text};
use super::comment::{ForgeComment, WriteAccess};
use super::issue::Issue;
use super::note::{Said, may_bear};
use super::response::Refusal;
use super::tracker::{Kind, Tracker, has_label};
use super::{github, gitlab};
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Only GraphQL says who has edited an issue's body.
const EDITS: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    userContentEdits(first: 100) { nodes { editedAt editor { login } } }
  } }
}";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrackedIssue {
    pub title: String,
    /// The latest of its labels that someone with write access has set. A closed issue has none.
    pub label: Option<LabelEvent>,
    /// Whether it has a label of which the forge does not confirm that a writer has set it.
    #[serde(alias = "has_foreign_label")]
    pub has_unconfirmed_label: bool,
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

impl Tracker<'_> {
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
        labels = present.clone().filter_map(last_setting).collect();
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
            has_unconfirmed_label: labels.iter().filter(is_certain).count() < present.count(),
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
                // Only the words of a system note say what it is about. An edit that also ticks
                // a checkbox is noted only as "marked the checklist item", or the like.
                let is_edit = |note: &&Value| {
                    let words = text(&note["body"]);
                    note["system"] == true
                        && ["title", "description", "marked the "]
                            .iter()
                            .any(|it| words.contains(it))
                };
                let edits = notes.iter().filter(is_edit);
                history
                    .edits
                    .extend(edits.map(|it| deed(it, &it["author"]["username"], "updated_at")));
                let all = [
                    &mut history.comments,
                    &mut history.labels,
                    &mut history.edits,
                ];
                for it in all.into_iter().flatten() {
                    it.is_by_bot = it.author.as_deref().is_some_and(gitlab::is_token_user);
                }
            }
            Kind::Gitea => {
                let events = self.api.list_sparse(&format!("{path}/timeline")).await?;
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
