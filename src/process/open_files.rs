//! Makes room under `ulimit -n` ahead of time, since running out would fail whatever opened a file
//! next.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io;

/// The open files that flow needs for the journal, the locks, the control socket and git.
const OWN: u64 = 32;
/// The open files that each job needs for its pipes, its logs and its supervisor.
const PER_JOB: u64 = 8;
/// Further open files for copying on many cores. They are only taken where the hard limit allows.
const SPARE: u64 = 512;

/// Raises the soft limit if it is too low for that many jobs at once.
pub fn reserve(jobs: usize) -> io::Result<()> {
    let needed = OWN + PER_JOB * jobs as u64;
    let limit = getrlimit(Resource::Nofile);
    let most = limit.maximum.unwrap_or(u64::MAX);
    if most < needed {
        let fewer = if jobs > 1 {
            ", or run fewer steps at once with `-j`"
        } else {
            ""
        };
        return Err(io::Error::other(format!(
            "flow needs {needed} open files, and `ulimit -n` allows {most}; raise that limit{fewer}"
        )));
    }
    let wanted = most.min(needed + SPARE);
    if limit.current.is_some_and(|current| current < wanted) {
        let current = Some(wanted);
        setrlimit(Resource::Nofile, Rlimit { current, ..limit })?;
    }
    Ok(())
}
