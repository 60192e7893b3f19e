use crate::engine::{LAST_CHECK, State, Step};
use crate::model::{
    Event, Kind, MEMORY_GATE, Problem, Question, RunStatus, START_GATE, choice, read_tasks,
};
use crate::playbook::{Plan, PlannedStep};
use crate::template::is_template;
use crate::text::{excerpt, shell_word};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// `STEP=CHOICE[:NOTE]`, which may be given before the step has asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlyAnswer {
    pub step: String,
    pub choice: String,
    pub note: Option<String>,
}

impl FromStr for EarlyAnswer {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        // An instance's id may hold any character, but only between brackets.
        let is_outside_brackets =
            |&(at, _): &(usize, &str)| text[..at].rfind('[') <= text[..at].rfind(']');
        let Some((at, _)) = text.match_indices('=').find(is_outside_brackets) else {
            return Err(Problem::new("an answer needs a gate and a choice")
                .help("write it as in `approval=approve` or `approval=revise:NOTE`"));
        };
        let answer = &text[at + 1..];
        let (choice, note) = answer.split_once(':').unwrap_or((answer, ""));
        Ok(Self {
            step: text[..at].into(),
            choice: choice.into(),
            note: (!note.trim().is_empty()).then(|| note.into()),
        })
    }
}

impl fmt::Display for EarlyAnswer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.step, self.choice)?;
        self.note.iter().try_for_each(|note| write!(f, ":{note}"))
    }
}

impl EarlyAnswer {
    /// Refuses an answer that no question of the playbook could take.
    pub fn check(&self, plan: &Plan) -> Result<(), Problem> {
        match choices(plan, &self.step)? {
            Some(choices) if self.event(&choices).is_none() => Err(self.unknown_choice(&choices)),
            Some(choices) if choices.contains(&choice::RETRY.into()) => self.check_text(),
            _ => Ok(()),
        }
    }

    /// Gives the event that answers the open `question` of `step`.
    pub(in crate::run) fn event_for(
        &self,
        state: &State,
        step: Step,
        question: &Question,
    ) -> Result<Event, Problem> {
        if state[step].agents_question().is_some() {
            self.check_text()?;
        }
        let event = self.event(&question.choices);
        let mut event = event.ok_or_else(|| self.unknown_choice(&question.choices))?;
        // A command cannot read a note, so the work goes back to the step that it revises.
        if let Event::Answered { choice, note, .. } = &mut event
            && choice == choice::RETRY
            && note.is_some()
            && state.writer_behind(step).is_some()
        {
            *choice = choice::REVISE.into();
        }
        Ok(event)
    }

    fn check_text(&self) -> Result<(), Problem> {
        if self.choice == choice::ANSWER && self.note.is_none() {
            let example = shell_word(&format!("{}=answer:YOUR ANSWER", self.step));
            return Err(Problem::new("the answer has no text").help(format!("write {example}")));
        }
        Ok(())
    }

    /// Gives the answer's event, if it is one of `choices`. A choice may itself hold a colon.
    fn event(&self, choices: &[String]) -> Option<Event> {
        let step = self.step.clone();
        let whole = self
            .note
            .as_ref()
            .map(|note| format!("{}:{note}", self.choice));
        if let Some(choice) = whole.filter(|whole| choices.contains(whole)) {
            return Some(Event::Answered {
                step,
                choice,
                note: None,
            });
        }
        let is_offered = choices.contains(&self.choice);
        is_offered.then(|| Event::Answered {
            step,
            choice: self.choice.clone(),
            note: self.note.clone(),
        })
    }

    fn unknown_choice(&self, choices: &[String]) -> Problem {
        Problem::unknown(
            &format!("`{}` choice", self.step),
            &self.choice,
            choices.iter().map(String::as_str),
        )
    }
}

