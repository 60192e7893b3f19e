//! The answer that one attempt has given, whatever has become of its step since.

use super::html::{html, plain, verbatim};
use crate::engine::{State, Step};
use crate::model::{Answer, EARLIER_ANSWER, Kind, answer_beside, log_name};
use crate::store::Run;
use crate::text::without_colours;
use serde::de::IgnoredAny;

/// Deeper JSON is indented no further, so that its size stays in proportion.
const MAX_DEPTH: usize = 20;

/// Gives the answer as HTML, and as it was written. A gate's answer is the person's choice and note.
pub fn of_attempt(run: &Run, state: &State, step: Step, number: u32) -> (String, String) {
    let node = &state[step];
    let text = file(run, state, step, number).map(|file| whole(run, &file));
    let text = without_colours(&text.unwrap_or_default());
    let mut shown = match node.spec.kind {
        _ if text.is_empty() => String::new(),
        Kind::Command => verbatim(&text),
        _ if serde_json::from_str::<IgnoredAny>(&text).is_ok() => verbatim(&indented(&text)),
        _ => html(&text),
    };
    if number == node.attempt_count() {
        let person = &node.round.person;
        let answered = person.choice.iter().chain(&person.note).cloned();
        shown += &html(&Vec::from_iter(answered).join(": "));
    }
    (shown, plain(&text))
}

fn file(run: &Run, state: &State, step: Step, number: u32) -> Option<String> {
    let node = &state[step];
    let is_latest = number == node.attempt_count();
    let writes_own = matches!(node.spec.kind, Kind::Agent | Kind::Command | Kind::Text);
    let Some(record) = node.history.attempt(number).filter(|_| writes_own) else {
        let answer = node.round.answer.as_ref().filter(|_| is_latest);
        return answer.map(|answer| answer.file.clone());
    };
    let name = |attempt, part| log_name(&state.file_stem(step), attempt, part);
    let own = record.answer.as_ref().filter(|answer| answer.bytes > 0);
    // The step's own file is preferred while it is this attempt's, since a person may have edited it.
    if node.spec.kind == Kind::Agent && (!is_latest || own.is_none()) {
        return Some(answer_beside(&name(number, "log")));
    }
    let own = own?.file.clone();
    let later = number + 1..=node.attempt_count();
    let mut moved = later.map(|attempt| name(attempt, EARLIER_ANSWER));
    let is_replaced = node.history.attempts[number as usize..]
        .iter()
        .any(|later| later.answer.is_some());
    moved
        .find(|file| run.size(file) > 0)
        .or((!is_replaced).then_some(own))
}

/// Reads a file of the run's up to the limit for answers. The text is empty if there is no such file.
pub(super) fn whole(run: &Run, file: &str) -> String {
    let answer = Answer {
        file: file.into(),
        bytes: run.size(file),
    };
    run.text(Some(&answer))
        .unwrap_or_else(|error| format!("{error:#}"))
}

/// Lays valid JSON out without parsing it, so that each number and each key stays as it was written.
fn indented(json: &str) -> String {
    let mut laid_out = String::new();
    let (mut depth, mut is_in_string, mut is_escaped) = (0_usize, false, false);
    let mut last = ' ';
    for c in json.chars() {
        if is_in_string {
            is_in_string = is_escaped || c != '"';
            is_escaped = !is_escaped && c == '\\';
        } else if c.is_whitespace() {
            continue;
        } else {
            let (has_opened, closes) = ("[{".contains(last), "]}".contains(c));
            depth = (depth + usize::from(has_opened)).saturating_sub(closes.into());
            if last == ',' || has_opened != closes {
                laid_out += "\n";
                laid_out += &"  ".repeat(depth.min(MAX_DEPTH));
            } else if last == ':' {
                laid_out += " ";
            }
            (last, is_in_string) = (c, c == '"');
        }
        laid_out.push(c);
    }
    laid_out
}
