//! Tells from a project's files how it is checked, linted and installed. It runs nothing.

mod commit_files;
mod folder;
mod linters;
mod node;
mod node_package;
mod python;
mod stack;
mod stack_commands;

pub use folder::{Folder, command_in};
pub use linters::linters;
pub use stack::discover;
