//! Does the work of a step that has `run`.

use super::log::missing_files_hint;
use super::{Attempt, Workspace, dependencies};
use crate::model::{Command, Failure, Outcome, Report, declared_failure};
use crate::process::Exit;
use anyhow::Result;

pub async fn run(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    command: &Command,
    answer_file: &str,
) -> Result<Report> {
    dependencies::note_shared_packages(attempt, workspace).await?;
    let runner = &workspace.runner;
    let job = workspace.job(command, workspace.renderer())?;
    let mut log = attempt.log("log");
    let mut output = attempt.answer_log(answer_file);

    // A rehearsal may have a reply for a command, which then does not run.
    let script = attempt.host.providers.scripted();
    let exit = match script.and_then(|script| script.next_reply(&(attempt.step().into(), false))) {
        Some(line) => {
            let edits = crate::provider::scripted::make_edits(line, &runner.root)?;
            log.write((edits + &line.answer).as_bytes())?;
            output.write(line.answer.as_bytes())?;
            Exit::Code(declared_failure(&line.answer).is_some().into())
        }
        None => runner.run(job, &mut log, Some(&mut output)).await?,
    };

    let outcome = match exit {
        Exit::Code(0) => Outcome::Passed,
        Exit::Cancelled => Outcome::Interrupted,
        exit => {
            let missing = missing_files_hint(&runner.missing_ignored_files());
            let reason = format!("the command {exit}{}{missing}", attempt.sandbox_hint());
            Outcome::Fault(Failure::new(reason).with_log(log.name_if_used()))
        }
    };
    Ok(Report {
        answer: Some(output.into_answer()),
        ..outcome.into()
    })
}
