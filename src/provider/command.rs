//! Any program that reads a brief on standard input and prints its answer.

use super::fault::{last_line, overflow_in};
use super::{
    Abilities, AgentRequest, Fault, FaultKind, Listener, OutputTail, Program, Provider, Reply,
    quota,
};
use crate::model::{MAX_ANSWER, Usage};
use crate::process::{Exit, Launcher, Limits, Next, Stream};
use futures_util::future::LocalBoxFuture;
use std::io;

/// This exit code is `EX_TEMPFAIL` of sysexits.h.
const TRANSIENT_FAULT: i32 = 75;

pub struct CommandProvider(pub(super) Program);

impl Provider for CommandProvider {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let mut answer = Vec::new();
            let mut tail = OutputTail::default();
            let limits = Limits {
                timeout: Some(request.timeout),
                silence: None,
            };
            let job = self.0.job(request, Vec::new());
            let exit = launcher
                .run(job, request.brief.as_bytes(), limits, |stream, bytes| {
                    listener.log(bytes)?;
                    if let Some(line) = last_line(&String::from_utf8_lossy(bytes)) {
                        listener.activity(line);
                    }
                    tail.push(bytes);
                    if stream == Stream::Out && answer.len() <= MAX_ANSWER {
                        answer.extend(bytes);
                    }
                    Ok(if answer.len() > MAX_ANSWER {
                        Next::Stop
                    } else {
                        Next::More
                    })
                })
                .await?;

            let answer = match exit {
                // The attempt refuses an answer that is too long, whoever gave it.
                Exit::Code(0) | Exit::Stopped => Ok(String::from_utf8_lossy(&answer).into_owned()),
                Exit::Code(code) => {
                    let kind = match quota::reset_time(&tail.text(), &jiff::ZonedDateTime::now()) {
                        Some(reset) => FaultKind::Quota(reset),
                        None if code == TRANSIENT_FAULT => FaultKind::Transient,
                        None => FaultKind::Lasting,
                    };
                    let cause = last_line(&tail.text())
                        .and_then(overflow_in)
                        .filter(|_| kind == FaultKind::Lasting);
                    Err(Fault {
                        kind,
                        cause,
                        ..Fault::from_exit(exit)
                    })
                }
                _ => Err(Fault::from_exit(exit)),
            };
            Ok(Reply {
                answer,
                usage: Usage::default(),
                session: None,
            })
        })
    }
}
