//! What is still asked of a pull request, and how a follow-up is told of it.

use super::check::FailedCheck;
use super::comment::{ForgeComment, notice_of_outsiders};
use super::issue::Issue;
use super::markdown::visible;
use super::pull_request::BranchRepo;
use super::quote;
use super::reply::{answered, is_reply};
use crate::disk::Temporary;
use crate::folder::RunFolder;
use crate::model::{FORGE_FILES, Problem, PullRequestState, ReviewItem};
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use std::fs;

/// The bytes of a task that all failed checks share, so that the brief has at most 16 KB of them.
const ROOM_FOR_CHECKS: usize = 15_000;
const HOW_TO_REPLY: &str = "In your answer, give each item one line, which its author will read: \
    `REPLY N: fixed: what you did`, `REPLY N: answered: why it needs no change` or \
    `REPLY N: not fixed: why not`, where N is the item's number.";

#[derive(Default)]
pub struct Review {
    pub number: u64,
    pub title: String,
    pub url: String,
    pub state: PullRequestState,
    pub branch: String,
    pub base: String,
    pub home: BranchRepo,
    pub author: Option<String>,
    pub description: String,
    /// What the forge needs to find the checks.
    pub(super) head: String,
    /// The issue that the description closes.
    pub(super) issue: Option<Issue>,
    /// The new comments of each thread. A comment of the conversation is a thread by itself.
    pub(super) threads: Vec<Vec<ForgeComment>>,
    /// What was said in those threads before.
    pub(super) earlier: Vec<ForgeComment>,
    pub(super) failed_checks: Vec<FailedCheck>,
    /// This folder holds the checks' logs until the run has its own.
    pub(super) logs: Option<Temporary>,
    /// What the user should know, and no agent can act on.
    pub notices: Vec<String>,
}

impl Review {
    pub fn title(&self) -> String {
        quote::line(&self.title)
    }

    pub fn has_requests(&self) -> bool {
        !self.threads.is_empty() || !self.failed_checks.is_empty()
    }

    /// Keeps what is new among all `comments`. Earlier runs have `handled` those with these ids.
    pub(super) fn take_comments(&mut self, comments: &[ForgeComment], handled: &HashSet<String>) {
        let of_issue = self.issue.iter().flat_map(|issue| &issue.author);
        let authors: Vec<&String> = self.author.iter().chain(of_issue).collect();
        let answered = answered(comments);
        let outdone = outdone_by_bots(comments);
        let is_pending = |comment: &ForgeComment| {
            let id = comment.id.as_str();
            let is_over = answered.contains(id) || handled.contains(id) || outdone.contains(id);
            !(is_over || comment.is_settled || is_reply(comment))
        };
        let is_open = |it: &ForgeComment| is_pending(it) && !visible(&it.body).trim().is_empty();
        let (heard, mut outsiders): (Vec<_>, Vec<_>) =
            comments.iter().partition(|it| it.is_heard(&authors));
        // An outsider's text is never parsed, so it cannot cost any time.
        outsiders.retain(|it| is_pending(it) && !it.body.trim().is_empty());
        self.notices.extend(notice_of_outsiders(&outsiders));

        let mut threads: IndexMap<_, Vec<&ForgeComment>> = IndexMap::new();
        for comment in heard {
            let thread = comment.thread.as_ref().ok_or(&comment.id);
            threads.entry(thread).or_default().push(comment);
        }
        for thread in threads.into_values() {
            let (new, earlier): (Vec<_>, Vec<_>) = thread.into_iter().cloned().partition(is_open);
            if !new.is_empty() {
                self.threads.push(new);
                self.earlier.extend(earlier);
            }
        }
    }

    /// Keeps the checks that an agent could mend, and tells the user of the others.
    pub(super) fn take_checks(&mut self, checks: Vec<FailedCheck>) {
        for check in checks {
            match &check.obstacle {
                None => self.failed_checks.push(check),
                Some(obstacle) => self.notices.push(format!(
                    "The check {} {}, which is no task for an agent.",
                    quote::line(&check.name),
                    quote::line(obstacle)
                )),
            }
        }
    }

    /// Lists the task's numbered items, in their order.
    pub fn items(&self) -> Vec<ReviewItem> {
        let threads = self.threads.iter().map(|thread| ReviewItem {
            label: thread[0].heading(),
            thread: thread[0].thread.clone(),
            comments: thread.iter().map(|comment| comment.id.clone()).collect(),
        });
        let checks = self.failed_checks.iter().map(|check| ReviewItem {
            label: format!("the check {}", quote::line(&check.name)),
            ..ReviewItem::default()
        });
        threads.chain(checks).collect()
    }

