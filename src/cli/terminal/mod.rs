//! What the commands show and ask at a terminal.

pub mod ask;
mod console;
pub mod detached;
mod editor;
pub mod finally;
mod keyboard;
pub mod logs;
mod notify;
mod offer;
pub mod open_question;
pub mod opening;
pub mod packs;
pub mod pane;
mod print;
pub mod rehearse;
pub mod session;
pub mod trial;
pub mod trust;

pub use print::{print_json, print_markdown};
