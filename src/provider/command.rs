//! Any program that reads a brief on standard input and prints its answer.

use super::{Abilities, Fault, FaultKind, Listener, MAX_ANSWER, Program, Provider, Reply, Request, Usage, quota};
use crate::process::{Exit, Launcher, Limits, Next, Stream};
use futures_util::future::LocalBoxFuture;
use std::io;

/// `EX_TEMPFAIL` of sysexits.h.
const PASSING_FAULT: i32 = 75;
/// How much of each stream's end is searched for a quota's reset time.
const LAST_WORDS: usize = 2048;

pub struct Command(pub(super) Program);

impl Provider for Command {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn ask<'a>(
        &'a self,
        request: &'a Request,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let (mut answer, mut errors) = (Vec::new(), Vec::new());
            let limits = Limits { timeout: Some(request.timeout), silence: None };
            let job = self.0.job(request, Vec::new());
            let exit = launcher
                .run(job, request.brief.as_bytes(), limits, |stream, bytes| {
                    listener.log(bytes)?;
                    if let Some(line) = String::from_utf8_lossy(bytes).lines().rfind(|line| !line.trim().is_empty()) {
                        listener.activity(line);
                    }
                    match stream {
                        Stream::Out if answer.len() <= MAX_ANSWER => answer.extend(bytes),
                        Stream::Out => {}
                        Stream::Err => {
                            errors.drain(..errors.len().saturating_sub(LAST_WORDS));
                            errors.extend(bytes);
                        }
                    }
                    Ok(if answer.len() > MAX_ANSWER { Next::Stop } else { Next::More })
                })
                .await?;

            let answer = match exit {
                // The runner refuses an answer that is too long, whoever gave it.
                Exit::Code(0) | Exit::Stopped => Ok(String::from_utf8_lossy(&answer).into_owned()),
                Exit::Code(code) => {
                    let said = [&answer[answer.len().saturating_sub(LAST_WORDS)..], &errors].join(&b'\n');
                    let kind = match quota::reset_time(&String::from_utf8_lossy(&said), &jiff::ZonedDateTime::now()) {
                        Some(reset) => FaultKind::Quota(reset),
                        None if code == PASSING_FAULT => FaultKind::Passing,
                        None => FaultKind::Lasting,
                    };
                    Err(Fault { kind, ..Fault::from_exit(exit) })
                }
                _ => Err(Fault::from_exit(exit)),
            };
            Ok(Reply { answer, usage: Usage::default(), session: None })
        })
    }
}
