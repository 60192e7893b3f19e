//! Runs one job to its end: feeds it, reads it, and stops it when a limit or its caller says so.

use super::wire::JobReport;
use super::{Clock, Environment, Exit, Job, Limits, Next, Pool, Stream, Wrapper};
use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};

/// How long a program that has said all that it had to say may take to exit.
const LINGER: Duration = Duration::from_secs(3);
/// How long a program that has been told to stop may take to do so.
const STOP_NOTICE: Duration = Duration::from_secs(1);
/// How long to wait for a pipe that something outside the tree holds open.
const LEAKED_PIPE: Duration = Duration::from_millis(200);

/// Starts jobs under a pool's supervisors, with a common environment and a common cancellation.
#[derive(Clone)]
pub struct Launcher {
    pool: Rc<Pool>,
    /// Any one of these cancels the launcher.
    cancels: Vec<watch::Receiver<bool>>,
    environment: Environment,
    /// Variables of flow's own that no job gets, whatever `environment` becomes.
    hidden: Vec<String>,
    wrapper: Option<Rc<dyn Wrapper>>,
}

impl Launcher {
    pub fn new(pool: Rc<Pool>) -> (Self, Cancel) {
        let (cancel, cancelled) = watch::channel(false);
        let launcher = Self {
            pool,
            cancels: vec![cancelled],
            environment: Environment::default(),
            hidden: Vec::new(),
            wrapper: None,
        };
        (launcher, Cancel(cancel))
    }

    /// A launcher that is cancelled along with this one, and that can also be cancelled alone.
    pub fn child(&self) -> (Self, Cancel) {
        let (cancel, cancelled) = watch::channel(false);
        let mut child = self.clone();
        child.cancels.push(cancelled);
        (child, Cancel(cancel))
    }

    /// A launcher whose jobs get `environment`, and which is cancelled along with this one.
    pub fn with(&self, environment: Environment) -> Self {
        Self {
            environment,
            ..self.clone()
        }
    }

    /// A launcher whose jobs do not get the variables that lead to the workers' queue. Whoever can
    /// reach that queue can run commands on the workers.
    pub fn without_temporal(&self) -> Self {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        self.without(names.filter(|name| name.starts_with("TEMPORAL_")))
    }

    /// A launcher whose jobs do not get these variables of flow's own.
    pub fn without(&self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let mut launcher = self.clone();
        launcher.hidden.extend(names.into_iter().map(Into::into));
        launcher
    }

    /// A launcher that runs each job inside `wrapper`.
    pub fn wrapped(&self, wrapper: Rc<dyn Wrapper>) -> Self {
        Self {
            wrapper: Some(wrapper),
            ..self.clone()
        }
    }

    pub fn is_wrapped(&self) -> bool {
        self.wrapper.is_some()
    }

    /// Lets its jobs use a folder that flow has made for them, also in a sandbox.
    pub fn admit(&self, folder: &std::path::Path) {
        self.wrapper
            .iter()
            .for_each(|wrapper| wrapper.admit(folder));
    }

    /// The value of an environment variable, as its jobs get it.
    pub fn variable(&self, name: &str) -> Option<String> {
        let Environment { set, unset } = &self.environment;
        match set.iter().find(|(changed, _)| changed == name) {
            Some((_, value)) => Some(value.clone()),
            None if unset.iter().any(|removed| removed == name) => None,
            None => std::env::var(name).ok(),
        }
    }

    pub fn clock(&self) -> &Clock {
        &self.pool.clock
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancels.iter().any(|cancel| *cancel.borrow())
    }

    pub async fn cancelled(&self) {
        // With its `Cancel` dropped, nobody waits for the job any more.
        let waits =
            self.cancels.iter().cloned().map(|mut cancel| {
                Box::pin(async move { _ = cancel.wait_for(|&is_set| is_set).await })
            });
        futures_util::future::select_all(waits).await;
    }

