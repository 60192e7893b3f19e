//! What passes between an attempt and its caller while the attempt works.

use crate::model::Event;
use crate::process::Launcher;
use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use std::cell::Cell;
use std::rc::Rc;
use tokio::net::UnixStream;

/// Serves one call of the team tools, on behalf of the step that the handler was made for.
pub type TeamCallHandler = Rc<dyn Fn(UnixStream) -> LocalBoxFuture<'static, ()>>;

/// What the caller gives to one attempt: a way to start processes, and the ways to end it early.
#[derive(Clone)]
pub struct Control {
    /// Starts the attempt's processes. Cancelling it ends those processes and the attempt.
    pub launcher: Launcher,
    /// Once this is set, the agent at work may finish, and no judge starts.
    pub budget_is_spent: Rc<Cell<bool>>,
    /// The US dollars of the run's budget that the attempt may spend. `None` means no limit.
    pub share: Option<f64>,
    /// The name of the slot that the attempt holds among the `machine.max_agents` of the machine.
    pub agent_slot: Option<String>,
    /// Serves the team tools for a sandboxed agent, which cannot reach the run's own socket.
    pub serve_team_call: Option<TeamCallHandler>,
}

/// Receives an attempt's events and progress while it works. It gives nothing back but errors.
pub trait Sink {
    /// Stores an event that must survive a crash: the attempt's workspace, conversation, costs or
    /// changes. The attempt acts on an event only once this has returned.
    fn record(&self, event: Event) -> Result<()>;

    /// Shows one line on what the attempt is doing now. `None` clears the line.
    fn activity(&self, activity: Option<&str>);

    fn warn(&self, message: String) -> Result<()> {
        self.record(Event::Warned { message })
    }
}

/// Passes on an attempt's events, and keeps quiet about what it is doing.
pub struct QuietSink<'a>(pub &'a dyn Sink);

impl Sink for QuietSink<'_> {
    fn record(&self, event: Event) -> Result<()> {
        self.0.record(event)
    }

    fn activity(&self, _: Option<&str>) {}
}
