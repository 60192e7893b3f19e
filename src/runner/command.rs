//! Runs the commands of steps, criteria, `setup` and `install`.

use super::attempt::{Attempt, Occasion, Progress, Unready};
use super::log::Log;
use crate::engine::{Answer, Failure, Outcome};
use crate::playbook::{Command, Renderer};
use crate::process::{Exit, Job, Launcher, Limits, Next, Stream};
use anyhow::{Context, Result, anyhow, bail};
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

pub fn shell_job(code: &str, dir: &Path, env: Vec<(String, String)>) -> Job {
    Job {
        program: "/bin/sh".into(),
        args: vec!["-c".into(), "--".into(), code.into(), "sh".into()],
        dir: dir.into(),
        env,
    }
}

/// Both streams go to `log`, and standard output also to `answer`.
pub async fn execute(
    launcher: &Launcher,
    job: Job,
    timeout: Option<Duration>,
    log: &mut Log,
    mut answer: Option<&mut Log>,
) -> Result<Exit> {
    let program = job.program.clone();
    let exit = launcher.run(job, &[], Limits { timeout, silence: None }, |stream, bytes| {
        log.write(bytes)?;
        if let Some(answer) = answer.as_mut().filter(|_| stream == Stream::Out) {
            answer.write(bytes)?;
        }
        Ok(Next::More)
    });
    exit.await.map_err(|error| match error.kind() {
        ErrorKind::ArgumentListTooLong => {
            anyhow!("the command's values are more than the system passes; pass `steps.ID.file` or `run.task_file`")
        }
        _ => anyhow::Error::from(error).context(format!("cannot run `{program}`")),
    })
}

impl Occasion<'_> {
    /// Runs the commands of `setup` or of `install`, which is `what` they are called if one fails.
    pub async fn prepare_with(&self, what: &str, commands: &[String], dir: &Path, launcher: &Launcher) -> Result<()> {
        let run = &self.runner.stage.run;
        let mut log = Log::new(run, self.file("setup.log"));
        for command in commands {
            self.say(&format!("setting up: {command}"));
            let job = shell_job(command, dir, self.flow_env());
            let exit = execute(launcher, job, Some(super::cast::TIMEOUT), &mut log, None).await?;
            if exit != Exit::Code(0) {
                bail!(Unready(Failure { reason: format!("{what} `{command}` {exit}"), log: log.name_if_used() }));
            }
        }
        self.runner.activities.borrow_mut().remove(&self.step);
        Ok(())
    }
}

impl Attempt<'_> {
    pub fn job(&self, command: &Command, renderer: Renderer) -> Result<Job> {
        let Renderer { templates, context } = renderer;
        match command {
            Command::Shell(script) => {
                let script = templates.script(script, context)?;
                Ok(shell_job(&script.code, &self.start_dir(), [self.env.clone(), script.env].concat()))
            }
            Command::Program(words) => {
                let words = words.iter().map(|word| templates.arguments(word, context)).collect::<Result<Vec<_>>>()?;
                let mut words = words.into_iter().flatten();
                let program = words.next().context("the command is empty")?;
                Ok(Job { program, args: words.collect(), dir: self.start_dir(), env: self.env.clone() })
            }
        }
    }

    pub async fn run_command(&mut self) -> Result<Progress> {
        let job = self.job(self.site.step.keys.run.get().context("the step has no command")?, self.renderer())?;
        let run = &self.runner.stage.run;
        let mut log = Log::new(run, self.file("log"));
        let mut output =
            if self.number > 1 { Log::afresh(run, self.answer_name()?) } else { Log::new(run, self.answer_name()?) };
        let script = self.runner.stage.providers.scripted();
        let exit = match script.and_then(|script| script.next_line(&(self.id.clone(), false))) {
            Some(line) => {
                log.write((line.edit(&self.dir)? + &line.answer).as_bytes())?;
                output.write(line.answer.as_bytes())?;
                Exit::Code(super::status_line::declared_failure(&line.answer).is_some().into())
            }
            None => execute(&self.launcher, job, self.timeout, &mut log, Some(&mut output)).await?,
        };
        self.answer = Some(Answer { bytes: output.bytes, file: output.name });
        Ok(match exit {
            Exit::Code(0) => Ok(()),
            Exit::Cancelled => Err(Outcome::Interrupted),
            exit => Err(Outcome::Fault(Failure {
                reason: format!("the command {exit}{}", self.trial().hint_of_lacks()),
                log: log.name_if_used(),
            })),
        })
    }
}
