//! One loop that feeds events to the journal and the engine, and carries out the engine's actions.
//! Knows nothing of how things are shown.

mod agent;
mod ahead;
mod attempt;
mod baseline;
mod brief;
mod cast;
mod command;
mod context;
mod criteria;
mod drive;
mod install;
mod judge;
mod land;
mod last_check;
mod log;
mod measure;
pub mod memory;
mod orders;
mod prepare;
mod preview;
mod probes;
mod python;
mod scene;
mod status_line;
mod team;
mod terms;
mod trial;
mod upkeep;
mod workplaces;
mod worktrees;

pub use ahead::{Ahead, Prearranged};
pub use attempt::is_out_of_space;
pub use command::shell_job;
pub use install::Outstanding;
pub use orders::{deliver, find_step};
pub use preview::Row;
pub use scene::{Scene, Stage};
pub use upkeep::end_survivors;

use crate::engine::{Event, Record, State, Step};
use crate::process::Pool;
use crate::store::Journal;
use anyhow::Result;
use std::cell::{Cell, Ref, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use tokio::sync::Notify;
use workplaces::Workplaces;

/// Hears of each event once it is in the journal.
pub type Observer = Box<dyn Fn(&State, &Record)>;

pub struct Runner {
    pub stage: Stage,
    journal: RefCell<Journal>,
    observer: Observer,
    pool: Rc<Pool>,
    workplaces: Workplaces,
    worktrees: worktrees::Worktrees,
    baselines: baseline::Baselines,
    sightings: last_check::Sightings,
    /// Known once the run has finished.
    pub outstanding: RefCell<Vec<Outstanding>>,
    /// Whether a person can be asked.
    pub attended: Cell<bool>,
    /// What each agent at work is doing now.
    pub activities: RefCell<HashMap<Step, String>>,
    /// Idle conversations that an attempt has taken, before the journal knows.
    claimed: RefCell<HashSet<String>>,
    /// Counts the starts and ends of unmeasured commands, which may do anything to a tree.
    commands: Cell<u64>,
    wake: Notify,
    /// Tells a view that the state has changed.
    pub changed: Notify,
}

impl Runner {
    pub fn new(stage: Stage, journal: Journal, observer: Observer) -> Rc<Self> {
        let mut pool = Pool::new(stage.run.owner());
        pool.stamp = Some(stage.run.stamp());
        // What a git hook says of its repo is untrue of any other, and of a rehearsal's sample.
        let header = &journal.state.header;
        let dir = (!header.rehearsal).then(|| header.project.root.clone());
        pool.local = crate::process::LocalVariables { names: &crate::workspace::REPO_VARIABLES, dir };
        Rc::new(Self {
            pool: Rc::new(pool),
            stage,
            journal: RefCell::new(journal),
            observer,
            workplaces: Workplaces::default(),
            worktrees: Default::default(),
            baselines: Default::default(),
            sightings: Default::default(),
            outstanding: RefCell::default(),
            attended: Cell::default(),
            activities: RefCell::default(),
            claimed: RefCell::default(),
            commands: Cell::default(),
            wake: Notify::new(),
            changed: Notify::new(),
        })
    }

    /// Must not be held across an `await` or a `record`.
    pub fn state(&self) -> Ref<'_, State> {
        Ref::map(self.journal.borrow(), |journal| &journal.state)
    }

    fn scene<T>(&self, look: impl FnOnce(Scene) -> T) -> T {
        look(Scene::new(&self.stage, &self.state()))
    }

    fn id(&self, step: Step) -> String {
        self.state()[step].id().into()
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.wake.notify_one();
        let record = self.journal.borrow_mut().record(event)?;
        (self.observer)(&self.state(), &record);
        self.changed.notify_one();
        Ok(())
    }

    /// Says a thing once in a run.
    fn warn(&self, message: String) -> Result<()> {
        let is_new = !self.state().warnings.contains(&message);
        if is_new { self.record(Event::Warned { message }) } else { Ok(()) }
    }

    /// For a process that is about to exit. Freeing a large run would take as long as reading it.
    pub fn leave(self: Rc<Self>) {
        self.pool.dismiss();
        std::mem::forget(self);
    }

    /// Nobody can be asked any more, as when the terminal's input has ended.
    pub fn lose_attendant(&self) {
        self.attended.set(false);
        self.wake.notify_one();
    }
}

/// Work with files goes to another thread, so that other steps' output is still read meanwhile.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
