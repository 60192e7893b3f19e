//! What the watcher can do for a ticket.

use super::ticket::{Claim, Job, Ticket};
use crate::forge::{Note, Place};
use crate::model::PullRequestState;
use crate::text::dollars;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Claim(Claim),
    /// Starts the job's run, or resumes it, with `share` dollars to spend.
    Start {
        job: Box<Job>,
        share: f64,
        command: Option<String>,
    },
    Answer {
        run: String,
        step: String,
        asked: u64,
        choice: String,
        note: Option<String>,
        command: String,
    },
    /// Stops the ticket's runs. If `commands` ask for that, the label's `event` starts no other.
    Stop {
        commands: Vec<String>,
        event: Option<String>,
    },
    /// Records that the pull request is merged or closed, and frees the runs' trees.
    Finish(PullRequestState),
    /// Posts a note, or rewrites the comment with the id `former`.
    Post {
        place: Place,
        note: Note,
        former: Option<String>,
    },
    /// Tells only the watcher's own user why nothing happens.
    Mention(String),
}

impl Action {
    pub fn record(&self, ticket: &mut Ticket) {
        match self {
            Self::Claim(claim) => ticket.claim = Some(claim.clone()),
            Self::Start { job, command, .. } => {
                ticket
                    .jobs
                    .retain(|it| it.assignment.job != job.assignment.job);
                ticket.jobs.push((**job).clone());
                ticket.heeded.extend(command.clone());
            }
            Self::Answer { command, .. } if !ticket.heeded.contains(command) => {
                ticket.heeded.push(command.clone())
            }
            Self::Stop { commands, event } => {
                ticket.jobs.iter_mut().for_each(|job| job.is_stopped = true);
                ticket.heeded.extend_from_slice(commands);
                if let Some(event) = event.clone() {
                    ticket.claim = Some(Claim {
                        event,
                        may_start: false,
                    });
                }
            }
            Self::Finish(state) => ticket.pull_state = *state,
            Self::Answer { .. } | Self::Post { .. } | Self::Mention(_) => {}
        }
    }

    pub fn words(&self) -> String {
        match self {
            Self::Claim(_) => "claim it".into(),
            Self::Start { job, share, .. } => match (&job.run, &job.follow_up, dollars(*share)) {
                (Some(run), _, share) => format!("resume {} with up to {share}", run.id),
                (None, Some(cause), share) => {
                    format!(
                        "start {} on pull request {} with up to {share}",
                        job.playbook, cause.pull
                    )
                }
                (None, None, share) => format!("start {} with up to {share}", job.playbook),
            },
            Self::Answer { step, choice, .. } => format!("answer {step} with {choice}"),
            Self::Stop { .. } => "stop its work".into(),
            Self::Finish(state) => format!("record its pull request as {}", state.name()),
            Self::Post { note, former, .. } => {
                let verb = if former.is_some() { "update" } else { "post" };
                format!(
                    "{verb} the {}",
                    note.key.split('-').next().unwrap_or_default()
                )
            }
            Self::Mention(words) => words.clone(),
        }
    }
}
