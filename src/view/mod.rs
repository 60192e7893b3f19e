//! What people and scripts see of playbooks and runs. Each view only reads a run's state.

pub mod branch;
pub mod contest;
mod ending;
mod files;
pub mod json;
pub mod markdown;
mod playbook;
pub mod proof;
pub mod question;
pub mod recording;
pub mod report;
pub mod run_list;
pub mod table;
mod terminal;
pub mod web;
pub mod words;

pub use ending::{ending, ending_without_commands};
pub use playbook::{blueprint, graph, merged};
pub use terminal::{panel, progress, tmux};

use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

/// The error after which nothing more is written to standard output.
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Writes a result. A failure is no reason to stop a run, so it is kept for [`output_error`].
pub fn print(text: impl AsRef<[u8]>) {
    // Nothing is written after a failure, since output with a gap would look whole.
    if is_output_open() {
        note_output(io::stdout().write_all(text.as_ref()));
    }
}

/// Flushes a result that a library has written, and keeps the error if that failed.
pub fn note_output(written: io::Result<()>) {
    if let Err(error) = written.and_then(|()| io::stdout().flush()) {
        OUTPUT_ERROR.get_or_init(|| error);
    }
}

pub fn is_output_open() -> bool {
    OUTPUT_ERROR.get().is_none()
}

/// Returns why some of the output is lost. A reader that has seen enough, like `head`, is no error.
pub fn output_error() -> Option<&'static io::Error> {
    OUTPUT_ERROR
        .get()
        .filter(|error| error.kind() != ErrorKind::BrokenPipe)
}

/// Writes progress or a diagnostic.
pub fn tell(text: impl AsRef<[u8]>) {
    // There is nowhere left to say that this has failed.
    _ = io::stderr().write_all(text.as_ref());
}

/// Returns the width of the terminal that results go to, if they go to one.
pub fn stdout_width() -> Option<usize> {
    console::Term::stdout()
        .size_checked()
        .map(|(_, columns)| columns.into())
}

pub fn stderr_width() -> Option<usize> {
    console::Term::stderr()
        .size_checked()
        .map(|(_, columns)| columns.into())
}
