//! The list that a fan-out works through. Agents write these, so nothing in one is trusted.

use crate::model::{Pattern, Problem, Scalar, choice, find_cycle};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

const MAX_ID: usize = 200;
/// This limit leaves room for the journal's own nesting around a value.
const MAX_DEPTH: usize = 100;

/// An item, with the keys that mean something to flow.
#[derive(Clone, Debug, Default)]
pub struct Task {
    pub id: String,
    pub needs: Vec<String>,
    pub edit: Option<Vec<String>>,
    pub protect: Vec<String>,
    pub role: Option<String>,
    pub repo: Option<String>,
    /// Statements for a judge.
    pub accept: Vec<String>,
}

impl Task {
    /// `position` counts from 1.
    pub fn read(item: &Json, position: usize) -> Result<Self, Problem> {
        check_depth(&format!("item {position}"), item)?;
        let field = |key: &str| item.get(key).filter(|value| !value.is_null());
        let within = |key: &'static str| {
            move |problem: Problem| Problem {
                message: format!("`{key}` of item {position}: {}", problem.message),
                ..problem
            }
        };
        let list = |key: &'static str, read: fn(&Json) -> Result<String, Problem>| {
            let items = field(key).map(|value| {
                value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
            });
            items
                .map(|items| items.iter().map(read).collect::<Result<Vec<_>, _>>())
                .transpose()
                .map_err(within(key))
        };
        let text = |key: &'static str| {
            field(key)
                .map(String::from_json)
                .transpose()
                .map_err(within(key))
        };
        let path = |value: &Json| Pattern::from_json(value).map(|pattern| pattern.0);
        Ok(Self {
            id: field("id")
                .map(id)
                .transpose()
                .map_err(within("id"))?
                .unwrap_or_else(|| position.to_string()),
            needs: list("needs", id)?.unwrap_or_default(),
            edit: list("edit", path)?,
            protect: list("protect", path)?.unwrap_or_default(),
            role: text("role")?,
            repo: text("repo")?,
            accept: list("accept", String::from_json)?.unwrap_or_default(),
        })
    }

    pub fn check_role(&self, roles: &[&str]) -> Result<(), Problem> {
        match &self.role {
            Some(role) if !roles.contains(&role.as_str()) => {
                Err(self.blame(Problem::unknown("role", role, roles.iter().copied())))
            }
            _ => Ok(()),
        }
    }

    fn blame(&self, problem: Problem) -> Problem {
        Problem {
            message: format!("item `{}`: {}", self.id, problem.message),
            ..problem
        }
    }
}

/// Refuses a value that is nested too deep for the journal to hold.
pub fn check_depth(what: &str, value: &Json) -> Result<(), Problem> {
    fn fits(value: &Json, room: usize) -> bool {
        match value {
            Json::Array(items) => room > 0 && items.iter().all(|item| fits(item, room - 1)),
            Json::Object(table) => room > 0 && table.values().all(|item| fits(item, room - 1)),
            _ => true,
        }
    }
    if fits(value, MAX_DEPTH) {
        return Ok(());
    }
    Err(Problem::new(format!(
        "{what} is nested deeper than the limit of {MAX_DEPTH}"
    ))
    .help("flatten it"))
}

fn id(value: &Json) -> Result<String, Problem> {
    let id = if value.is_number() {
        value.to_string()
    } else {
        String::from_json(value)?
    };
    if id.is_empty() || id.chars().count() > MAX_ID || id.contains('\0') {
        return Err(Problem::new(format!(
            "an id has 1 to {MAX_ID} characters, none of them NUL"
        ))
        .help("give a short name"));
    }
    Ok(id)
}

