//! The supervisor process. It outlives flow just long enough to end the tree that it holds.

use super::held_tree::HeldTree;
use super::wire::{self, Ending, Instruction};
use super::{Environment, Job};
use rustix::event::{PollFd, PollFlags};
use rustix::process;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

/// The argument that makes flow a supervisor. A file to touch at the end may follow.
pub const ARGUMENT: &str = "--supervise";

pub fn serve(stamp: Option<std::ffi::OsString>) -> io::Result<()> {
    // A session of its own keeps the terminal's signals, and the terminal itself, from the
    // children.
    process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        process::set_child_subreaper(Some(process::getpid()))?;
        super::mark::copy_into_limit();
    }

    let orders = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut child_exits = signal_socket(&[SIGCHLD])?;
    let quit = signal_socket(&[SIGHUP, SIGINT, SIGTERM])?;
    let mut held: Option<HeldTree> = None;
    let mut serving = true;

    while serving || held.is_some() {
        let mut sources =
            [&child_exits, &orders, &quit].map(|socket| PollFd::new(socket, PollFlags::IN));
        let watched = if serving { sources.len() } else { 1 };
        let timeout = held.as_ref().and_then(HeldTree::time_to_next_signal);
        rustix::io::retry_on_intr(|| {
            rustix::event::poll(&mut sources[..watched], timeout.as_ref())
        })?;
        let [exited, ordered, quitting] = sources.map(|source| !source.revents().is_empty());

        if exited {
            _ = child_exits.read(&mut [0; 64])?;
        }
        serving &= !quitting;
        if serving && ordered {
            match (wire::receive(&orders), &mut held) {
                (Ok((Instruction::Start(job, environment), pipes)), _) => {
                    held = start(&job, &environment, pipes);
                }
                (Ok((order, _)), Some(held)) => held.obey(&order),
                (Ok(_), None) => {}
                (Err(_), _) => serving = false,
            }
        }
        if let Some(tree) = &mut held {
            if !serving {
                tree.obey(&Instruction::Stop);
            }
            if let Some(ending) = tree.advance() {
                report(&ending);
                held = None;
            }
        }
    }
    if let Some(stamp) = stamp {
        std::fs::File::open(stamp)?.set_modified(std::time::SystemTime::now())?;
    }
    Ok(())
}

fn signal_socket(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

fn report(ending: &Ending) {
    if let Ok(line) = serde_json::to_string(ending) {
        // If flow is gone, the closed socket says so next.
        _ = io::stdout().write_all((line + "\n").as_bytes());
    }
}

/// Reports a job that cannot be started.
fn start(job: &Job, environment: &Environment, pipes: Vec<OwnedFd>) -> Option<HeldTree> {
    match HeldTree::start(job, environment, pipes) {
        Ok(tree) => Some(tree),
        Err(error) => {
            report(&Ending::NotStarted {
                os_error: error.raw_os_error(),
                message: error.to_string(),
            });
            None
        }
    }
}
