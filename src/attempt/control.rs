use crate::process::Launcher;
use futures_util::future::LocalBoxFuture;
use std::cell::Cell;
use std::rc::Rc;
use tokio::net::UnixStream;

/// Serves one call of the team tools, as the step that it was made for.
pub type MemberListener = Rc<dyn Fn(UnixStream) -> LocalBoxFuture<'static, ()>>;

/// What an attempt has from the machine that it runs on, and the ways to end it early.
#[derive(Clone)]
pub struct Control {
    /// Starts the attempt's processes. To cancel it ends them, and the attempt.
    pub launcher: Launcher,
    /// Once this is set, the agent at work may finish, and no judge starts.
    pub budget_is_spent: Rc<Cell<bool>>,
    /// The name of the place that it holds under `machine.max_agents`.
    pub place: Option<String>,
    /// For a member of a team in the sandbox, which cannot reach the run's own socket.
    pub hear_member: Option<MemberListener>,
}
