//! Turns a merged playbook into a plan, and reports every mistake on the way.
//!
//! `checker.rs` leads through a playbook, and calls on the other files for one kind of check each.

mod checker;
mod contest;
mod finally;
mod for_each;
mod graph;
mod identifier;
mod includes;
mod inputs;
mod kind;
mod name_scope;
mod overlaps;
mod step;
mod text_checker;
mod texts;
mod top_level;
mod warnings;

pub use checker::{check, load};
