use crate::model::Failure;
use std::fmt;

/// The error of a workspace that cannot be made ready. It costs the step no attempt.
#[derive(Debug)]
pub struct Unready(pub Failure);

impl Unready {
    /// Makes any error count as this one.
    pub fn mark(error: anyhow::Error) -> anyhow::Error {
        if error.is::<Self>() {
            return error;
        }
        let failure = Failure::new(format!("{error:#}"));
        error.context(Self(failure))
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}
