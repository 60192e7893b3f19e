use crate::model::{Answer, Failure, Verdict};

/// The sender of what `flow tell` says. No step can have this id.
pub const USER: &str = "the user";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feedback {
    pub note: Option<String>,
    pub misses: Vec<Miss>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub step: String,
    pub failure: Failure,
    pub verdicts: Vec<Verdict>,
    pub answer: Option<Answer>,
}
