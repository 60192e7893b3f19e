//! What flow and a supervisor say to each other.
//!
//! Instructions go down a socket, which can carry a job's pipes. Reports come back as lines of JSON.
//! A run that detaches is handed over in the same way, with its lock files.

use super::{Environment, Job};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

#[derive(Serialize, Deserialize)]
pub enum Instruction {
    /// This message comes with the pipes for the job's standard output, standard error and any
    /// input.
    Start(Job, Environment),
    Stop,
    Kill,
    Suspend,
    Continue,
}

/// The report that a supervisor sends once for each job, when no process of the job is left.
#[derive(Serialize, Deserialize)]
pub enum JobReport {
    Exited(i32),
    Signalled(i32),
    NotStarted {
        os_error: Option<i32>,
        message: String,
    },
}

const PIPES_SPACE: usize = rustix::cmsg_space!(ScmRights(32));

pub fn send(
    mut socket: &UnixStream,
    instruction: &impl Serialize,
    pipes: &[BorrowedFd],
) -> io::Result<()> {
    let body = serde_json::to_vec(instruction)?;
    let message = [&body.len().to_ne_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); PIPES_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !pipes.is_empty() && !control.push(SendAncillaryMessage::ScmRights(pipes)) {
        return Err(io::Error::other("there are too many files to pass on"));
    }
    let sent = rustix::io::retry_on_intr(|| {
        let slices = [IoSlice::new(&message)];
        rustix::net::sendmsg(socket, &slices, &mut control, SendFlags::empty())
    })?;
    socket.write_all(&message[sent..])
}

/// Receives one message with the files that were sent along. It fails once the other end is closed.
pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); PIPES_SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        let mut slices = [IoSliceMut::new(&mut length)];
        rustix::net::recvmsg(socket, &mut slices, &mut control, RecvFlags::empty())
    })?;
    let mut pipes = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            pipes.extend(received);
        }
    }
    for pipe in &pipes {
        rustix::io::fcntl_setfd(pipe, rustix::io::FdFlags::CLOEXEC)?;
    }
    socket.read_exact(&mut length[received.bytes..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, pipes))
}
