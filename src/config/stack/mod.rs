//! Tells from a project's files how it is checked, linted and installed. It runs nothing.

mod folder;
mod linters;
mod node;
mod node_manager;
mod node_package;
mod node_workspace;
mod python;
mod stack;
mod stack_commands;

pub use folder::{Folder, command_in};
pub use linters::linters;
pub use stack::discover;
