//! Answers given before their questions: `--answer` and `--yes`.

use crate::document::Problem;
use crate::engine::{Event, Kind, LAST_CHECK, MEMORY_GATE, Question, RunStatus, START_GATE, State, choice};
use crate::playbook::{Plan, Step, read_tasks};
use crate::template::is_template;
use crate::text::excerpt;
use std::str::FromStr;

/// `STEP=CHOICE[:NOTE]`
#[derive(Clone, Debug)]
pub struct Ahead {
    pub step: String,
    pub choice: String,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Prearranged {
    pub answers: Vec<Ahead>,
    /// Whether optional gates get their first choice.
    pub yes: bool,
}

impl FromStr for Ahead {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        // An instance's id may hold any character, but only between brackets.
        let is_outside_brackets = |&(at, _): &(usize, &str)| text[..at].rfind('[') <= text[..at].rfind(']');
        let Some((at, _)) = text.match_indices('=').find(is_outside_brackets) else {
            return Err(Problem::new("an answer needs a gate and a choice")
                .help("write it as in `approval=approve` or `approval=revise:NOTE`"));
        };
        let (choice, note) = text[at + 1..].split_once(':').unwrap_or((&text[at + 1..], ""));
        Ok(Self {
            step: text[..at].into(),
            choice: choice.into(),
            note: (!note.trim().is_empty()).then(|| note.into()),
        })
    }
}

impl Ahead {
    /// Refuses one that no question of the playbook could take.
    pub fn check(&self, plan: &Plan) -> Result<(), Problem> {
        let Some(choices) = choices(plan, &self.step)? else { return Ok(()) };
        let problem =
            || Problem::unknown(&format!("`{}` choice", self.step), &self.choice, choices.iter().map(String::as_str));
        if self.fitted(&choices).is_some() { Ok(()) } else { Err(problem()) }
    }

    /// The choice and the note, given that a choice may itself hold a colon.
    pub fn fitted(&self, choices: &[String]) -> Option<(String, Option<String>)> {
        let whole =
            self.note.as_ref().map(|note| format!("{}:{note}", self.choice)).filter(|whole| choices.contains(whole));
        whole
            .map(|whole| (whole, None))
            .or_else(|| choices.contains(&self.choice).then(|| (self.choice.clone(), self.note.clone())))
    }
}

/// `None` if they are only known once the gate opens.
fn choices(plan: &Plan, id: &str) -> Result<Option<Vec<String>>, Problem> {
    if id == MEMORY_GATE || (id == START_GATE && plan.keys.confirm.is_true()) {
        return Ok(Some(Question::gate_choices(Vec::new(), false)));
    }
    let (name, rest) = id.split_at(id.find(['[', '/']).unwrap_or(id.len()));
    if name == LAST_CHECK {
        return Ok(Some(Question::failure_choices(false)));
    }
    let step = plan
        .steps
        .get(name)
        .ok_or_else(|| Problem::unknown("gate or step", name, plan.steps.keys().map(String::as_str)))?;
    let keys = &step.keys;
    let is_instance = rest.starts_with('[') && (keys.for_each.is_set() || keys.swarm.is_set());
    let inside = if is_instance { rest.split_once("]/").map(|(_, inside)| inside) } else { rest.strip_prefix('/') };
    match (inside, &step.inner) {
        (Some(inside), Some(inner)) => choices(inner, inside),
        _ if !(rest.is_empty() || (is_instance && rest.ends_with(']'))) => {
            Err(Problem::new(format!("`{name}` has nothing called `{id}`")).help("`flow show` lists the steps"))
        }
        _ if step.kind == Kind::Gate && keys.for_each.is_set() && !is_instance => {
            Err(Problem::new(format!("`{name}` is a gate for each item"))
                .help(format!("name one, as in `{name}[ID]=approve`")))
        }
        _ if is_instance && let Some(ids) = listed_ids(step).filter(|ids| !ids.contains(&id.into())) => {
            Err(Problem::unknown("instance", id, ids.iter().map(String::as_str)))
        }
        _ if step.kind == Kind::Gate => {
            let own: Option<Vec<String>> = keys.choices.items().iter().map(|choice| choice.fixed().cloned()).collect();
            Ok(own.map(|own| Question::gate_choices(own, keys.revise.is_set())))
        }
        _ => Ok(Some(
            [Question::failure_choices(false), [choice::KEEP, choice::LAND, choice::STOP].map(String::from).into()]
                .concat(),
        )),
    }
}

/// The instances of a fan-out whose list is written out, and that can get no more.
/// A bad list has none: it is refused where it is used.
fn listed_ids(step: &Step) -> Option<Vec<String>> {
    let list = step.keys.for_each.get()?.to_json();
    let tasks = read_tasks(&list, &step.keys.offered_roles(), usize::MAX).ok().filter(|_| !step.keys.swarm.is_set())?;
    let ids: Vec<String> = tasks.iter().map(|task| format!("{}[{}]", step.id, task.id)).collect();
    (!ids.iter().any(|id| is_template(id))
        && !list.as_array()?.iter().any(|item| item.as_str().is_some_and(is_template)))
    .then_some(ids)
}

impl Prearranged {
    /// Makes an answer for a group into one for each step that has failed inside it.
    fn distribute(&mut self, state: &State) {
        let spread = |ahead: Ahead| {
            let group = state.find(&ahead.step);
            let failed = state.blocked().chain(state.asking()).filter(|&step| state[step].failure.is_some());
            let inside = failed.filter(|&step| state.ancestors(step).any(|ancestor| Some(ancestor) == group));
            let each: Vec<Ahead> =
                inside.map(|step| Ahead { step: state[step].id().into(), ..ahead.clone() }).collect();
            if each.is_empty() { vec![ahead] } else { each }
        };
        self.answers = std::mem::take(&mut self.answers).into_iter().flat_map(spread).collect();
    }

    /// A warning for each answer that is left when the run ends. A resume does not inherit them.
    pub fn unused(&self, status: RunStatus) -> impl Iterator<Item = String> {
        let until = if status == RunStatus::Succeeded { "" } else { " before the run broke off" };
        self.answers.iter().map(move |Ahead { step, choice, note }| {
            let note = note.as_ref().map(|note| format!(":{}", excerpt(note, 200))).unwrap_or_default();
            format!("`--answer {step}={choice}{note}` was not used: no question took it{until}")
        })
    }

    /// An answer to a question that is open now. Each is used once.
    pub fn take(&mut self, state: &State) -> Option<Event> {
        self.distribute(state);
        let fitting = self.answers.iter().enumerate().find_map(|(position, ahead)| {
            Some((position, ahead.fitted(&state.question(state.find(&ahead.step)?)?.choices)?))
        });
        if let Some((position, (choice, note))) = fitting {
            return Some(Event::Answered { step: self.answers.remove(position).step, choice, note });
        }
        state.asking().take_while(|_| self.yes).find_map(|gate| {
            let choice = state.question(gate).filter(|question| question.optional)?.choices.first()?.clone();
            Some(Event::Answered { step: state[gate].id().into(), choice, note: None })
        })
    }
}
