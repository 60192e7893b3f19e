//! Does the work of a step that has `run`.

use super::attempt::Attempt;
use super::confinement::HINT;
use super::hint::hint_of_lacks;
use super::log::Log;
use super::workspace::Workspace;
use crate::model::{Command, Failure, Outcome, Report, declared_failure};
use crate::process::Exit;
use anyhow::Result;

pub async fn run(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    command: &Command,
    answer_file: &str,
) -> Result<Report> {
    let shell = &workspace.shell;
    let job = workspace.job(command, workspace.renderer())?;
    let mut log = attempt.log("log");
    let mut output = match attempt.number() {
        1 => Log::new(attempt.folder(), answer_file.into()),
        _ => Log::afresh(attempt.folder(), answer_file.into()),
    };

    // A rehearsal may have a reply for a command, which then does not run.
    let script = attempt.host.providers.scripted();
    let exit = match script.and_then(|script| script.next_reply(&(attempt.step().into(), false))) {
        Some(line) => {
            log.write(
                (crate::provider::scripted::make_edits(line, &shell.root)? + &line.answer)
                    .as_bytes(),
            )?;
            output.write(line.answer.as_bytes())?;
            Exit::Code(declared_failure(&line.answer).is_some().into())
        }
        None => shell.run(job, &mut log, Some(&mut output)).await?,
    };

    let outcome = match exit {
        Exit::Code(0) => Outcome::Passed,
        Exit::Cancelled => Outcome::Interrupted,
        exit => Outcome::Fault(
            Failure::new(format!(
                "the command {exit}{}{}",
                attempt.request.sandbox.as_ref().map_or("", |_| HINT),
                hint_of_lacks(&shell.lacks())
            ))
            .with_log(log.name_if_used()),
        ),
    };
    Ok(Report {
        answer: Some(output.into_answer()),
        ..outcome.into()
    })
}
