//! Other processes talk to a live run through a socket in its private folder. Each exchange is one
//! line of JSON each way.

use super::Run;
use crate::model::SOCKET;
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};
use tokio::net::UnixListener;

pub const MAX_INSTRUCTION_BYTES: u64 = 8 << 20;
/// How long to wait for a live run's socket, which is missing while the run starts and ends.
const SOCKET_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Instruction {
    /// Answers a question. If `asked` is set, it must be the number of the record that asked it.
    Answer {
        step: String,
        choice: String,
        note: Option<String>,
        asked: Option<u64>,
    },
    /// Replaces an answer that a gate offers for editing.
    Edit(Edit),
    Stop,
    /// Does nothing. The reply shows that the run has done all that it could do at once.
    Ping,
    Tell {
        step: String,
        text: String,
    },
    /// A member calls one of the team tools.
    Team {
        step: String,
        call: TeamCall,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub gate: String,
    /// The number of the journal record that asked the gate's question.
    pub asked: u64,
    pub step: String,
    /// The hash of the answer at the time that the person began to edit it.
    pub digest: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "tool", rename_all = "snake_case")]
pub enum TeamCall {
    ListTasks,
    SendMessage { to: String, text: String },
    ReadMessages,
    AddTask { item: Json },
}

pub type Response = Result<String, String>;

/// A socket's path may only be about a hundred bytes long, so it is reached through a short link.
fn with_short_path<T>(run: &Run, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if cfg!(target_os = "linux") {
        let folder = std::fs::File::open(&run.dir)?;
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&folder);
        let path = format!("/proc/self/fd/{descriptor}/{SOCKET}");
        return act(Path::new(&path));
    }
    let scratch = tempfile::tempdir_in("/tmp")?;
    std::os::unix::fs::symlink(&run.dir, scratch.path().join("run"))?;
    act(&scratch.path().join("run").join(SOCKET))
}

pub fn listen(run: &Run) -> Result<UnixListener> {
    close(run);
    with_short_path(run, |path| UnixListener::bind(path))
        .with_context(|| format!("cannot listen in {}", run.dir.display()))
}

/// Removes the socket. If that fails, the next `listen` fails too, and reports it.
pub fn close(run: &Run) {
    _ = std::fs::remove_file(run.path(SOCKET));
}

/// Sends an instruction to the run's owner and gives the reply, or `None` if it has no owner.
pub fn send(run: &Run, instruction: &Instruction) -> Result<Option<String>> {
    let instruction = line(instruction)?;
    let exchange = || {
        exchange(
            with_short_path(run, |path| UnixStream::connect(path))?,
            &instruction,
        )
    };
    let began = Instant::now();
    while run.is_live() {
        match exchange() {
            Ok(response) => return response.map(Some).map_err(|refusal| anyhow!(refusal)),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(error).context("only the run's owner may act on it");
            }
            Err(error) if began.elapsed() > SOCKET_WAIT => {
                return Err(error).context(format!(
                    "run {} is live, but takes no orders; try again, or interrupt it",
                    run.id
                ));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(20)),
        }
    }
    Ok(None)
}

/// Sends an instruction through the socket that a step has in the sandbox.
pub fn send_through(socket: &Path, instruction: &Instruction) -> Result<String> {
    let socket = UnixStream::connect(socket).context("the run has ended")?;
    exchange(socket, &line(instruction)?)?.map_err(|refusal| anyhow!(refusal))
}

fn line(instruction: &Instruction) -> Result<String> {
    let line = serde_json::to_string(instruction)? + "\n";
    ensure!(
        line.len() as u64 <= MAX_INSTRUCTION_BYTES,
        "that is over the limit of {}; name a file instead",
        bytesize::ByteSize(MAX_INSTRUCTION_BYTES)
    );
    Ok(line)
}

fn exchange(mut socket: UnixStream, instruction: &str) -> io::Result<Response> {
    socket.write_all(instruction.as_bytes())?;
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
