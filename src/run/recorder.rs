use crate::engine::{State, Step};
use crate::model::{Event, Record};
use crate::store::{Journal, Run};
use anyhow::Result;
use std::cell::RefCell;
use std::collections::HashMap;
use tokio::sync::Notify;

/// Hears of each event once it is in the journal.
pub type Observer = Box<dyn Fn(&State, &Record)>;

/// The one owner of a run's state. All else reads it within a closure, and changes it by an event.
pub struct Recorder {
    pub run: Run,
    journal: RefCell<Journal>,
    observers: RefCell<Vec<Observer>>,
    /// What each attempt is doing now, which is not worth a line in the journal.
    pub activities: RefCell<HashMap<Step, String>>,
    /// Tell the loop, and a view, that the state has changed.
    pub wakes_loop: Notify,
    pub wakes_view: Notify,
}

impl Recorder {
    pub fn new(run: Run, journal: Journal, observer: Observer) -> Self {
        Self {
            run,
            journal: RefCell::new(journal),
            observers: RefCell::new(vec![observer]),
            activities: RefCell::default(),
            wakes_loop: Notify::new(),
            wakes_view: Notify::new(),
        }
    }

    pub fn add_observer(&self, observer: Observer) {
        self.observers.borrow_mut().push(observer);
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.journal.borrow().state)
    }

    pub fn id(&self, step: Step) -> String {
        self.read(|state| state[step].id().into())
    }

    /// Nothing may act on the event unless this succeeds.
    pub fn record(&self, event: Event) -> Result<()> {
        // Also on a failure, which the loop must meet to stop the run.
        self.wakes_loop.notify_one();
        let record = self.journal.borrow_mut().record(event)?;
        for observer in &*self.observers.borrow() {
            self.read(|state| observer(state, &record));
        }
        self.wakes_view.notify_one();
        Ok(())
    }

    pub fn record_all(&self, events: Vec<Event>) -> Result<()> {
        events.into_iter().try_for_each(|event| self.record(event))
    }

    /// Says a thing once in a run.
    pub fn warn(&self, message: String) -> Result<()> {
        if self.read(|state| state.warnings.contains(&message)) {
            return Ok(());
        }
        self.record(Event::Warned { message })
    }

    pub fn warn_all(&self, messages: impl IntoIterator<Item = String>) -> Result<()> {
        messages
            .into_iter()
            .try_for_each(|message| self.warn(message))
    }
}
