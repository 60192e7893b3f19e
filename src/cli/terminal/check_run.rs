//! Runs a check in the user's checkout, outside any run.

use crate::process::{Exit, Job, Launcher, Limits, Next, Pool};
use crate::view::{self, words};
use crate::workspace::Ports;
use anyhow::Result;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const KEPT_BYTES: usize = 4 * 1024;

pub struct CheckRun {
    pub exit: Exit,
    /// The end of the check's standard output and standard error, mixed as they came.
    pub output: String,
}

impl CheckRun {
    pub fn of(command: &str, dir: &Path) -> Result<Self> {
        view::tell(format!("Running {}\n", words::line(command, 200)));
        let args = ["-c", "--", command].map(String::from).into();
        let ports = Ports::take(dir, None)?;
        let job = Job {
            program: "/bin/sh".into(),
            args,
            dir: dir.into(),
            env: vec![ports.variable()],
        };
        let mut output = Vec::new();
        let keep = |_, bytes: &[u8]| {
            output.extend(bytes);
            output.drain(..output.len().saturating_sub(KEPT_BYTES));
            Ok(Next::More)
        };
        let exit = crate::run::block_on(async {
            let (launcher, _never_cancelled) = Launcher::new(Rc::new(Pool::new("trial".into())));
            Ok(launcher
                .run(
                    job,
                    &[],
                    Limits {
                        timeout: Some(TIME_LIMIT),
                        silence: None,
                    },
                    keep,
                )
                .await?)
        })?;
        Ok(Self {
            exit,
            output: String::from_utf8_lossy(&output).trim_end().into(),
        })
    }

    pub fn has_passed(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}
