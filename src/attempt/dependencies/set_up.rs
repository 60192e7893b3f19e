use crate::attempt::Unready;
use crate::attempt::attempt::Attempt;
use crate::attempt::confinement::HINT;
use crate::attempt::process::{execute, shell_job};
use crate::model::{DEFAULT_TIMEOUT, Failure};
use crate::process::{Exit, Launcher};
use anyhow::{Result, bail};
use std::path::Path;

/// Runs the commands of `setup` or of `install`. `what` is their name in the message if one fails.
pub async fn set_up(
    attempt: &Attempt<'_>,
    what: &str,
    commands: &[String],
    dir: &Path,
    launcher: &Launcher,
) -> Result<()> {
    let mut log = attempt.log("setup.log");
    for command in commands {
        attempt.say(&format!("setting up: {command}"));
        let job = shell_job(command, dir, attempt.flow_env());
        let exit = execute(launcher, job, Some(DEFAULT_TIMEOUT), &mut log, None).await?;
        if exit != Exit::Code(0) {
            let hint = attempt.request.sandbox.as_ref().map_or("", |_| HINT);
            let reason = format!("{what} `{command}` {exit}{hint}");
            bail!(Unready(Failure::new(reason).with_log(log.name_if_used())));
        }
    }
    attempt.sink.activity(None);
    Ok(())
}