    /// Runs a job, and passes its output to `read`. It returns only when no process of the job is
    /// left, even if `read` fails.
    pub async fn run(
        &self,
        job: Job,
        input: &[u8],
        limits: Limits,
        read: impl FnMut(Stream, &[u8]) -> io::Result<Next>,
    ) -> io::Result<Exit> {
        let input = (!input.is_empty()).then(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            // This cannot fail, since the receiver still exists.
            _ = sender.send(input.to_vec());
            receiver
        });
        self.talk(job, input, limits, read, |_| false).await
    }

    /// Like `run`, with input that comes bit by bit. It ends when its sender is dropped.
    ///
    /// `warn` is called when the job is cancelled or out of time. If it gives true, it has told the
    /// program, which gets a moment before the first signal.
    pub async fn talk(
        &self,
        job: Job,
        input: Option<mpsc::UnboundedReceiver<Vec<u8>>>,
        limits: Limits,
        mut read: impl FnMut(Stream, &[u8]) -> io::Result<Next>,
        mut warn: impl FnMut(Exit) -> bool,
    ) -> io::Result<Exit> {
        if self.is_cancelled() {
            return Ok(Exit::Cancelled);
        }
        let (out, out_writer) = io::pipe()?;
        let (err, err_writer) = io::pipe()?;
        let (input_reader, input_writer) = input.is_some().then(io::pipe).transpose()?.unzip();
        let mut out = OutputPipe::new(out)?;
        let mut err = OutputPipe::new(err)?;
        let input_writer = input_writer
            .map(|writer| pipe::Sender::from_owned_fd(writer.into()))
            .transpose()?;
        let mut pipes = vec![out_writer.as_fd(), err_writer.as_fd()];
        pipes.extend(input_reader.as_ref().map(AsFd::as_fd));
        let mut environment = self.environment.clone();
        environment.unset.extend_from_slice(&self.hidden);
        let (job, environment) = match &self.wrapper {
            Some(wrapper) => wrapper.wrap(job, &environment)?,
            None => (job, environment),
        };
        let mut supervisor = self.pool.start(job, environment, &pipes)?;
        drop((out_writer, err_writer, input_reader));

        let mut feed = std::pin::pin!(async {
            if let Some((mut writer, mut input)) = input_writer.zip(input) {
                while let Some(bytes) = input.recv().await {
                    // A program may exit without reading its input.
                    _ = writer.write_all(&bytes).await;
                }
            }
            std::future::pending::<()>().await;
        });
        let clock = self.clock();
        let started = clock.now();
        let mut heard = started;
        let mut linger_until = None;
        let mut warned_of = None;
        let mut report = None;
        let mut stopped: Option<io::Result<Exit>> = None;

        while report.is_none() || out.is_open() || err.is_open() {
            let watching = stopped.is_none() && report.is_none();
            let timeout = limits
                .timeout
                .map(|timeout| started.saturating_add(timeout));
            let silence = limits.silence.map(|silence| heard + silence);
            let deadline = linger_until.or([timeout, silence].into_iter().flatten().min());
            let mut on_output = |stream, bytes: &[u8]| {
                heard = clock.now();
                match read(stream, bytes) {
                    Ok(Next::More) => None,
                    Ok(Next::Finished) => {
                        linger_until.get_or_insert(heard + LINGER);
                        None
                    }
                    Ok(Next::Stop) => Some(Ok(Exit::Stopped)),
                    Err(error) => Some(Err(error)),
                }
            };
            let stop = tokio::select! {
                bytes = out.next(), if out.is_open() => {
                    bytes.and_then(|bytes| on_output(Stream::Out, bytes))
                }
                bytes = err.next(), if err.is_open() => {
                    bytes.and_then(|bytes| on_output(Stream::Err, bytes))
                }
                job_report = supervisor.report(), if report.is_none() => {
                    report = Some(job_report?);
                    None
                }
                () = &mut feed => None,
                () = self.cancelled(), if watching && warned_of.is_none() => Some(Ok(Exit::Cancelled)),
                () = clock.sleep_until(deadline), if watching => Some(Ok(match linger_until {
                    Some(_) => Exit::Stopped,
                    None => Exit::TimedOut {
                        after: clock.now() - started,
                        quiet: clock.now() - heard,
                    },
                })),
                () = tokio::time::sleep(LEAKED_PIPE),
                    if report.is_some() && !out.is_ready() && !err.is_ready() => break,
            };
            if let Some(Ok(exit @ (Exit::Cancelled | Exit::TimedOut { .. }))) = stop
                && warn(exit)
            {
                warned_of = Some(exit);
                linger_until = Some(clock.now() + STOP_NOTICE);
            } else if stop.is_some() && stopped.is_none() {
                supervisor.stop();
                stopped = stop;
            }
        }
        self.pool.give_back(supervisor);

        if let Some(exit) = warned_of {
            return stopped.transpose().map(|_| exit);
        }
        match (stopped, report) {
            (Some(reason), _) => reason,
            (None, Some(JobReport::Exited(code))) => Ok(Exit::Code(code)),
            (None, Some(JobReport::Signalled(signal))) => Ok(Exit::Signal(signal)),
            (None, Some(JobReport::NotStarted { os_error, message })) => {
                Err(os_error
                    .map_or_else(|| io::Error::other(message), io::Error::from_raw_os_error))
            }
            (None, None) => Ok(Exit::Cancelled),
        }
    }
}

/// Cancels the jobs of one launcher, the running one and any later.
pub struct Cancel(watch::Sender<bool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.send_replace(true);
    }
}

const CHUNK: usize = 16 * 1024;

struct OutputPipe {
    pipe: Option<pipe::Receiver>,
    buffer: Vec<u8>,
}

impl OutputPipe {
    fn new(reader: io::PipeReader) -> io::Result<Self> {
        Ok(Self {
            pipe: Some(pipe::Receiver::from_owned_fd(reader.into())?),
            buffer: Vec::with_capacity(CHUNK),
        })
    }

    fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    fn is_ready(&self) -> bool {
        self.pipe
            .as_ref()
            .is_some_and(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0))
    }

    async fn next(&mut self) -> Option<&[u8]> {
        self.buffer.clear();
        let read = self.pipe.as_mut()?.read_buf(&mut self.buffer).await;
        if read.is_ok_and(|bytes| bytes > 0) {
            return Some(&self.buffer);
        }
        self.pipe = None;
        None
    }
}
