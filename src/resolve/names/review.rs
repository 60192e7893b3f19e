//! Gathers what the writers have said for a pull request's readers, and what a follow-up has from them.

use crate::engine::{Phase, State, StepState};
use crate::folder::RunFolder;
use crate::model::{FORGE_FILES, ItemReply, ItemResult, RepoId, ReviewItem, Ticket, answer_beside};
use crate::resolve::Resolver;
use anyhow::Result;
use std::collections::{HashMap, HashSet};

/// A larger log stays behind when steps go to workers, since each attempt would carry it.
const MAX_SENT: u64 = 8 << 20;

pub fn template<'a>(state: &'a State, repo: &RepoId) -> Option<&'a str> {
    let mut templates = state.header.pull_request_templates.iter();
    templates
        .find(|(own, _)| own == repo)
        .map(|(_, text)| text.as_str())
}

pub fn forge_files(resolver: Resolver) -> Vec<String> {
    let state = resolver.state;
    if !matches!(state.header.ticket, Some(Ticket::PullRequest { .. })) {
        return Vec::new();
    }
    let is_small = |name: &str| {
        resolver
            .folder()
            .path(name)
            .metadata()
            .is_ok_and(|it| it.len() <= MAX_SENT)
    };
    let is_given = |name: &String| {
        name.starts_with(FORGE_FILES)
            && (state.settings.overrides.workers.is_none() || is_small(name))
    };
    resolver
        .folder()
        .logs()
        .into_iter()
        .filter(is_given)
        .collect()
}

/// The agents that could edit, and whose work has been accepted.
pub fn accepted_writers(state: &State) -> impl Iterator<Item = &StepState> {
    let steps = state
        .steps()
        .into_iter()
        .filter(|&step| !state.has_lost_contest(step));
    let nodes = steps.map(|step| &state[step]);
    nodes.filter(|node| node.is_writing_agent() && node.phase == Phase::Done)
}

/// Gives the answers of a repo's writers, the oldest first. Those of earlier attempts count too,
/// since an answer to rework may speak of nothing else.
pub fn answers(state: &State, folder: &RunFolder, repo: &RepoId) -> Result<Vec<String>> {
    let mut writers: Vec<_> = accepted_writers(state)
        .filter(|node| node.terms().repo == *repo)
        .collect();
    writers.sort_by_key(|node| node.history.attempts.last().map(|attempt| attempt.started));
    let mut answers = Vec::new();
    for node in writers {
        if let Some(stem) = state.find(node.id()).map(|step| state.file_stem(step)) {
            for attempt in 1..node.attempt_count() {
                let earlier = folder.read(&answer_beside(&format!("logs/{stem}.{attempt}.log")));
                answers.extend(earlier.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
            }
        }
        answers.push(folder.text(node.round.answer.as_ref())?);
    }
    Ok(answers)
}

/// Gives the last word on each item, by its number.
fn last_words(state: &State, folder: &RunFolder) -> Result<HashMap<usize, ItemReply>> {
    let answers = answers(state, folder, &RepoId::Project)?;
    Ok(answers
        .iter()
        .flat_map(|it| ItemReply::all_in(it))
        .collect())
}

/// Gives the ids of the comments that a writer has replied to. The others are still open.
pub fn answered_comments(state: &State, folder: &RunFolder) -> Result<HashSet<String>> {
    let items = state.header.ticket.as_ref().map_or(&[][..], Ticket::items);
    let said = last_words(state, folder)?;
    let answered = items
        .iter()
        .zip(1..)
        .filter(|(_, number)| said.contains_key(number));
    Ok(answered
        .flat_map(|(item, _)| item.comments.clone())
        .collect())
}

/// Gives each item of the run's review with the last word on it. A run without a writer has none.
pub fn item_replies(resolver: Resolver) -> Result<Vec<(ReviewItem, ItemReply)>> {
    let state = resolver.state;
    let items = state.header.ticket.as_ref().map_or(&[][..], Ticket::items);
    if items.is_empty() || accepted_writers(state).next().is_none() {
        return Ok(Vec::new());
    }
    let mut said = last_words(state, resolver.folder())?;
    let has_changed = state.deltas().any(|delta| !delta.changes.is_empty())
        || state
            .branches
            .values()
            .any(|branch| !branch.commits.is_empty());
    let not_fixed = |text: &str| ItemReply {
        result: ItemResult::NotFixed,
        text: text.into(),
    };
    let reply_to = |(item, number): (&ReviewItem, usize)| {
        let reply = match said.remove(&number) {
            None => not_fixed("the agent has not said what it did about this."),
            Some(reply) if reply.result == ItemResult::Fixed && !has_changed => not_fixed(
                &format!("nothing has changed, though the agent says: {}", reply.text),
            ),
            // Words do not make a check pass.
            Some(reply) if reply.result == ItemResult::Answered && item.comments.is_empty() => {
                not_fixed(&reply.text)
            }
            Some(reply) => reply,
        };
        (item.clone(), reply)
    };
    Ok(items.iter().zip(1..).map(reply_to).collect())
}

pub fn unmet(resolver: Resolver) -> Result<Vec<String>> {
    let mut replies = item_replies(resolver)?;
    replies.retain(|(_, reply)| reply.result == ItemResult::NotFixed);
    let worded = |(item, reply): &(ReviewItem, ItemReply)| {
        format!("Not fixed ({}): {}", item.label, reply.text)
    };
    Ok(replies.iter().map(worded).collect())
}
