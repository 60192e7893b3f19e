use crate::process::Launcher;
use std::cell::Cell;
use std::rc::Rc;

/// The ways to end an attempt early.
pub struct Control {
    /// Starts the attempt's processes. To cancel it ends them, and the attempt.
    pub launcher: Launcher,
    /// Once this is set, the agent at work may finish, and no judge starts.
    pub budget_is_spent: Rc<Cell<bool>>,
}
