use crate::model::Event;
use anyhow::Result;

/// Hears an attempt while it works. Nothing comes back but a failure to listen.
pub trait Sink {
    /// Takes what must survive a crash of the attempt: its workspace, its conversation, its costs
    /// and its changes. The attempt acts on an event only once this has returned.
    fn record(&self, event: Event) -> Result<()>;

    /// One line on what the attempt is doing now. `None` clears it.
    fn activity(&self, activity: Option<&str>);

    fn warn(&self, message: String) -> Result<()> {
        self.record(Event::Warned { message })
    }
}
