use super::{Problem, Task, check_entrants, read_tasks};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// Counts the steps of inner playbooks too.
pub const MAX_STEPS: usize = 50_000;

/// What a run allows of one fan-out's list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRules {
    /// Those that items may ask for.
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
