use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    /// The longest that the job may print nothing.
    pub silence: Option<Duration>,
}
