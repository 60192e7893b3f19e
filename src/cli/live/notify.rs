//! Notifies the user when a question opens or the run ends.

use crate::attempt::shell_job;
use crate::config::{Config, script_digests};
use crate::engine::State;
use crate::model::{Event, Record};
use crate::process::{Exit, Launcher, Limits, Next, Pool};
use crate::store::Run;
use crate::view::{progress, tell};
use std::cell::RefCell;
use std::io::IsTerminal;
use std::rc::Rc;
use std::time::Duration;
use tokio::task::JoinHandle;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A run that ends sooner than this rings no bell, since the person is probably still watching.
const WORTH_A_BELL: Duration = Duration::from_secs(5);

pub struct Notifier {
    run: Run,
    command: Option<String>,
    /// For a run in the sandbox, the digests that the command's scripts had before any step.
    scripts: Option<Vec<u8>>,
    pool: Rc<Pool>,
    calls: RefCell<Vec<JoinHandle<Option<String>>>>,
}

impl Notifier {
    pub fn new(run: &Run, config: &Config, is_sandboxed: bool) -> Self {
        let command = config.notify.get().cloned();
        let scripts = command.as_ref().filter(|_| is_sandboxed);
        let pool = Rc::new(Pool::new(run.owner()));
        Self {
            run: run.clone(),
            scripts: scripts.map(|command| digests(run, command).unwrap_or_default()),
            command,
            pool,
            calls: RefCell::default(),
        }
    }

    pub fn hear(&self, state: &State, record: &Record) {
        let (event, step, message) = match &record.event {
            Event::Asked { step, question } => (
                "question",
                step.as_str(),
                format!("{step}: {}", question.text),
            ),
            Event::Finished { status } => (
                status.name(),
                "",
                format!("{} {}", state.header.playbook, status.name()),
            ),
            _ => return,
        };
        if step.is_empty()
            && std::io::stderr().is_terminal()
            && self.pool.clock.now() > WORTH_A_BELL
        {
            tell("\x07");
        }
        let Some(command) = &self.command else { return };
        // The command runs outside the sandbox, so it must not run what a step has written.
        if self.scripts.is_some() && self.scripts != digests(&self.run, command).ok() {
            let warning = "the `notify` command is not run, since a file that it names has changed";
            return tell(progress::warning(warning));
        }
        let env = [
            ("FLOW_RUN", self.run.id.clone()),
            ("FLOW_RUN_DIR", self.run.owner()),
            ("FLOW_STEP", step.into()),
            ("FLOW_EVENT", event.into()),
            ("FLOW_MESSAGE", crate::view::words::line(&message, 500)),
        ];
        let job = shell_job(
            command,
            &state.header.project.root,
            env.map(|(name, value)| (name.into(), value)).into(),
        );
        let (launcher, cancel) = Launcher::new(self.pool.clone());
        self.calls
            .borrow_mut()
            .push(tokio::task::spawn_local(async move {
                let _never_cancelled = cancel;
                match launcher
                    .run(
                        job,
                        &[],
                        Limits {
                            timeout: Some(TIMEOUT),
                            silence: None,
                        },
                        |_, _| Ok(Next::More),
                    )
                    .await
                {
                    Ok(Exit::Code(0)) => None,
                    Ok(exit) => Some(format!("the `notify` command {exit}")),
                    Err(error) => Some(format!("cannot run the `notify` command: {error}")),
                }
            }));
    }

    pub async fn finish(&self) {
        for call in self.calls.take() {
            let problem = call
                .await
                .unwrap_or_else(|error| Some(format!("cannot run the `notify` command: {error}")));
            problem.inspect(|problem| tell(progress::warning(problem)));
        }
    }
}

fn digests(run: &Run, command: &str) -> anyhow::Result<Vec<u8>> {
    script_digests(&run.project().canonicalize()?, command)
}
