//! A fan-out of which only one instance, the winner, counts. Its instances are its entrants.

use super::{Agent, Problem, Prose, Task, choice};
use serde::{Deserialize, Serialize};

/// How the winner is found among the entrants that have met their criteria.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    First,
    Smallest,
    Ask,
    Judge,
}

/// What the judge of a contest is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judging {
    pub agent: Agent,
    pub instructions: Prose,
    /// What makes an entry the best.
    pub standard: Prose,
    /// In shuffled order.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The entrant's step, which the judge is not told.
    pub step: String,
    pub label: String,
    /// A copy of its diff, or of its answer if it is no writer.
    pub file: String,
}

/// Refuses items that could not work side by side from one tree, or be told from a choice of flow's.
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
