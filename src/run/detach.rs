//! Hands a run over to a copy of flow that outlives this one.
//!
//! The open lock files go along, so there is no instant at which the run has no owner.

use super::Failed;
use super::live_run::{LoopInput, OwnedRun};
use super::stored_playbook::stored_definition;
use crate::config::Project;
use crate::model::{DETACHED_LOG, Event};
use crate::process::{own_program, wire};
use crate::store::{Journal, Lock, Run, Runs};
use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

/// The argument that makes flow take over a run. Its standard input is then a socket to the caller.
pub const DETACHED_ARGUMENT: &str = "--detached";

const FIRST_FD_AFTER_STDERR: i32 = 3;

/// What the detached process needs to know that is not in the run's folder.
#[derive(Serialize, Deserialize)]
struct DetachedStart {
    id: String,
    loop_input: LoopInput,
}

/// The detached process's reply. An error says why it could not take the run over.
type Reply = Result<(), String>;

/// Hands the run to a new process, and returns once that has it under way. The run must belong to
/// the project that this process is in.
pub fn detach(owned: OwnedRun) -> Result<()> {
    let OwnedRun {
        run,
        locks,
        loop_input,
        ..
    } = owned;
    let unreached = |error: anyhow::Error| {
        let id = &run.id;
        anyhow!("{error:#}\nThe run has not detached. Put that right, then `flow resume {id}`.")
    };
    let handover = DetachedStart {
        id: run.id.clone(),
        loop_input,
    };
    let reply = hand_over(&run, &handover, &locks).map_err(|error| Failed(unreached(error)))?;
    Ok(reply.map_err(|cause| Failed(anyhow!(cause)))?)
}

fn hand_over(run: &Run, handover: &DetachedStart, locks: &[Lock]) -> Result<Reply> {
    let log = open_log(run)?;
    let (socket, far_end) = UnixStream::pair()?;
    // Whoever reads a pipe that flow has inherited would otherwise wait until the run ends.
    close_fds::set_fds_cloexec_threadsafe(FIRST_FD_AFTER_STDERR, &[]);
    let mut child = own_program()?
        .arg(DETACHED_ARGUMENT)
        .stdin(OwnedFd::from(far_end))
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
        .context("cannot start another flow")?;
    // The child is reaped, or a caller that lives on would keep it as a zombie.
    std::thread::spawn(move || child.wait());

    let files: Vec<_> = locks.iter().flat_map(Lock::files).collect();
    let (reply, _) = wire::send(&socket, handover, &files)
        .and_then(|()| wire::receive(&socket))
        .with_context(|| {
            let log = run.path(DETACHED_LOG);
            format!("the other flow has ended; see {}", log.display())
        })?;
    Ok(reply)
}

fn open_log(run: &Run) -> Result<File> {
    let path = run.path(DETACHED_LOG);
    fs::create_dir_all(path.parent().unwrap_or(&run.dir))
        .and_then(|()| File::options().append(true).create(true).open(&path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// The process that is in [`detach`], as the detached one sees it.
pub struct DetachCaller(UnixStream);

impl DetachCaller {
    /// Connects to the caller, and leaves the caller's session, terminal and signals behind.
    pub fn connect() -> Result<Self> {
        rustix::process::setsid()?;
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    /// Receives the run and its locks, and loads the playbook that the caller has stored.
    pub fn take_over(&self, project: &Project) -> Result<OwnedRun> {
        let (DetachedStart { id, loop_input }, files) = wire::receive(&self.0)?;
        let run = Runs::of(&project.root).named(id);
        let journal = Journal::open(&run)?;
        let mut resume_events = loop_input.resume_events.iter().flatten();
        let reloaded = resume_events.find_map(|event| match event {
            Event::Planned { sources, .. } => Some(sources),
            _ => None,
        });
        let sources = reloaded.unwrap_or(&journal.state.sources);
        let definition = stored_definition(project, &run, sources)?;
        Ok(OwnedRun {
            run,
            definition,
            journal,
            locks: vec![Lock::inherit(files)],
            loop_input,
        })
    }

    /// Sends the outcome to the caller, which then returns. Only the first reply is read.
    pub fn reply(&self, outcome: Result<(), &anyhow::Error>) {
        let reply: Reply = outcome.map_err(|error| format!("{error:#}"));
        // The run goes on even if the caller has gone.
        _ = wire::send(&self.0, &reply, &[]);
    }
}
