//! The terminal's side of a run that is under way: its opening lines, panel, questions and report.

mod console;
pub mod detached;
mod editor;
pub mod finally;
mod keyboard;
mod notify;
pub mod open_question;
pub mod opening;
pub mod pane;
pub mod rehearse;
pub mod session;
