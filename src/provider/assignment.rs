use crate::model::{Agent, Terms};
use std::path::Path;

/// What a step will ask of a provider, as far as is known before the run.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub agent: &'a Agent,
    pub terms: &'a Terms,
    /// The user's own checkout of the step's repo.
    pub checkout: &'a Path,
}
