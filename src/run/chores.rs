//! What the loop of a run on a branch does besides its steps: it fills the run's trees before them,
//! and delivers their work after them.

use super::branch::{self, Delivery, Reserved};
use super::dispatcher::Dispatcher;
use super::publish::publish_all;
use super::recorder::Recorder;
use crate::attempt::Unready;
use crate::model::{Event, Failure, Halt};
use crate::process::{Cancel, Launcher};
use anyhow::{Result, ensure};
use std::cell::{Cell, RefCell};

/// Hooks and checks that each change files might otherwise go on for ever.
const MAX_DELIVERIES: u32 = 4;

pub struct Chores {
    reserved: RefCell<Vec<Reserved>>,
    /// Set while one is under way.
    cancel: RefCell<Option<Cancel>>,
    deliveries: Cell<u32>,
    is_delivered: Cell<bool>,
}

pub enum Chore {
    Fill(Vec<Reserved>),
    Deliver,
}

impl Chores {
    /// Settles where the run's trees are.
    pub fn new(recorder: &Recorder) -> Result<Self> {
        Ok(Self {
            reserved: RefCell::new(branch::reserve_trees(recorder)?),
            cancel: RefCell::default(),
            deliveries: Cell::new(0),
            is_delivered: Cell::new(recorder.read(|state| state.header.branch.is_none())),
        })
    }

    /// The one that must come before any step.
    pub fn first(&self) -> Option<Chore> {
        let reserved = self.reserved.take();
        (!reserved.is_empty()).then_some(Chore::Fill(reserved))
    }

    pub fn is_delivered(&self) -> bool {
        self.is_delivered.get()
    }

    pub fn is_busy(&self) -> bool {
        self.cancel.borrow().is_some()
    }

    pub fn begin(&self, cancel: Cancel) {
        self.cancel.replace(Some(cancel));
    }

    pub fn cancel(&self) {
        self.cancel.borrow().iter().for_each(Cancel::cancel);
    }

    /// One that fails halts the run, and `resume` tries it again.
    pub async fn carry_out(
        &self,
        chore: Chore,
        dispatcher: &Dispatcher,
        launcher: Launcher,
    ) -> Result<()> {
        let done = match chore {
            Chore::Fill(reserved) => {
                branch::fill_trees(dispatcher, reserved, launcher.clone()).await
            }
            Chore::Deliver => self.deliver(dispatcher, &launcher).await,
        };
        self.cancel.take();
        let Some(error) = done.err().filter(|_| !launcher.is_cancelled()) else {
            return Ok(());
        };
        let log = error
            .downcast_ref()
            .and_then(|Unready(failure)| failure.log.clone());
        dispatcher.recorder().record(Event::Halted {
            reason: Halt::Refused(Failure::new(format!("{error:#}")).with_log(log)),
        })
    }

    async fn deliver(&self, dispatcher: &Dispatcher, launcher: &Launcher) -> Result<()> {
        let earlier = self.deliveries.replace(self.deliveries.get() + 1);
        ensure!(
            earlier < MAX_DELIVERIES,
            "the checks and git's hooks keep changing files; have git ignore what they write"
        );
        let delivery = branch::commit_all(dispatcher, launcher, earlier > 0).await?;
        let publishes = dispatcher
            .recorder()
            .read(|state| state.settings.overrides.publish);
        if delivery == Delivery::Done && publishes {
            publish_all(dispatcher, launcher).await?;
        }
        self.is_delivered.set(delivery == Delivery::Done);
        Ok(())
    }
}
