//! What people and scripts see of playbooks and runs. Each view only reads a run's state.

pub mod blueprint;
mod ending;
pub mod graph;
pub mod json;
pub mod markdown;
pub mod merged;
pub mod panel;
pub mod progress;
pub mod question;
pub mod recording;
pub mod report;
pub mod table;
pub mod tmux;
pub mod web;
pub mod words;

pub use ending::ending;

use std::io::Write;

/// Writes a result. A reader that has gone away is no reason to stop a run.
pub fn print(text: impl AsRef<[u8]>) {
    let mut stdout = std::io::stdout().lock();
    _ = stdout.write_all(text.as_ref()).and_then(|()| stdout.flush());
}

/// Writes progress or a diagnostic.
pub fn tell(text: impl AsRef<[u8]>) {
    _ = std::io::stderr().write_all(text.as_ref());
}

/// The width of the terminal that results go to. `None` if they go to none.
pub fn stdout_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

pub fn stderr_width() -> Option<usize> {
    console::Term::stderr().size_checked().map(|(_, columns)| columns.into())
}
