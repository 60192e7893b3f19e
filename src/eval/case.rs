use serde::Serialize;

/// A task with a hidden answer.
#[derive(Clone, Debug, Serialize)]
pub struct Case {
    pub id: String,
    pub task: String,
    /// The full id of the commit that a trial starts from.
    pub base: String,
    /// The full id of a commit in which the task is done.
    pub reference: String,
    pub tests: Vec<String>,
    /// The commands that decide whether the case is resolved. `None` stands for the project's
    /// checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Vec<String>>,
}