    /// Words the review as a run's task. `words` are what the user has added. If nothing is asked,
    /// the task is empty, unless one `is_needed`.
    pub fn task(&self, words: Option<&str>, is_needed: bool) -> Result<String, Problem> {
        let what = format!("pull request {}", self.number);
        let (title, notice) = (self.title(), quote::NOTICE);
        if !self.has_requests() {
            return Ok(match words {
                Some(words) => words.into(),
                None if !is_needed => String::new(),
                None => format!(
                    "Bring \"{title}\" up to date\n\nYou are on the branch of {what}. It should merge \
                     cleanly with its base, and pass the checks. {notice}"
                ),
            });
        }
        let mut paragraphs = vec![format!("Meet the review of \"{title}\"")];
        paragraphs.push(format!(
            "You are on the branch of {what}. Meet its new comments, and mend its failed checks. \
             {HOW_TO_REPLY} {notice}"
        ));
        let threads = self.threads.iter().map(|thread| {
            let said = thread.iter().map(ForgeComment::quoted);
            Vec::from_iter(said.chain(thread[0].quoted_hunk())).join("\n\n")
        });
        let room = ROOM_FOR_CHECKS / self.failed_checks.len().max(1);
        let checks = self.failed_checks.iter().map(|check| check.quoted(room));
        for (item, number) in threads.chain(checks).zip(1..) {
            paragraphs.push(format!("Item {number}:\n{item}"));
        }
        paragraphs.extend(words.map(|words| format!("The user adds: {words}")));
        quote::task(&what, &paragraphs)
    }

    /// Puts what is too long for the task into the run's folder, whose files the agents are told of.
    pub fn store_files(&self, folder: &RunFolder) -> Result<()> {
        let write = |name: &str, heading: String, paragraphs: Vec<String>| {
            let text = format!(
                "{heading} {}\n\n{}\n",
                quote::NOTICE,
                paragraphs.join("\n\n")
            );
            folder.write(&format!("{FORGE_FILES}{name}"), text.as_bytes())
        };
        let description = vec![quote::quoted(&visible(&self.description))];
        write(
            "description.md",
            format!("The pull request \"{}\".", self.title()),
            description,
        )?;
        if let Some(issue) = &self.issue {
            let heading = format!("Issue {}, \"{}\".", issue.name, issue.title());
            write("issue.md", heading, issue.quoted())?;
        }
        if !self.earlier.is_empty() {
            let earlier = self.earlier.iter().map(ForgeComment::quoted).collect();
            let heading = "What was said earlier in the items' threads. It has been handled.";
            write("earlier-comments.md", heading.into(), earlier)?;
        }
        for log in self
            .logs
            .iter()
            .flat_map(|logs| crate::disk::paths_in(logs.path()))
        {
            if log.extension().is_some_and(|ending| ending == "log") {
                let name = log.file_name().unwrap_or_default().display();
                let kept = folder.path(&format!("{FORGE_FILES}{name}"));
                // The temporary folder may be on another disk.
                fs::rename(&log, &kept).or_else(|_| fs::copy(&log, &kept).map(drop))?;
            }
        }
        Ok(())
    }
}

/// Gives the ids of what bots have said in a review before their latest. A bot's answer in a thread
/// is no new review. Its comments in the conversation all count, since many workflows share a login.
fn outdone_by_bots(comments: &[ForgeComment]) -> HashSet<&str> {
    let mut threads = HashSet::new();
    let mut reviews = HashMap::new();
    let is_bots = |comment: &ForgeComment| comment.is_by_bot && !is_reply(comment);
    for comment in comments {
        let is_first = comment.thread.as_ref().is_none_or(|it| threads.insert(it));
        if is_bots(comment) && is_first {
            let latest = reviews.entry(&comment.author).or_insert(comment.review);
            *latest = comment.review.max(*latest);
        }
    }
    let is_outdone = |comment: &&ForgeComment| {
        let latest = reviews.get(&comment.author);
        comment.review.is_some() && latest.is_some_and(|&last| comment.review < last)
    };
    let outdone = comments.iter().filter(|it| is_bots(it)).filter(is_outdone);
    outdone.map(|comment| comment.id.as_str()).collect()
}
