use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Its reader asked for that.
    Stopped,
    Cancelled,
    /// `quiet` is how long it had printed nothing.
    TimedOut {
        after: Duration,
        quiet: Duration,
    },
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Stopped | Self::Cancelled => write!(f, "was stopped"),
            Self::TimedOut { after, .. } => {
                let rounded = Duration::from_millis(
                    u64::try_from(after.as_millis() / 100 * 100).unwrap_or(u64::MAX),
                );
                write!(f, "timed out after {}", humantime::format_duration(rounded))
            }
        }
    }
}
