//! What tells the processes of a run from all others, once the supervisor that held them has been
//! killed.
//!
//! A mark is an environment variable. On Linux it is also a value of the limit on file locks, which
//! the kernel no longer enforces. That one is handed down through `env -i` and `setsid` alike.

use sha1::{Digest, Sha1};
use sysinfo::Process;

/// The variable's value is `OWNER:NUMBER`, with no number if flow runs the process itself.
pub const VARIABLE: &str = "FLOW_SUPERVISOR";

/// In the limit, the supervisor's number takes these low bits, under a digest of the owner.
const NUMBER_BITS: u32 = 20;

/// Identifies the processes under one supervisor, or without `supervisor` all those of `owner`.
#[derive(Clone, Copy)]
pub struct Mark<'a> {
    pub owner: &'a str,
    pub supervisor: Option<u64>,
}

impl<'a> Mark<'a> {
    pub fn of(owner: &'a str) -> Self {
        Self {
            owner,
            supervisor: None,
        }
    }

    fn parse(value: &'a str) -> Option<Self> {
        let (owner, number) = value.rsplit_once(':')?;
        Some(Self {
            owner,
            supervisor: number.parse().ok(),
        })
    }

    pub(super) fn in_environment(process: &'a Process) -> Option<Self> {
        let mut variables = process.environ().iter();
        variables.find_map(|variable| {
            let rest = variable.to_str()?.strip_prefix(VARIABLE)?;
            Self::parse(rest.strip_prefix('=')?)
        })
    }

    pub(super) fn is_on(self, process: &Process) -> bool {
        let covers = |number: Option<u64>| self.supervisor.is_none() || self.supervisor == number;
        Mark::in_environment(process)
            .is_some_and(|found| found.owner == self.owner && covers(found.supervisor))
            || lock_limit(process).is_some_and(|limit| {
                limit >> NUMBER_BITS == self.digest() && covers(Some(limit % (1 << NUMBER_BITS)))
            })
    }

    /// A digest of the owner. It has 42 bits, so that every program reads the limit as a positive
    /// number.
    fn digest(self) -> u64 {
        let digest = Sha1::digest(self.owner);
        digest[..6]
            .iter()
            .fold(0, |value, &byte| value << 8 | u64::from(byte))
            >> 6
    }
}

impl std::fmt::Display for Mark<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:", self.owner)?;
        self.supervisor
            .map_or(Ok(()), |number| write!(f, "{number}"))
    }
}

/// Puts the mark of this process's environment into its limit too.
#[cfg(target_os = "linux")]
pub(super) fn copy_into_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Ok(value) = std::env::var(VARIABLE) else {
        return;
    };
    let Some(mark) = Mark::parse(&value) else {
        return;
    };
    let Some(number) = mark.supervisor else {
        return;
    };
    let current = Some(mark.digest() << NUMBER_BITS | number);
    // Under a lower hard limit, the variable is the only mark.
    let limit = getrlimit(Resource::Locks);
    _ = setrlimit(Resource::Locks, Rlimit { current, ..limit });
}

/// The process's limit on file locks. It is `None` if there is no limit, if the process has gone,
/// or if the system has no `/proc`.
fn lock_limit(process: &Process) -> Option<u64> {
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", process.pid())).ok()?;
    let values = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max file locks"))?;
    values.split_whitespace().next()?.parse().ok()
}
