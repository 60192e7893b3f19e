//! Tells from a project's files how it is checked, linted and installed. It runs nothing.

mod ci;
mod cmake;
mod commit_files;
mod folder;
mod linters;
mod node;
mod node_package;
mod parts;
mod python;
mod reading;
mod stack;
mod stack_commands;

pub use ci::Proposal;
pub use folder::{Folder, command_in};
pub use linters::linters;
pub use parts::parts;
pub use stack::discover;
