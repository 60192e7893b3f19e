use std::fmt;

/// Marks an error that is no fault of the command line or the playbook.
#[derive(Debug)]
pub struct Failed(pub anyhow::Error);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Failed {}
