//! Views of a playbook that has not run yet.

pub mod blueprint;
pub mod graph;
pub mod merged;
