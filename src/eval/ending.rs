//! What the state of a trial's run means for the trial.

use super::Grade;
use crate::engine::{State, StepState};
use crate::model::FailureCause::{AnswerTooLong, ContextOverflow, OutOfTime, OutOfTurns};
use crate::model::{Halt, Kind, MEMORY_GATE, Outcome, RunStatus};

/// A run that waits for a quota or for memory can go on later. One at a gate never will.
pub fn is_over(state: &State) -> bool {
    match state.status {
        RunStatus::Succeeded | RunStatus::Failed | RunStatus::Stopped => true,
        RunStatus::Paused => state.asking().any(|gate| state[gate].id() != MEMORY_GATE),
        RunStatus::Running | RunStatus::Interrupted => false,
    }
}

/// Why the run failed, if that was not the contender's doing.
pub fn fault(state: &State) -> Option<(Grade, String)> {
    if state.status != RunStatus::Failed {
        return None;
    }
    if let Some(Halt::Broken(reason)) = &state.process.halt {
        return Some((Grade::RunFault, reason.clone()));
    }
    state.blocked().find_map(|step| fault_of(&state[step]))
}

fn fault_of(step: &StepState) -> Option<(Grade, String)> {
    let (_, outcome) = step.history.attempts.last()?.ended.as_ref()?;
    let failure = outcome.failure()?;
    if let Some(OutOfTurns | OutOfTime | AnswerTooLong | ContextOverflow) = failure.cause {
        return None;
    }
    let gave_no_answer = step.spec.kind == Kind::Agent && step.round.answer.is_none();
    let grade = match outcome {
        Outcome::Unready(_) => Grade::InstallFault,
        Outcome::Fault(_) | Outcome::Quota { .. } if step.spec.kind != Kind::Command => {
            Grade::ProviderFault
        }
        Outcome::Failed(_) if gave_no_answer => Grade::ProviderFault,
        _ => return None,
    };
    Some((grade, failure.reason.clone()))
}
