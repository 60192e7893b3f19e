//! flow's side of its supervisors. They are reused, since starting one per step would double its
//! cost.

use super::wire::{self, Instruction, JobReport};
use super::{Clock, Environment, Job, Mark, mark, open_files, supervisor, tree};
use std::cell::RefCell;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;

/// How many supervisors have been started, over all pools, since two pools may have the same owner.
static SPAWNED: AtomicU64 = AtomicU64::new(0);

pub struct Pool {
    owner: String,
    /// A file that each supervisor touches as it ends. Its time tells when the last process was
    /// gone.
    pub stamp: Option<PathBuf>,
    pub local: LocalVariables,
    pub clock: Clock,
    idle: RefCell<Vec<SupervisorConnection>>,
    started: RefCell<Vec<(Child, Rc<UnixStream>)>>,
}

impl Pool {
    /// `owner` goes into the mark of every process: see [`Mark`].
    pub fn new(owner: String) -> Self {
        Self {
            owner,
            stamp: None,
            local: LocalVariables::default(),
            clock: Clock::start(),
            idle: RefCell::default(),
            started: RefCell::default(),
        }
    }

    pub(super) fn start(
        &self,
        job: Job,
        mut environment: Environment,
        pipes: &[BorrowedFd],
    ) -> io::Result<SupervisorConnection> {
        let local_dir = self.local.dir.as_ref();
        if !local_dir.is_some_and(|dir| job.dir.starts_with(dir)) {
            let names = self.local.names.iter().map(|&name| name.into());
            environment.unset.extend(names);
        }
        let instruction = Instruction::Start(job, environment);
        while let Some(supervisor) = self.idle.borrow_mut().pop() {
            // An idle supervisor may have been killed.
            if wire::send(&supervisor.instructions, &instruction, pipes).is_ok() {
                return Ok(supervisor);
            }
        }
        let supervisor = self.spawn_supervisor()?;
        wire::send(&supervisor.instructions, &instruction, pipes)?;
        Ok(supervisor)
    }

    pub(super) fn give_back(&self, supervisor: SupervisorConnection) {
        self.idle.borrow_mut().push(supervisor);
    }

    /// Tells every supervisor to end, and waits until each has.
    pub fn shut_down(&self) {
        let started = self.started.take();
        // Either call only fails for a supervisor that is gone already.
        for (_, instructions) in &started {
            _ = instructions.shutdown(std::net::Shutdown::Both);
        }
        for (mut child, _) in started {
            _ = child.wait();
        }
    }

    pub fn kill_all(&self) {
        self.tell_all(&Instruction::Kill);
    }

    /// Stops every tree and flow itself, and returns once flow is continued.
    pub fn suspend(&self) {
        let suspended = self.clock.now();
        self.tell_all(&Instruction::Suspend);
        // This only fails for a signal that does not exist.
        _ = signal_hook::low_level::raise(signal_hook::consts::SIGSTOP);
        self.tell_all(&Instruction::Continue);
        self.clock
            .exclude(self.clock.now().saturating_sub(suspended));
    }

    fn tell_all(&self, instruction: &Instruction) {
        for (_, instructions) in self.started.borrow().iter() {
            // If a supervisor is dead, its `report` says so.
            _ = wire::send(instructions, instruction, &[]);
        }
    }

    fn spawn_supervisor(&self) -> io::Result<SupervisorConnection> {
        open_files::reserve(self.started.borrow().len() + 1)?;
        let (instructions, far_end) = UnixStream::pair()?;
        let (reports, report_writer) = io::pipe()?;
        let number = SPAWNED.fetch_add(1, Ordering::Relaxed);
        let mark = Mark {
            owner: &self.owner,
            supervisor: Some(number),
        };
        let child = own_program()?
            .arg(supervisor::ARGUMENT)
            .args(&self.stamp)
            .env(mark::VARIABLE, mark.to_string())
            .current_dir("/")
            .stdin(OwnedFd::from(far_end))
            .stdout(report_writer)
            .stderr(Stdio::null())
            .spawn()?;
        let instructions = Rc::new(instructions);
        self.started
            .borrow_mut()
            .push((child, instructions.clone()));
        let reports = BufReader::new(pipe::Receiver::from_owned_fd(reports.into())?).lines();
        Ok(SupervisorConnection {
            owner: self.owner.clone(),
            number,
            instructions,
            reports,
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shut_down();
    }
}

/// Variables of flow's environment that only jobs in one folder get.
#[derive(Default)]
pub struct LocalVariables {
    pub names: &'static [&'static str],
    pub dir: Option<PathBuf>,
}

/// flow's end of the connection to one supervisor.
pub struct SupervisorConnection {
    owner: String,
    number: u64,
    instructions: Rc<UnixStream>,
    reports: Lines<BufReader<pipe::Receiver>>,
}

impl SupervisorConnection {
    pub fn stop(&self) {
        // If the supervisor is dead, `report` says so.
        _ = wire::send(&self.instructions, &Instruction::Stop, &[]);
    }

    /// Waits until the job's process tree has ended. It is safe to cancel this and call it again.
    pub async fn report(&mut self) -> io::Result<JobReport> {
        match self.reports.next_line().await? {
            Some(line) => Ok(serde_json::from_str(&line)?),
            None => {
                let survivors = tree::end_marked(Mark {
                    owner: &self.owner,
                    supervisor: Some(self.number),
                });
                let mut message = String::from("its supervisor was killed");
                if !survivors.is_empty() {
                    let ids = crate::text::some_of(survivors.iter().map(u32::to_string));
                    message += &format!(", and these of its processes will not end: {ids}");
                }
                Err(io::Error::other(message))
            }
        }
    }
}

/// A command that starts another copy of flow.
pub fn own_program() -> io::Result<Command> {
    // The link still leads to this program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    let mut command = Command::new(program);
    command.arg0("flow");
    Ok(command)
}
