use jiff::Timestamp;
use std::fmt;

/// Why a step that is ready has not started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle<'a> {
    Slot,
    SafeMode,
    Budget,
    Memory,
    /// With the number of places that it has.
    Machine(usize),
    Quota(Timestamp),
    Turn(&'a str),
    LastCheck,
    OtherSteps,
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Slot => write!(f, "waits for a free slot"),
            Self::SafeMode => write!(f, "waits: safe mode runs one agent at a time"),
            Self::Budget => write!(f, "waits: the budget is spent"),
            Self::Memory => write!(f, "waits for the memory gate"),
            Self::Machine(places) => write!(
                f,
                "waits for other agents: `machine.max_agents` is {places}"
            ),
            Self::Quota(_) => write!(f, "waits for its provider's quota"),
            Self::Turn(holder) => write!(f, "takes turns with {holder}"),
            Self::LastCheck => write!(f, "waits for the checks to pass on what has landed"),
            Self::OtherSteps => write!(f, "waits for the other steps"),
        }
    }
}
