//! What the commands show and ask at a terminal.

pub mod ask;
pub mod check_run;
pub mod check_trials;
pub mod logs;
pub mod packs;
mod print;
pub mod question;
pub mod trust;

pub use print::{print_json, print_markdown};
