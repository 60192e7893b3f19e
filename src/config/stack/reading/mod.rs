//! Tells what a command does by reading it, and the project's scripts and recipes that it calls.

mod purpose;
mod reader;
mod recipes;
pub mod shell;
mod tools;

pub use purpose::{Aim, Objection, Purpose};
pub use reader::{purpose_of, purpose_of_script};
