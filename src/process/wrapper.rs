use super::{Environment, Job};
use std::io;
use std::path::Path;

/// Puts each job of a launcher inside another program, as a sandbox does.
pub trait Wrapper {
    fn wrap(&self, job: Job, environment: &Environment) -> io::Result<(Job, Environment)>;

    /// Lets later jobs use a folder that flow has made for them.
    fn admit(&self, folder: &Path);
}
