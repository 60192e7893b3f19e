use crate::process::Launcher;
use std::cell::Cell;
use std::rc::Rc;

/// What an attempt has from the machine that it runs on, and the ways to end it early.
pub struct Control {
    /// Starts the attempt's processes. To cancel it ends them, and the attempt.
    pub launcher: Launcher,
    /// Once this is set, the agent at work may finish, and no judge starts.
    pub budget_is_spent: Rc<Cell<bool>>,
    /// The name of the place that it holds under `machine.max_agents`.
    pub place: Option<String>,
}
