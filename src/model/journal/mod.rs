//! The events of a run and the values in them. This is a stored format: see docs/journal.md.

pub mod branch;
pub mod event;
pub mod merge;
pub mod outcome;
pub mod proof;
pub mod proof_words;
pub mod question;
pub mod repo;
pub mod sandbox;
pub mod settings;
pub mod spec;
