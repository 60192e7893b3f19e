//! flow's side of its supervisors. Starting one per step would double the cost of a step.

use super::wire::{self, Environment, Job, Order, Report};
use super::{Clock, supervisor, tree};
use std::cell::RefCell;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::Instant;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;

pub struct Pool {
    owner: String,
    /// A file that each supervisor touches as it ends, so that it is known when nothing was left.
    pub stamp: Option<std::path::PathBuf>,
    pub clock: Clock,
    idle: RefCell<Vec<Supervisor>>,
    started: RefCell<Vec<(Child, Rc<UnixStream>)>>,
}

pub struct Supervisor {
    mark: String,
    orders: Rc<UnixStream>,
    reports: Lines<BufReader<pipe::Receiver>>,
}

impl Pool {
    /// `owner` goes into the mark of every process: see [`tree::MARK`].
    pub fn new(owner: String) -> Self {
        Self { owner, stamp: None, clock: Clock::start(), idle: RefCell::default(), started: RefCell::default() }
    }

    pub(super) fn start(&self, job: Job, environment: Environment, pipes: &[BorrowedFd]) -> io::Result<Supervisor> {
        let order = Order::Start(job, environment);
        while let Some(supervisor) = self.idle.borrow_mut().pop() {
            // An idle supervisor may have been killed.
            if wire::send(&supervisor.orders, &order, pipes).is_ok() {
                return Ok(supervisor);
            }
        }
        let supervisor = self.hire()?;
        wire::send(&supervisor.orders, &order, pipes)?;
        Ok(supervisor)
    }

    pub(super) fn give_back(&self, supervisor: Supervisor) {
        self.idle.borrow_mut().push(supervisor);
    }

    /// Returns once every supervisor has ended.
    pub fn dismiss(&self) {
        let started = self.started.take();
        for (_, orders) in &started {
            _ = orders.shutdown(std::net::Shutdown::Both);
        }
        for (mut child, _) in started {
            _ = child.wait();
        }
    }

    pub fn kill_all(&self) {
        self.tell_all(&Order::Kill);
    }

    /// Stops every tree and flow itself, and returns once flow is continued.
    pub fn suspend(&self) {
        let suspended = Instant::now();
        self.tell_all(&Order::Suspend);
        _ = signal_hook::low_level::raise(signal_hook::consts::SIGSTOP);
        self.tell_all(&Order::Continue);
        self.clock.discount(suspended.elapsed());
    }

    fn tell_all(&self, order: &Order) {
        for (_, orders) in self.started.borrow().iter() {
            _ = wire::send(orders, order, &[]);
        }
    }

    fn hire(&self) -> io::Result<Supervisor> {
        let (orders, far_end) = UnixStream::pair()?;
        let (reports, report_writer) = io::pipe()?;
        let mark = format!("{}:{}", self.owner, self.started.borrow().len());
        // The link still leads to this program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let child = Command::new(program)
            .arg0("flow")
            .arg(supervisor::ARGUMENT)
            .args(&self.stamp)
            .env(tree::MARK, &mark)
            .current_dir("/")
            .stdin(OwnedFd::from(far_end))
            .stdout(report_writer)
            .stderr(Stdio::null())
            .spawn()?;
        let orders = Rc::new(orders);
        self.started.borrow_mut().push((child, orders.clone()));
        let reports = BufReader::new(pipe::Receiver::from_owned_fd(reports.into())?).lines();
        Ok(Supervisor { mark, orders, reports })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl Supervisor {
    pub fn stop(&self) {
        // A dead supervisor shows in `report`.
        _ = wire::send(&self.orders, &Order::Stop, &[]);
    }

    /// Safe to cancel and call again.
    pub async fn report(&mut self) -> io::Result<Report> {
        match self.reports.next_line().await? {
            Some(line) => Ok(serde_json::from_str(&line)?),
            None => {
                tree::end_marked(|mark| mark == self.mark);
                Err(io::Error::other("its supervisor was killed"))
            }
        }
    }
}
