//! What a terminal shows of a run while it goes on.

pub mod panel;
pub mod progress;
pub mod tmux;