/// Reads a fan-out's list. `roles` are the roles that items may ask for, and `room` is how many
/// tasks the run may still make.
pub fn read_tasks(list: &Json, roles: &[&str], room: usize) -> Result<Vec<Task>, Problem> {
    let items = list
        .as_array()
        .ok_or_else(|| Problem::new("it is not a list").help("give a list, which may be empty"))?;
    if items.len() > room {
        let problem = Problem::new(format!(
            "its {} items are more than the {room} that `max_tasks` leaves room for",
            items.len()
        ));
        return Err(problem.help("make fewer, or raise `max_tasks` under [limits]"));
    }
    let mut tasks = IndexMap::new();
    for (item, position) in items.iter().zip(1..) {
        let task = Task::read(item, position)?;
        task.check_role(roles)?;
        if let Some(twin) = tasks.insert(task.id.clone(), task) {
            return Err(Problem::new(format!("two items have the id `{}`", twin.id))
                .help("give each its own"));
        }
    }
    let position = |task: &Task, need: &String| {
        tasks.get_index_of(need).ok_or_else(|| {
            task.blame(Problem::unknown(
                "id",
                need,
                tasks.keys().map(String::as_str),
            ))
        })
    };
    let needs = tasks
        .values()
        .map(|task| task.needs.iter().map(|need| position(task, need)).collect());
    if let Some(cycle) = find_cycle(&needs.collect::<Result<Vec<_>, _>>()?) {
        let path: Vec<&str> = cycle
            .iter()
            .map(|&position| tasks[position].id.as_str())
            .collect();
        return Err(Problem::new(format!(
            "items need each other in a cycle: {}",
            path.join(" → ")
        ))
        .help("remove one of these needs"));
    }
    Ok(tasks.into_values().collect())
}

/// The most steps in a run, including those of inner playbooks.
pub const MAX_STEPS: usize = 50_000;

/// What a run allows of one fan-out's list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRules {
    /// The roles that items may ask for.
    pub roles: Vec<String>,
    pub repos: Vec<String>,
    /// How many more tasks `max_tasks` allows.
    pub room: usize,
    pub steps_so_far: usize,
    /// How many steps one item makes.
    pub steps_of_each: usize,
    /// Whether the fan-out has `pick`.
    pub is_contest: bool,
}

impl TaskRules {
    pub fn read(&self, list: &Json) -> Result<Vec<Task>, Problem> {
        let roles: Vec<&str> = self.roles.iter().map(String::as_str).collect();
        let tasks = read_tasks(list, &roles, self.room)?;
        let more_steps = tasks.len().saturating_mul(self.steps_of_each);
        check_step_count(self.steps_so_far.saturating_add(more_steps))?;
        for repo in tasks.iter().filter_map(|task| task.repo.as_ref()) {
            check_repo(repo, &self.repos)?;
        }
        if self.is_contest {
            check_entrants(&tasks)?;
        }
        Ok(tasks)
    }
}

pub fn check_step_count(steps: usize) -> Result<(), Problem> {
    if steps <= MAX_STEPS {
        return Ok(());
    }
    Err(Problem::new(format!(
        "the run would have {steps} steps, more than the limit of {MAX_STEPS}"
    ))
    .help("make fewer items, or split the work into several runs"))
}

pub fn check_repo(name: &str, known: &[String]) -> Result<(), Problem> {
    if known.iter().any(|known| known == name) {
        return Ok(());
    }
    Err(Problem::unknown(
        "repo",
        name,
        known.iter().map(String::as_str),
    ))
}

/// Refuses entrants that need each other, or whose id is one of flow's own answers to a question.
pub fn check_entrants(tasks: &[Task]) -> Result<(), Problem> {
    for task in tasks {
        let id = &task.id;
        if !task.needs.is_empty() {
            let problem = Problem::new(format!("item `{id}` has `needs`, and the step has `pick`"));
            return Err(problem.help("the entrants of a contest see nothing of each other"));
        }
        if [choice::STOP, choice::REVISE, choice::ABORT].contains(&id.as_str()) {
            let problem = Problem::new(format!("`{id}` cannot be the id of an entrant"));
            return Err(problem.help("it is one of flow's own answers; give another"));
        }
    }
    Ok(())
}

pub fn check_one_repo<T: PartialEq>(mut repos: impl Iterator<Item = T>) -> Result<(), Problem> {
    let first = repos.next();
    if repos.all(|repo| Some(repo) == first) {
        return Ok(());
    }
    Err(
        Problem::new("the items differ in `repo`, and the step has `pick`")
            .help("the entrants of a contest start from the same tree; give them one repo"),
    )
}
