//! The words of the watcher's comments. A note's key says how often it is posted.

use super::ticket::{Job, OpenQuestion, Stage, Ticket};
use crate::folder::digest;
use crate::forge::Note;
use crate::text::dollars;

const RETRY: &str = "Reply `/flow retry` to try again.";
const ASK: &str = "A review, or a comment that starts with `/flow`, has flow go on.";

pub fn status_key(event: &str) -> String {
    format!("status-{event}")
}

/// Gives the one comment that is kept up to date, once there is a run.
pub fn status(ticket: &Ticket) -> Option<Note> {
    let first = ticket
        .jobs
        .iter()
        .rposition(|job| job.follow_up.is_none())?;
    let jobs = &ticket.jobs[first..];
    let own = jobs[0].run.as_ref()?;
    let runs = || jobs.iter().flat_map(|job| &job.run);
    let mut lines = vec![format!(
        "flow has taken this issue, with the playbook `{}`.\n",
        jobs[0].playbook
    )];
    lines.extend(runs().map(|run| format!("- `{}`: {}", run.id, run.progress)));
    let cost: f64 = runs().map(|run| run.cost).sum();
    if cost > 0.0 {
        lines.push(format!("\nThe reported cost is {}.", dollars(cost)));
    }
    if let Some(pull) = &own.pull {
        lines.push(format!(
            "\nThe pull request is {}: {}",
            ticket.pull_state.name(),
            pull.url
        ));
    }
    let has_only_words = own.stage == Stage::Succeeded && own.pull.is_none();
    Some(Note {
        key: status_key(&jobs[0].event),
        text: lines.join("\n"),
        quoted: if has_only_words {
            own.ending.clone()
        } else {
            String::new()
        },
        footer: if ticket.is_under_way() {
            "Reply `/flow stop` to stop it."
        } else {
            ""
        }
        .into(),
    })
}

pub fn question(job: &Job, question: &OpenQuestion) -> Note {
    let identity = serde_json::json!([job.assignment.job, question.step, question.asked]);
    // An agent may have named a choice, and flow's own words must not carry more than a name.
    let is_plain = |c: char| c.is_alphanumeric() || " -_.:".contains(c);
    let plain = question
        .choices
        .iter()
        .filter(|it| it.chars().all(is_plain));
    let commands = Vec::from_iter(plain.map(|choice| format!("`/flow {choice}`"))).join(", ");
    Note {
        key: format!(
            "question-{}",
            &digest(identity.to_string().as_bytes())[..16]
        ),
        text: "flow needs an answer.".into(),
        quoted: question.text.clone(),
        footer: format!("Reply with one of {commands}. A note may follow the choice."),
    }
}

/// Replies to a command that makes none of the choices of `asked`.
pub fn correction(asked: &Note, command: &str) -> Note {
    Note {
        key: format!("correction-{command}"),
        text: "That is none of the choices, or it is `answer` with no text after it.".into(),
        footer: asked.footer.clone(),
        ..Note::default()
    }
}

pub fn repetition(command: &str) -> Note {
    Note {
        key: format!("reminder-{command}"),
        text: "A command does not count once its comment is edited, or on GitLab has an emoji."
            .into(),
        footer: "Repeat it in a new comment.".into(),
        ..Note::default()
    }
}

pub fn playbooks(event: &str, names: &[String]) -> Note {
    let commands = Vec::from_iter(names.iter().map(|name| format!("`/flow {name}`"))).join(", ");
    Note {
        key: format!("question-{event}"),
        text: "flow cannot tell from the title which playbook fits.".into(),
        footer: format!("Reply with one of {commands}."),
        ..Note::default()
    }
}

pub fn edited(event: &str) -> Note {
    Note {
        key: format!("warning-{event}"),
        text: "Someone without write access may have edited this issue since it was labelled."
            .into(),
        footer: "Read it, and then remove the label and set it again.".into(),
        ..Note::default()
    }
}

/// Says why a job is at a standstill.
pub fn failure(job: &Job) -> Note {
    let id = &job.assignment.job;
    let (key, text, quoted) = match &job.refusal {
        Some(refusal) => (
            format!("refusal-{id}"),
            "flow could not start the run.",
            refusal.clone(),
        ),
        None => (
            format!("ending-{id}-{}", job.starts.len()),
            "The run has not finished, and needs a person.",
            job.run
                .as_ref()
                .map(|run| run.ending.clone())
                .unwrap_or_default(),
        ),
    };
    let footer = if job.follow_up.is_some() { ASK } else { RETRY };
    Note {
        key,
        text: text.into(),
        quoted,
        footer: footer.into(),
    }
}

/// It is said once between one word from a person and the next.
pub fn needs_person(ticket: &Ticket, reason: &str, quoted: String) -> Note {
    let requests = ticket.jobs.iter().filter(|job| job.is_asked_for()).count();
    Note {
        key: format!("handover-{requests}"),
        text: format!("This pull request needs a person, since {reason}."),
        quoted,
        footer: ASK.into(),
    }
}
