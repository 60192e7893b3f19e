//! What people and agents send to a run: answers, edits, messages, team calls and stops.

pub mod early_answer;
pub mod edits;
pub mod instructions;
mod live_edits;
pub mod socket;
pub mod target;
pub mod team;
