use super::EarlyAnswer;
use crate::engine::{State, Step};
use crate::model::{Event, RunStatus, choice};
use crate::text::excerpt;
use serde::{Deserialize, Serialize};

/// What `--answer` and `--yes` have said to questions that are still to come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlyAnswers {
    pub answers: Vec<EarlyAnswer>,
    /// Whether optional gates get their first choice.
    pub yes: bool,
    /// The gates that none of these may pass, since what they show has been edited badly.
    pub withheld: Vec<String>,
}

impl EarlyAnswers {
    /// An answer to a question that is open now. Each is used once, and none in a run that is to
    /// stop.
    pub fn take(&mut self, state: &State) -> Option<Event> {
        if state.halt.is_some() || state.closing.is_some() {
            return None;
        }
        self.spread_over_groups(state);
        let fitting = self
            .answers
            .iter()
            .enumerate()
            .find_map(|(position, answer)| {
                if self.withheld.contains(&answer.step) && choice::passes_gate(&answer.choice) {
                    return None;
                }
                let question = state.question(state.find(&answer.step)?)?;
                Some((position, answer.event(&question.choices)?))
            });
        if let Some((position, event)) = fitting {
            let answer = self.answers.remove(position);
            self.withheld.retain(|gate| *gate != answer.step);
            return Some(event);
        }
        let is_free = |gate: &Step| !self.withheld.contains(&state[*gate].spec.id);
        state
            .asking()
            .take_while(|_| self.yes)
            .filter(is_free)
            .find_map(|gate| {
                let question = state.question(gate).filter(|question| question.optional)?;
                let choice = question.choices.first()?.clone();
                Some(Event::Answered {
                    step: state[gate].id().into(),
                    choice,
                    note: None,
                })
            })
    }

    /// For a resume. `None` once no failed step holds up the run.
    pub fn take_or_retry(&mut self, state: &State) -> Option<Event> {
        let failed = state.blocked().next().filter(|_| state.halt.is_none())?;
        let retry = || Event::Answered {
            step: state[failed].id().into(),
            choice: choice::RETRY.into(),
            note: None,
        };
        Some(self.take(state).unwrap_or_else(retry))
    }

    /// A warning for each answer that is left when the run ends. A resume does not inherit them.
    pub fn unused(&self, status: RunStatus) -> impl Iterator<Item = String> {
        let until = if status == RunStatus::Succeeded {
            ""
        } else {
            " before the run broke off"
        };
        self.answers
            .iter()
            .map(move |EarlyAnswer { step, choice, note }| {
                let note = note
                    .as_ref()
                    .map(|note| format!(":{}", excerpt(note, 200)))
                    .unwrap_or_default();
                format!("`--answer {step}={choice}{note}` was not used: no question took it{until}")
            })
    }

    /// Makes an answer for a group into one for each step that has failed inside it.
    fn spread_over_groups(&mut self, state: &State) {
        let spread = |answer: EarlyAnswer| {
            let group = state.find(&answer.step);
            let failed = state
                .blocked()
                .chain(state.asking())
                .filter(|&step| state[step].failure.is_some());
            let inside = failed.filter(|&step| {
                state
                    .ancestors(step)
                    .any(|ancestor| Some(ancestor) == group)
            });
            let each: Vec<EarlyAnswer> = inside
                .map(|step| EarlyAnswer {
                    step: state[step].id().into(),
                    ..answer.clone()
                })
                .collect();
            if each.is_empty() { vec![answer] } else { each }
        };
        self.answers = std::mem::take(&mut self.answers)
            .into_iter()
            .flat_map(spread)
            .collect();
    }
}
