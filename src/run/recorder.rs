use crate::attempt::Sink;
use crate::engine::{State, Step};
use crate::model::{Event, Measure, Record};
use crate::process::Clock;
use crate::store::{Journal, Run};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::time::Duration;
use tokio::sync::Notify;

/// A smaller difference between the wall clock and the working time is not worth a record.
const MIN_CLOCK_JUMP: Duration = Duration::from_secs(1);

/// A callback that gets each event once it is in the journal.
pub type Observer = Box<dyn Fn(&State, &Record)>;

/// The one owner of a run's state. All else reads it within a closure, and changes it by an event.
pub struct Recorder {
    pub run: Run,
    journal: RefCell<Journal>,
    observers: RefCell<Vec<Observer>>,
    /// What each attempt is doing now, which is not worth a line in the journal.
    pub activities: RefCell<HashMap<Step, String>>,
    /// These two tell the loop and a view that the state has changed.
    pub wake_loop: Notify,
    pub wake_view: Notify,
    clock: Clock,
    /// What the wall clock and `clock` said when they were last compared.
    compared: Cell<(Timestamp, Duration)>,
}

impl Recorder {
    pub fn new(run: Run, journal: Journal, observer: Observer) -> Self {
        Self {
            run,
            journal: RefCell::new(journal),
            observers: RefCell::new(vec![observer]),
            activities: RefCell::default(),
            wake_loop: Notify::new(),
            wake_view: Notify::new(),
            clock: Clock::start(),
            compared: Cell::new((Timestamp::now(), Duration::ZERO)),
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

    /// Gives the wall clock's time. If that has jumped, as after a laptop's sleep, the jump is
    /// recorded first, so that it does not count as working time.
    pub fn now(&self) -> Result<Timestamp> {
        let (now, worked) = (Timestamp::now(), self.clock.now());
        let (before, worked_before) = self.compared.replace((now, worked));
        let work = SignedDuration::try_from(worked.saturating_sub(worked_before))?;
        let jump = now.duration_since(before) - work;
        if jump.unsigned_abs() >= MIN_CLOCK_JUMP {
            // A wait for a quota may be over.
            self.wake_loop.notify_one();
            if self.read(|state| state.live().next().is_some()) {
                let milliseconds = jump.as_millis().try_into()?;
                self.append(Event::ClockJumped { milliseconds })?;
            }
        }
        Ok(now)
    }

    /// Checks the clock for jumps while nothing else happens. It only returns with an error.
    pub async fn watch_clock(&self) -> Result<()> {
        loop {
            tokio::time::sleep(MIN_CLOCK_JUMP).await;
            self.now()?;
        }
    }

    /// Writes the event to the journal. Nothing may act on the event unless this succeeds.
    pub fn record(&self, event: Event) -> Result<()> {
        self.now()?;
        self.append(event)
    }

    fn append(&self, event: Event) -> Result<()> {
        // The loop is woken even if the write fails, so that it notices and stops the run.
        self.wake_loop.notify_one();
        // The journal's file stays open through a move, but the files that an event names do not.
        self.run.check_in_place()?;
        let record = self.journal.borrow_mut().record(event)?;
        for observer in &*self.observers.borrow() {
            self.read(|state| observer(state, &record));
        }
        self.wake_view.notify_one();
        Ok(())
    }

    pub fn record_all(&self, events: Vec<Event>) -> Result<()> {
        events.into_iter().try_for_each(|event| self.record(event))
    }

    /// Records a warning, unless the run already has the same one.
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

/// Records an attempt's events in the journal.
pub struct JournalSink<'a> {
    pub recorder: &'a Recorder,
    pub step: Step,
    /// The length of the ledger when the attempt began.
    pub ledger_start: usize,
}

impl Sink for JournalSink<'_> {
    fn record(&self, mut event: Event) -> Result<()> {
        match &mut event {
            Event::Warned { message } => return self.recorder.warn(message.clone()),
            Event::Measured { measure, .. } => self
                .recorder
                .read(|state| self.drop_explained_changes(state, measure)),
            _ => {}
        }
        self.recorder.record(event)
    }

    fn activity(&self, activity: Option<&str>) {
        let mut activities = self.recorder.activities.borrow_mut();
        match activity {
            Some(activity) => activities.insert(self.step, activity.into()),
            None => activities.remove(&self.step),
        };
    }
}

impl JournalSink<'_> {
    /// Removes from the measure of a reader that worked in place the changes that this run's
    /// writers account for.
    fn drop_explained_changes(&self, state: &State, measure: &mut Measure) {
        let step = self.step;
        let node = &state[step];
        let has_worktree = node
            .history
            .files
            .placement
            .as_ref()
            .is_some_and(|placement| placement.kind().is_own_worktree());
        if node.terms().scope().is_some() || has_worktree || measure.strayed.is_empty() {
            return;
        }

        let gathered = state
            .ancestors(step)
            .flat_map(|group| state[group].round.group.inner_changes());
        let deltas = state
            .changes
            .ledger()
            .iter()
            .skip(self.ledger_start)
            .chain(gathered);
        let delivered: HashSet<&str> = deltas
            .flat_map(|delta| &delta.changes)
            .map(|change| change.path.as_str())
            .collect();
        let in_place = state.live().filter(|&other| {
            state[other].terms().workspace.is_in_place()
                && state.destination(other) == state.destination(step)
        });
        let writers: Vec<_> = in_place
            .filter_map(|other| Some(state[other].terms().scope()?.allows()))
            .collect();
        let is_explained =
            |path: &str| delivered.contains(path) || writers.iter().any(|allows| allows(path));

        measure.strayed.retain(|path| !is_explained(path));
        measure
            .suspected
            .retain(|change| !is_explained(&change.path));
        measure.bystander &= !measure.strayed.is_empty();
    }
}

/// Records the events of flow's own operations, such as a commit or a push.
pub struct RunSink<'a>(pub &'a Recorder);

impl Sink for RunSink<'_> {
    fn record(&self, event: Event) -> Result<()> {
        match event {
            Event::Warned { message } => self.0.warn(message),
            event => self.0.record(event),
        }
    }

    /// The activity is dropped, since these operations have no row in the view.
    fn activity(&self, _: Option<&str>) {}
}
