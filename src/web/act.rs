//! The routes that act on a run.

use super::command;
use super::command::RaisedLimits;
use super::comments::Comment;
use super::review;
use super::site::{Selector, Site};
use crate::engine::{State, Step, editable};
use crate::model::RunStatus;
use crate::run::{refuse_own_steps, send_instruction};
use crate::store::Run;
use crate::store::control::{Edit, Instruction};
use crate::text::some_of;
use crate::view::web::inbox;
use crate::view::web::question::shown_digest;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Gives the same answer to each of the questions.
    Answer {
        questions: Vec<ShownQuestion>,
        choice: String,
        note: Option<String>,
        /// Whether to resume the run afterwards, if no process drives it.
        #[serde(default)]
        resume: bool,
    },
    Edit(Edit),
    Tell {
        step: String,
        text: String,
    },
    /// Keeps a comment until it is sent. A comment with no text is removed.
    SaveComment {
        comment: Comment,
    },
    /// Sends comments on lines to the agents. Without `agreed`, it only says what would happen.
    Review {
        comments: Vec<Comment>,
        agreed: Option<String>,
        #[serde(default)]
        limits: RaisedLimits,
    },
    Resume {
        #[serde(default)]
        limits: RaisedLimits,
    },
    Stop,
    Undo,
    Publish,
    Dismiss,
}

/// The question that a person has seen.
#[derive(Deserialize)]
pub struct ShownQuestion {
    step: String,
    asked: u64,
    /// The digest of the answers that were shown with the question.
    digest: String,
}

/// Carries out an action, and gives what the page should tell the person.
pub fn act(site: &Site, selector: &Selector, action: Action) -> Result<Json> {
    let run = &site.run(selector)?;
    refuse_own_steps(run)?;
    let notice = match action {
        Action::Answer {
            questions,
            choice,
            note,
            resume,
        } => {
            let Answered {
                is_heard,
                asks_again,
            } = answer(run, questions, &choice, note)?;
            if resume && !is_heard && !run.is_live() {
                command::resume(run, Vec::new())
                    .context("the answer is kept, but the run has not resumed")?;
            }
            if asks_again {
                "The edit on disk is taken in, and changes what the gate shows. Answer once it asks again."
            } else if resume || is_heard {
                ""
            } else {
                "The answer is kept until the run is resumed."
            }
        }
        Action::Edit(edit) => send_instruction(run, Instruction::Edit(edit)).map(|_| "")?,
        Action::Tell { step, text } => {
            send_instruction(run, Instruction::Tell { step, text })?;
            "The agent gets the message through the team tools, or else with its next attempt."
        }
        Action::Review {
            comments,
            agreed,
            limits,
        } => return review::review(site, run, &comments, agreed, &limits),
        Action::SaveComment { comment } => comment.save(run).map(|()| "")?,
        Action::Dismiss => inbox::dismiss(run).map(|()| "")?,
        Action::Resume { limits } => {
            command::resume(run, limits.flags(&run.state()?)?).map(|()| "")?
        }
        // `flow stop` would wait for the run's end, which may be this server's too.
        Action::Stop if site.ends_with(run) => {
            send_instruction(run, Instruction::Stop).map(|_| "")?
        }
        Action::Stop => command::on_run(run, "stop", &[]).map(|_| "")?,
        Action::Undo => command::on_run(run, "undo", &[]).map(|_| "")?,
        Action::Publish => match command::on_run(run, "pr", &[]) {
            // The run's banner gives the reason for a failure that the run has recorded.
            Err(error) if run.state()?.status != RunStatus::Failed => return Err(error),
            _ => "",
        },
    };
    Ok(notice.into())
}

#[derive(Default)]
struct Answered {
    /// Whether a live process took the answer.
    is_heard: bool,
    /// Whether an edit has closed the question in the answer's place.
    asks_again: bool,
}

/// Answers each question, even if another is refused.
fn answer(
    run: &Run,
    questions: Vec<ShownQuestion>,
    choice: &str,
    note: Option<String>,
) -> Result<Answered> {
    let mut answered = Answered::default();
    let mut refusals = Vec::new();
    let state = &run.state()?;
    for ShownQuestion {
        step,
        asked,
        digest,
    } in questions
    {
        let is_open = |&it: &_| state.question(it).is_some();
        let open = state.find(&step).filter(is_open);
        if open.is_some_and(|it| shown_digest(run, state, it) != digest) {
            refusals.push(format!(
                "what `{step}` shows has changed; read it again first"
            ));
            continue;
        }
        let instruction = Instruction::Answer {
            step,
            choice: choice.into(),
            note: note.clone(),
            asked: Some(asked),
        };
        match send_instruction(run, instruction) {
            Ok(has_owner) => answered.is_heard = has_owner,
            Err(_) if open.is_some_and(|gate| has_taken_edit_in(run, state, gate)) => {
                answered.asks_again = true
            }
            Err(refusal) => refusals.push(format!("{refusal:#}")),
        }
    }
    ensure!(refusals.is_empty(), some_of(&refusals));
    Ok(answered)
}

/// Whether one of the answers that the gate offers for editing has been replaced since `before`.
fn has_taken_edit_in(run: &Run, before: &State, gate: Step) -> bool {
    let Ok(now) = run.state() else {
        return false;
    };
    editable::offered(before, gate).any(|step| {
        let [old, new] = [before, &now].map(|state| &state[step].round.person.answer_digest);
        now[step].attempt_count() == before[step].attempt_count() && new.is_some() && new != old
    })
}
