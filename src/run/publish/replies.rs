//! Replies once in each thread that a follow-up was given.

use super::finished::forge_of;
use crate::engine::State;
use crate::forge::Reply;
use crate::model::{BranchStart, Ticket};
use crate::process::Launcher;
use crate::resolve::{answered_comments, review_replies};
use crate::run::branch::secrets_of;
use crate::run::drive::dispatcher::Dispatcher;
use anyhow::Result;
use indexmap::IndexMap;

/// It waits for a later delivery if the run has a commit that is not in the pull request yet.
pub async fn reply(
    dispatcher: &Dispatcher,
    snapshot: &State,
    start: &BranchStart,
    launcher: &Launcher,
) -> Result<()> {
    let Some(Ticket::PullRequest { number, items, .. }) = &snapshot.header.ticket else {
        return Ok(());
    };
    let known = dispatcher
        .recorder()
        .read(|state| state.branches[&start.repo].clone());
    let commit = known.commits.last();
    if items.iter().all(|item| item.comments.is_empty()) || (commit.is_some() && !known.is_proposed)
    {
        return Ok(());
    }
    let run = &dispatcher.recorder().run;
    let commit = known.pushed.as_ref().or(commit);
    let occasion = format!("{} {}", run.id, commit.map_or("", String::as_str));
    let answered = dispatcher.resolve(|resolver| answered_comments(resolver.state, &run.folder))?;
    let footer = match commit {
        Some(commit) => format!("Written by an agent, with flow. The commit is {commit}."),
        None => "Written by an agent, with flow. There is no new commit.".into(),
    };
    let secrets = secrets_of(dispatcher, &start.repo).await?;
    let mut replies: IndexMap<_, Reply> = IndexMap::new();
    for (item, text) in dispatcher.resolve(|resolver| review_replies(resolver, &secrets))? {
        if item.comments.is_empty() {
            continue;
        }
        let reply = replies.entry(item.thread.clone()).or_insert_with(|| Reply {
            thread: item.thread.clone(),
            occasion: occasion.clone(),
            answers: Vec::new(),
            text: String::new(),
            footer: footer.clone(),
        });
        let comments = item.comments.into_iter();
        reply
            .answers
            .extend(comments.filter(|id| answered.contains(id)));
        // The conversation gets one reply for all its comments.
        if item.thread.is_none() {
            reply.text += &format!("To {}. ", item.label);
        }
        reply.text += &format!("{text}\n\n");
    }
    let forge = forge_of(snapshot, start, dispatcher.config(), launcher).await?;
    forge
        .reply(*number, &Vec::from_iter(replies.into_values()))
        .await
}
