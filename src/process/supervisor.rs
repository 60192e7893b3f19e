//! The supervisor process. It outlives flow just long enough to end the tree that it holds.

use super::wire::{self, Instruction, JobReport};
use super::{Environment, Job, tree};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// The argument that makes flow a supervisor. A file to touch at the end may follow.
pub const ARGUMENT: &str = "--supervise";

pub fn serve(stamp: Option<std::ffi::OsString>) -> io::Result<()> {
    // A session of its own keeps the terminal's signals, and the terminal itself, from the
    // children.
    process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        process::set_child_subreaper(Some(process::getpid()))?;
        super::mark::copy_into_limit();
    }

    let instructions = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut child_exits = signal_socket(&[SIGCHLD])?;
    let quit = signal_socket(&[SIGHUP, SIGINT, SIGTERM])?;
    let mut held: Option<SupervisedTree> = None;
    let mut serving = true;

    while serving || held.is_some() {
        let mut sources =
            [&child_exits, &instructions, &quit].map(|socket| PollFd::new(socket, PollFlags::IN));
        let watched = if serving { sources.len() } else { 1 };
        let timeout = held.as_ref().and_then(SupervisedTree::time_to_next_signal);
        rustix::io::retry_on_intr(|| {
            rustix::event::poll(&mut sources[..watched], timeout.as_ref())
        })?;
        let [exited, instructed, quitting] = sources.map(|source| !source.revents().is_empty());

        if exited {
            _ = child_exits.read(&mut [0; 64])?;
        }
        serving &= !quitting;
        if serving && instructed {
            match (wire::receive(&instructions), &mut held) {
                (Ok((Instruction::Start(job, environment), pipes)), _) => {
                    held = start(&job, &environment, pipes);
                }
                (Ok((instruction, _)), Some(held)) => held.obey(&instruction),
                (Ok(_), None) => {}
                (Err(_), _) => serving = false,
            }
        }
        if let Some(tree) = &mut held {
            if !serving {
                tree.obey(&Instruction::Stop);
            }
            if let Some(job_report) = tree.advance() {
                report(&job_report);
                held = None;
            }
        }
    }
    if let Some(stamp) = stamp {
        std::fs::File::open(stamp)?.set_modified(std::time::SystemTime::now())?;
    }
    Ok(())
}

fn signal_socket(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

fn report(job_report: &JobReport) {
    if let Ok(line) = serde_json::to_string(job_report) {
        // If flow is gone, the closed socket says so next.
        _ = io::stdout().write_all((line + "\n").as_bytes());
    }
}

/// Starts a job. If that fails, it sends flow the error as the job's report.
fn start(job: &Job, environment: &Environment, pipes: Vec<OwnedFd>) -> Option<SupervisedTree> {
    match SupervisedTree::start(job, environment, pipes) {
        Ok(tree) => Some(tree),
        Err(error) => {
            report(&JobReport::NotStarted {
                os_error: error.raw_os_error(),
                message: error.to_string(),
            });
            None
        }
    }
}

/// How long a tree has to obey one signal before it gets the next.
const GRACE: Duration = Duration::from_millis(1500);

const KILL_INTERVAL: Duration = Duration::from_millis(20);

/// The process tree of the job that a supervisor is running.
struct SupervisedTree {
    leader: Pid,
    job_report: Option<JobReport>,
    next_signal: Option<(Instant, Signal)>,
}

impl SupervisedTree {
    fn start(job: &Job, environment: &Environment, pipes: Vec<OwnedFd>) -> io::Result<Self> {
        let mut pipes = pipes.into_iter().map(Stdio::from);
        let mut pipe = || pipes.next().unwrap_or_else(Stdio::null);
        let mut command = Command::new(&job.program);
        for name in &environment.unset {
            command.env_remove(name);
        }
        for (name, value) in environment.set.iter().chain(&job.env) {
            command.env(name, value);
        }
        let child = command
            .args(&job.args)
            .current_dir(&job.dir)
            .stdout(pipe())
            .stderr(pipe())
            .stdin(pipe())
            .process_group(0)
            .spawn()?;
        Ok(Self {
            leader: Pid::from_child(&child),
            job_report: None,
            next_signal: None,
        })
    }

    fn obey(&mut self, instruction: &Instruction) {
        match instruction {
            // Agent programs close their tools and say what they spent on SIGINT, so that comes
            // first.
            Instruction::Stop if self.next_signal.is_none() => {
                self.signal_group(Signal::INT);
                self.signal_all(Signal::CONT);
                self.next_signal = Some((Instant::now() + GRACE, Signal::TERM));
            }
            Instruction::Kill => self.next_signal = Some((Instant::now(), Signal::KILL)),
            Instruction::Suspend => self.signal_all(Signal::STOP),
            Instruction::Continue => self.signal_all(Signal::CONT),
            Instruction::Stop | Instruction::Start(..) => {}
        }
    }

    /// Reaps what has exited and sends the signal that is due. Gives the report once the tree is
    /// empty.
    fn advance(&mut self) -> Option<JobReport> {
        let has_children = self.reap();
        if self.job_report.is_some() {
            // Where orphans are not handed to the supervisor, the process group still finds most.
            if !has_children
                && (cfg!(target_os = "linux")
                    || process::test_kill_process_group(self.leader).is_err())
            {
                return self.job_report.take();
            }
            if !matches!(self.next_signal, Some((_, Signal::KILL))) {
                self.next_signal = Some((Instant::now(), Signal::TERM));
            }
        }
        if let Some((due, signal)) = self.next_signal
            && due <= Instant::now()
        {
            self.signal_all(signal);
            let wait = if signal == Signal::KILL {
                KILL_INTERVAL
            } else {
                GRACE
            };
            self.next_signal = Some((Instant::now() + wait, Signal::KILL));
        }
        None
    }

    /// Whether any child is still alive.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader => {
                    self.job_report = Some(match status.terminating_signal() {
                        Some(signal) => JobReport::Signalled(signal),
                        None => JobReport::Exited(status.exit_status().unwrap_or(1)),
                    });
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn signal_all(&self, signal: Signal) {
        if !cfg!(target_os = "linux") {
            self.signal_group(signal);
        }
        tree::signal_descendants(signal);
    }

    fn signal_group(&self, signal: Signal) {
        // The group may be empty by now.
        _ = process::kill_process_group(self.leader, signal);
    }

    fn time_to_next_signal(&self) -> Option<Timespec> {
        let (due, _) = self.next_signal?;
        due.saturating_duration_since(Instant::now())
            .try_into()
            .ok()
    }
}
