use super::Step;
use crate::model::RunStatus;

/// Carrying one out records an event, after which it is not asked for again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Work out its `when` and terms; put a gate's question; expand a fan-out.
    Prepare(Step),
    /// Give a `playbook` step its steps.
    Open(Step),
    Start(Step),
    Wake(Step),
    Land(Step),
    /// Put a failure to a person.
    Ask(Step),
    RunOutOfTime,
    /// Give the `finally` steps their turn, the others having ended with this status.
    Close(RunStatus),
    /// Redo the commands whose work a `finally` step has taken down.
    Restore,
    Finish(RunStatus),
}
