//! An open question, with all that an answer to it is about.

use super::html::html;
use super::offers;
use crate::engine::{State, Step, editable};
use crate::folder::digest;
use crate::store::Run;
use crate::text::without_colours;
use crate::view::markdown::escape;
use crate::view::question::{background_up_to, shown_steps};
use serde_json::{Value as Json, json};

pub(super) fn question(run: &Run, state: &State, step: Step) -> Option<Json> {
    let node = &state[step];
    let question = state.question(step)?;
    // The digest is taken first, so that an edit between the two reads gets the answer refused.
    let shown = shown_digest(run, state, step);
    let mut grounds = background_up_to(usize::MAX, run, state, step, &question);
    let editable = editable::offered(state, step).filter(|_| node.round.failure.is_none());
    let editable: Vec<Step> = editable.collect();
    let is_edited = |step: &&Step| {
        let round = &state[**step].round;
        let content = round.answer.as_ref().and_then(|it| run.read(&it.file).ok());
        let digests = round.person.answer_digest.as_ref().zip(content);
        digests.is_some_and(|(known, content)| *known != digest(&content))
    };
    let edited: Vec<Step> = editable.iter().filter(is_edited).copied().collect();
    // A text step that lays an answer out is only redone once the edit is taken in.
    for &unseen in edited
        .iter()
        .filter(|&&it| !shown_steps(state, &question).any(|seen| seen == it))
    {
        let text = run
            .text(state[unseen].round.answer.as_ref())
            .unwrap_or_default();
        let heading = escape(state[unseen].id());
        grounds = format!(
            "## {heading}, as edited\n\n{}\n\n{grounds}",
            textwrap::indent(&text, "    ")
        );
    }
    let id = |&step: &Step| state[step].id();
    Some(json!({
        "step": node.id(),
        "asked": node.history.question.record,
        "digest": shown,
        "text": without_colours(&question.text),
        "choices": offers::choices(state, &question),
        "grounds": html(&grounds),
        "exact_grounds": without_colours(&grounds),
        "is_failure": node.round.failure.is_some() && node.agents_question().is_none(),
        "is_agents": node.agents_question().is_some(),
        "editable": editable.iter().map(id).collect::<Json>(),
        "edited": edited.iter().map(id).collect::<Json>(),
    }))
}

/// Gives a digest of the answers that a question is about, as they are on the disk now.
pub fn shown_digest(run: &Run, state: &State, step: Step) -> String {
    let files = files_behind(state, step).into_iter();
    let digests = files.map(|file| digest(&run.read(file).unwrap_or_default()));
    digest(String::from_iter(digests).as_bytes())
}

/// Names the files of the answers that a question shows, or offers for editing.
pub(super) fn files_behind(state: &State, step: Step) -> Vec<&String> {
    let question = state.question(step).unwrap_or_default();
    let steps = shown_steps(state, &question).chain(editable::offered(state, step));
    let answers = steps.filter_map(|step| state[step].round.answer.as_ref());
    answers.map(|answer| &answer.file).collect()
}
