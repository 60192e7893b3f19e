//! Receives the instructions that other processes send to a live run.

use crate::attempt::TeamCallHandler;
use crate::run::live_run::LiveRun;
use crate::store::control::{Instruction, MAX_INSTRUCTION_BYTES, Response};
use anyhow::{Result, anyhow};
use std::rc::Rc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Serves the run's control socket, and never returns.
pub async fn listen(live: Rc<LiveRun>, listener: UnixListener) {
    loop {
        // Errors such as too many open files are temporary, and the client waits meanwhile.
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let live = live.clone();
        // Handling only fails if the client has gone, and then there is nobody to tell.
        tokio::task::spawn_local(async move { _ = handle_connection(&live, socket, None).await });
    }
}

/// Makes a handler that only accepts the team tool calls of `step`.
pub fn member_listener(live: &Rc<LiveRun>, step: &str) -> TeamCallHandler {
    let live = live.clone();
    let step = step.to_owned();
    Rc::new(move |socket| {
        let live = live.clone();
        let step = step.clone();
        Box::pin(async move { _ = handle_connection(&live, socket, Some(&step)).await })
    })
}

async fn handle_connection(
    live: &LiveRun,
    mut socket: UnixStream,
    member: Option<&str>,
) -> Result<()> {
    let mut line = String::new();
    BufReader::new(&mut socket)
        .take(MAX_INSTRUCTION_BYTES)
        .read_line(&mut line)
        .await?;
    let instruction = serde_json::from_str(&line)
        .map_err(|_| anyhow!("the order is unknown to the flow that owns this run"));
    let response: Response = instruction
        .and_then(|instruction| match (member, &instruction) {
            (None, _) => live.apply_instruction(instruction),
            (Some(member), Instruction::Team { step, .. }) if member == step => {
                live.apply_instruction(instruction)
            }
            (Some(member), _) => Err(anyhow!("this socket only takes the team tools of {member}")),
        })
        .map_err(|error| format!("{error:#}"));
    // The reply is written without yielding if it can be, before the instruction can end the run.
    Ok(socket
        .write_all((serde_json::to_string(&response)? + "\n").as_bytes())
        .await?)
}
