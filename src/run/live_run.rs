use super::input::early_answer::EarlyAnswers;
use super::input::{edits, instructions, team};
use super::recorder::{Observer, Recorder};
use crate::engine::{State, Step};
use crate::git::REPO_VARIABLES;
use crate::model::Event;
use crate::process::{Cancel, Launcher, LocalVariables, Pool};
use crate::resolve::{Definition, Resolver};
use crate::store::control::Instruction;
use crate::store::{Journal, Lock, Run};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

/// A run that this process has locked, and is about to drive.
pub struct OwnedRun {
    pub run: Run,
    pub definition: Definition,
    pub(super) journal: Journal,
    pub(super) locks: Vec<Lock>,
    pub(super) loop_input: LoopInput,
}

impl OwnedRun {
    pub fn is_sandboxed(&self) -> bool {
        self.journal.state.settings.sandbox.is_some()
    }
}

/// What the loop starts with.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct LoopInput {
    pub answers: EarlyAnswers,
    /// The events to record once a resumed run has been recovered. A new run has `None`.
    pub resume_events: Option<Vec<Event>>,
}

impl LoopInput {
    /// Whether the run will use workers. `state` does not have the resume's events yet.
    fn has_workers(&self, state: &State) -> bool {
        let mut events = self.resume_events.iter().flatten();
        let opened = events.find_map(|event| match event {
            Event::Opened(settings) => Some(&**settings),
            _ => None,
        });
        opened
            .unwrap_or(&state.settings)
            .overrides
            .workers
            .is_some()
    }
}

/// A run that this process is driving, as a front end sees it.
pub struct LiveRun {
    pub(super) recorder: Recorder,
    pub(super) definition: Definition,
    pub(super) supervisors: Rc<Pool>,
    has_workers: bool,
    pub(super) loop_input: Cell<LoopInput>,
    /// This is called once the run is recovered and accepts instructions and signals.
    pub(super) on_ready: Cell<Box<dyn FnOnce()>>,
    /// Whether a person can be asked.
    pub(super) is_attended: Cell<bool>,
    locks: RefCell<Vec<Lock>>,
}

impl LiveRun {
    pub fn new(owned: OwnedRun, observer: Observer) -> Rc<Self> {
        let OwnedRun {
            run,
            definition,
            journal,
            locks,
            loop_input,
        } = owned;
        let mut supervisors = Pool::new(run.owner());
        supervisors.stamp = Some(run.end_time_file());
        // The git variables that a hook passes to flow only hold for the project's own repo.
        let header = &journal.state.header;
        let dir = (!header.rehearsal).then(|| header.project.root.clone());
        supervisors.local = LocalVariables {
            names: &REPO_VARIABLES,
            dir,
        };
        Rc::new(Self {
            has_workers: loop_input.has_workers(&journal.state),
            recorder: Recorder::new(run, journal, observer),
            definition,
            supervisors: Rc::new(supervisors),
            loop_input: Cell::new(loop_input),
            on_ready: Cell::new(Box::new(|| {})),
            is_attended: Cell::new(false),
            locks: RefCell::new(locks),
        })
    }

    pub fn run(&self) -> &Run {
        &self.recorder.run
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        self.recorder.read(look)
    }

    pub(super) fn resolve<T>(&self, look: impl FnOnce(Resolver) -> T) -> T {
        self.read(|state| look(Resolver::new(&self.definition, state)))
    }

    /// Makes a launcher for the programs of one attempt or branch action.
    pub(super) fn launcher(&self) -> (Launcher, Cancel) {
        let (launcher, cancel) = Launcher::new(self.supervisors.clone());
        match self.has_workers {
            true => (launcher.without_temporal(), cancel),
            false => (launcher, cancel),
        }
    }

    /// What each attempt is doing now.
    pub fn activities(&self) -> HashMap<Step, String> {
        self.recorder.activities.borrow().clone()
    }

    /// Returns once the state has changed.
    pub async fn changed(&self) {
        self.recorder.wake_view.notified().await;
    }

    /// Has `act` called once the run listens on its socket, and before its first step.
    pub fn when_ready(&self, act: impl FnOnce() + 'static) {
        self.on_ready.set(Box::new(act));
    }

    /// Sets whether a person can be asked. If nobody can, a question pauses the run.
    pub fn set_attended(&self, is_attended: bool) {
        self.is_attended.set(is_attended);
        self.recorder.wake_loop.notify_one();
    }

    /// Carries out an instruction, and gives the reply for its sender.
    pub fn apply_instruction(&self, instruction: Instruction) -> Result<String> {
        if let Instruction::Ping = instruction {
            return Ok(String::new());
        }
        if let Instruction::Team { step, call } = instruction {
            return team::serve(&self.recorder, &self.definition, &step, call);
        }
        if let Instruction::Edit(edit) = instruction {
            let event = self.resolve(|resolver| edits::save_edit(resolver, edit))?;
            return self.recorder.record(event).map(|_| String::new());
        }
        let event = self.read(|state| instructions::event_for(state, instruction.clone()))?;
        self.save_edits_before(&instruction)?;
        self.recorder.record(event)?;
        Ok(String::new())
    }

    /// Unlocks the run, for a process that is about to exit. It frees no memory, since that would
    /// take as long as reading a large run.
    pub fn unlock_before_exit(self: Rc<Self>) {
        self.locks.take();
        self.supervisors.shut_down();
        std::mem::forget(self);
    }
}
