use std::cell::Cell;

/// Counts the commands whose changes are not measured, since they may do anything to a tree.
#[derive(Default)]
pub struct Commands {
    started: Cell<u64>,
    ended: Cell<u64>,
}

/// Stands for a command until it has ended.
pub struct RunningCommand<'a>(&'a Commands);

impl Commands {
    pub fn start(&self) -> RunningCommand<'_> {
        self.started.update(|count| count + 1);
        RunningCommand(self)
    }

    /// An instant, for [`Self::any_since`].
    pub fn mark(&self) -> u64 {
        self.ended.get()
    }

    /// Whether a command has been at work at any time since that instant.
    pub fn any_since(&self, mark: u64) -> bool {
        self.started.get() > mark
    }
}

impl Drop for RunningCommand<'_> {
    fn drop(&mut self) {
        self.0.ended.update(|count| count + 1);
    }
}