/// Lists the choices that the step may offer, or `None` if they are only known once it asks.
fn choices(plan: &Plan, id: &str) -> Result<Option<Vec<String>>, Problem> {
    if id == MEMORY_GATE || (id == START_GATE && plan.keys.confirm.is_true()) {
        return Ok(Some(Question::gate_choices(Vec::new(), false)));
    }
    let (name, rest) = id.split_at(id.find(['[', '/']).unwrap_or(id.len()));
    if name == LAST_CHECK {
        return Ok(Some(Question::failure_choices(false)));
    }
    let unknown = || Problem::unknown("gate or step", name, plan.steps.keys().map(String::as_str));
    let step = plan.steps.get(name).ok_or_else(unknown)?;
    let keys = &step.keys;

    let is_instance = rest.starts_with('[') && (keys.for_each.is_set() || keys.swarm.is_set());
    let inside = if is_instance {
        rest.split_once("]/").map(|(_, inside)| inside)
    } else {
        rest.strip_prefix('/')
    };
    if let (Some(inside), Some(inner)) = (inside, &step.inner) {
        return choices(inner, inside);
    }
    if !(rest.is_empty() || (is_instance && rest.ends_with(']'))) {
        return Err(Problem::new(format!("`{name}` has nothing called `{id}`"))
            .help("`flow show` lists the steps"));
    }
    if step.kind == Kind::Gate && keys.for_each.is_set() && !is_instance {
        return Err(Problem::new(format!("`{name}` is a gate for each item"))
            .help(format!("name one, as in `{name}[ID]=approve`")));
    }
    if is_instance && let Some(ids) = listed_ids(step).filter(|ids| !ids.contains(&id.into())) {
        return Err(Problem::unknown(
            "instance",
            id,
            ids.iter().map(String::as_str),
        ));
    }

    // Which entrants can win is only known once they have ended.
    if keys.pick.is_set() && !is_instance {
        let Some(ids) = listed_ids(step) else {
            return Ok(None);
        };
        let entrants = ids
            .iter()
            .map(|id| id[name.len() + 1..id.len() - 1].to_owned());
        let others = Question::failure_choices(false)
            .into_iter()
            .chain([choice::STOP.into()]);
        return Ok(Some(entrants.chain(others).collect()));
    }
    if step.kind == Kind::Gate {
        let own: Option<Vec<String>> = keys
            .choices
            .items()
            .iter()
            .map(|choice| choice.fixed().cloned())
            .collect();
        return Ok(own.map(|own| Question::gate_choices(own, keys.revise.is_set())));
    }
    let mut choices = Question::failure_choices(false);
    choices.extend([choice::KEEP, choice::LAND, choice::STOP].map(String::from));
    if step.keys.role.is_set() || step.keys.roles.is_set() || step.inner.is_some() {
        choices.extend([choice::ANSWER, choice::REVISE].map(String::from));
    }
    Ok(Some(choices))
}

/// Lists the ids of a fan-out's instances, if its list is written out and cannot grow.
/// An invalid list gives `None`, and is refused where it is used.
fn listed_ids(step: &PlannedStep) -> Option<Vec<String>> {
    let list = step.keys.for_each.get()?.to_json();
    let tasks = read_tasks(&list, &step.keys.offered_roles(), usize::MAX).ok()?;
    let ids: Vec<String> = tasks
        .iter()
        .map(|task| format!("{}[{}]", step.id, task.id))
        .collect();
    let has_computed_item = list
        .as_array()?
        .iter()
        .any(|item| item.as_str().is_some_and(is_template));
    let may_differ =
        step.keys.swarm.is_set() || has_computed_item || ids.iter().any(|id| is_template(id));
    (!may_differ).then_some(ids)
}

/// What `--answer` and `--yes` have said to questions that are still to come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlyAnswers {
    pub answers: Vec<EarlyAnswer>,
    /// Whether optional gates get their first choice.
    pub yes: bool,
    /// The gates that no early answer may pass, since what they show has an invalid edit.
    pub withheld: Vec<String>,
}

impl EarlyAnswers {
    /// Takes an early answer to a question that is open now. Each answer is used once, and none is
    /// used in a run that is stopping.
    pub fn take(&mut self, state: &State) -> Option<Event> {
        if !state.takes_answers() {
            return None;
        }
        self.expand_group_answers(state);
        let fitting = self
            .answers
            .iter()
            .enumerate()
            .find_map(|(position, answer)| {
                if self.withheld.contains(&answer.step) && choice::passes_gate(&answer.choice) {
                    return None;
                }
                let step = state.find(&answer.step)?;
                let event = answer.event_for(state, step, &state.question(step)?);
                Some((position, event.ok()?))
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

    /// Takes an early answer, or else a retry, while a failed step holds up a resumed run.
    pub fn take_or_retry(&mut self, state: &State) -> Option<Event> {
        let failed = state
            .blocked()
            .next()
            .filter(|_| state.process.halt.is_none())?;
        let retry = || Event::Answered {
            step: state[failed].id().into(),
            choice: choice::RETRY.into(),
            note: None,
        };
        Some(self.take(state).unwrap_or_else(retry))
    }

    /// Gives a warning for each answer that is unused at the run's end. A resume inherits none.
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
    fn expand_group_answers(&mut self, state: &State) {
        let spread = |answer: EarlyAnswer| {
            let group = state.find(&answer.step);
            let failed = state
                .blocked()
                .chain(state.asking())
                .filter(|&step| state[step].round.failure.is_some());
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
