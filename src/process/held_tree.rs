use super::wire::{Ending, Instruction};
use super::{Environment, Job, tree};
use rustix::event::Timespec;
use rustix::process::{self, Pid, Signal, WaitOptions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How long a tree has to obey one signal before it gets the next.
const GRACE: Duration = Duration::from_millis(1500);

const KILL_INTERVAL: Duration = Duration::from_millis(20);

/// A job's process tree.
pub(super) struct HeldTree {
    leader: Pid,
    ending: Option<Ending>,
    next_signal: Option<(Instant, Signal)>,
}

impl HeldTree {
    pub(super) fn start(
        job: &Job,
        environment: &Environment,
        pipes: Vec<OwnedFd>,
    ) -> io::Result<Self> {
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
            ending: None,
            next_signal: None,
        })
    }

    pub(super) fn obey(&mut self, order: &Instruction) {
        match order {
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
    pub(super) fn advance(&mut self) -> Option<Ending> {
        let has_children = self.reap();
        if self.ending.is_some() {
            // Where orphans are not handed to the supervisor, the process group still finds most.
            if !has_children
                && (cfg!(target_os = "linux")
                    || process::test_kill_process_group(self.leader).is_err())
            {
                return self.ending.take();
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
                    self.ending = Some(match status.terminating_signal() {
                        Some(signal) => Ending::Signalled(signal),
                        None => Ending::Exited(status.exit_status().unwrap_or(1)),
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

    pub(super) fn time_to_next_signal(&self) -> Option<Timespec> {
        let (due, _) = self.next_signal?;
        due.saturating_duration_since(Instant::now())
            .try_into()
            .ok()
    }
}
