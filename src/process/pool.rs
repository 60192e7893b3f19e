//! flow's side of its supervisors. Starting one per step would double the cost of a step.

use super::connection::Connection;
use super::wire::{self, Instruction};
use super::{
    Clock, Environment, Job, LocalVariables, Mark, mark, open_files, own_program, supervisor,
};
use std::cell::RefCell;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

/// Counted over all pools, since two may have the same owner.
static SPAWNED: AtomicU64 = AtomicU64::new(0);

pub struct Pool {
    owner: String,
    /// A file that each supervisor touches as it ends, so that it is known when nothing was left.
    pub stamp: Option<PathBuf>,
    pub local: LocalVariables,
    pub clock: Clock,
    idle: RefCell<Vec<Connection>>,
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
    ) -> io::Result<Connection> {
        let local_dir = self.local.dir.as_ref();
        if !local_dir.is_some_and(|dir| job.dir.starts_with(dir)) {
            let names = self.local.names.iter().map(|&name| name.into());
            environment.unset.extend(names);
        }
        let order = Instruction::Start(job, environment);
        while let Some(supervisor) = self.idle.borrow_mut().pop() {
            // An idle supervisor may have been killed.
            if wire::send(&supervisor.orders, &order, pipes).is_ok() {
                return Ok(supervisor);
            }
        }
        let supervisor = self.spawn_supervisor()?;
        wire::send(&supervisor.orders, &order, pipes)?;
        Ok(supervisor)
    }

    pub(super) fn give_back(&self, supervisor: Connection) {
        self.idle.borrow_mut().push(supervisor);
    }

    /// Returns once every supervisor has ended.
    pub fn dismiss(&self) {
        let started = self.started.take();
        // Either call only fails for a supervisor that is gone already.
        for (_, orders) in &started {
            _ = orders.shutdown(std::net::Shutdown::Both);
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
            .discount(self.clock.now().saturating_sub(suspended));
    }

    fn tell_all(&self, order: &Instruction) {
        for (_, orders) in self.started.borrow().iter() {
            // A dead supervisor shows in its `report`.
            _ = wire::send(orders, order, &[]);
        }
    }

    fn spawn_supervisor(&self) -> io::Result<Connection> {
        open_files::reserve(self.started.borrow().len() + 1)?;
        let (orders, far_end) = UnixStream::pair()?;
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
        let orders = Rc::new(orders);
        self.started.borrow_mut().push((child, orders.clone()));
        let reports = BufReader::new(pipe::Receiver::from_owned_fd(reports.into())?).lines();
        Ok(Connection {
            owner: self.owner.clone(),
            number,
            orders,
            reports,
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.dismiss();
    }
}
