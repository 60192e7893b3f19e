//! Simulates everything around the engine, including crashes and failures.

use super::finally_rules::FinallyRules;
use super::rules::Rules;
use super::{contest_rules, graphs};
use crate::engine::{Situation, State, Step, USER};
use crate::model::{Event, Halt, Kind, Mode, Record, RunLimits, RunStatus, Settings, Spec, choice};
use fastrand::Rng;
use jiff::Timestamp;

/// After this many events nothing goes wrong any more, so the run must succeed.
const TROUBLE_UNTIL: usize = 300;
const ENDLESS: usize = 5000;

pub struct World {
    pub seed: u64,
    pub settings: Settings,
    pub state: State,
    pub journal: Vec<Record>,
    /// The state after each event, if a test has asked for them.
    pub states: Option<Vec<State>>,
    pub(super) playbook: Vec<Spec>,
    /// The `finally` steps are kept apart, so that no edit of the playbook makes a step need one.
    finally: Vec<Spec>,
    pub(super) rng: Rng,
    pub(super) now: Timestamp,
    pub(super) attended: bool,
    rules: Rules,
    finally_rules: FinallyRules,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let limits = RunLimits {
            parallel: rng.usize(1..5),
            budget: rng.bool().then_some(3.0),
            timeout_seconds: (rng.u8(..4) == 0).then_some(7.5),
            ..RunLimits::default()
        };
        let mode = if rng.u8(..5) == 0 {
            Mode::Safe
        } else {
            Mode::Normal
        };
        let playbook = graphs::playbook(&mut rng);
        Self {
            seed,
            settings: Settings {
                limits,
                mode,
                ..Settings::default()
            },
            state: State::default(),
            journal: Vec::new(),
            states: None,
            finally: graphs::finally(&mut Rng::with_seed(!seed), &playbook),
            playbook,
            attended: rng.bool(),
            rng,
            now: Timestamp::UNIX_EPOCH,
            rules: Rules::default(),
            finally_rules: FinallyRules::default(),
        }
    }

    /// Resumes the run until it succeeds.
    pub fn play(&mut self) {
        self.record(Event::Began(Box::default()));
        self.record(Event::Opened(Box::new(self.settings.clone())));
        self.plan(Vec::new());
        while self.state.status != RunStatus::Succeeded || self.goes_wrong(8) {
            assert!(
                self.journal.len() < ENDLESS,
                "{}",
                self.tell("the run never ends")
            );
            self.take_turn();
        }
    }

    pub(super) fn plan(&mut self, redo: Vec<String>) {
        let mut steps = self.playbook.clone();
        for mut spec in self.finally.clone() {
            spec.needs
                .retain(|need| steps.iter().any(|step| step.id == *need));
            steps.push(spec);
        }
        let has_note = !redo.is_empty() && self.journal.len().is_multiple_of(2);
        self.record(Event::Planned {
            steps,
            note: has_note.then(|| "a note".into()),
            sources: String::new(),
            redo,
            header: None,
        });
    }

    pub(super) fn record(&mut self, event: Event) {
        let record = Record {
            event,
            seq: self.state.records + 1,
            at: self.now,
        };
        let checked = self
            .rules
            .check(&self.state, &self.journal, &record)
            .and_then(|()| {
                self.finally_rules
                    .check(&self.state, &self.journal, &record.event)
            })
            .and_then(|()| contest_rules::check(&self.state, &self.journal, &record.event));
        let applied =
            checked.and_then(|()| self.state.apply(&record).map_err(|error| error.to_string()));
        self.journal.push(record);
        if let Err(why) = applied {
            panic!("{}", self.tell(&format!("the last event is wrong: {why}")));
        }
        if let Some(states) = &mut self.states {
            states.push(self.state.clone());
        }
    }

    /// Formats the journal, followed by the complaint.
    pub(super) fn tell(&self, complaint: &str) -> String {
        let lines = self
            .journal
            .iter()
            .map(|record| serde_json::to_string(&record.event).unwrap() + "\n");
        format!(
            "{}seed {}: {complaint}",
            lines.collect::<String>(),
            self.seed
        )
    }

    pub(super) fn goes_wrong(&mut self, one_in: u8) -> bool {
        self.journal.len() < TROUBLE_UNTIL && self.rng.u8(..one_in) == 0
    }

    pub(super) fn id(&self, step: Step) -> String {
        self.state[step].id().into()
    }

    fn take_turn(&mut self) {
        if self.state.status != RunStatus::Running {
            return self.resume();
        }
        // Closing is short, so it needs more than its share of crashes and interrupts.
        let odds = if self.state.finally.is_closing() {
            10
        } else {
            60
        };
        if self.goes_wrong(odds) {
            let event = if self.rng.bool() {
                Event::Abandoned { milliseconds: 0 }
            } else {
                Event::Halted {
                    reason: Halt::Interrupted,
                }
            };
            return self.record(event);
        }
        if self.goes_wrong(30) {
            return self.send_message();
        }
        if self.state.landing.is_some() {
            // While files land, attempts end and people answer.
            if self.rng.bool() && self.hear() {
                return;
            }
        } else if self.state.attempts_to_cancel().next().is_none() {
            self.measure_what_is_left();
        }
        match self.state.next(Situation {
            now: self.now,
            attended: self.attended,
        }) {
            Some(action) => self.carry_out(action),
            None if self.rng.u8(..8) > 0 && self.hear() => {}
            None => match self.state.next_deadline(self.now) {
                Some(alarm) => self.now = alarm,
                None => assert!(self.hear(), "{}", self.tell("the run hangs")),
            },
        }
    }

    /// Ends an attempt or gives an answer, if either is possible.
    fn hear(&mut self) -> bool {
        let live = self.state.live().count();
        let asking = self.state.asking().filter(|_| {
            self.attended && self.state.process.halt.is_none() && !self.state.finally.is_closing()
        });
        let mut open: Vec<Step> = self.state.live().chain(asking).collect();
        // People are slower than attempts.
        if live > 0 && self.state.landing.is_none() && self.rng.u8(..4) > 0 {
            open.truncate(live);
        }
        match self.rng.choice(0..open.len()) {
            Some(pick) if pick < live => self.end(open[pick]),
            Some(pick) => self.answer(open[pick]),
            None => return false,
        }
        true
    }
}

/// These methods play the person, who answers, sends messages, edits the playbook and resumes.
impl World {
    pub(super) fn answer(&mut self, step: Step) {
        let choices = self.state.question(step).unwrap().choices;
        let goes_on = [choice::APPROVE, choice::RETRY, choice::LAND].contains(&choices[0].as_str());
        assert!(goes_on || self.state[step].is_open_contest());
        let pick = if self.goes_wrong(2) {
            self.rng.usize(..choices.len())
        } else {
            0
        };
        let note = self.goes_wrong(3).then(|| "a note".into());
        self.record(Event::Answered {
            step: self.id(step),
            choice: choices[pick].clone(),
            note,
        });
    }

    pub(super) fn send_message(&mut self) {
        let listens = |&step: &Step| {
            self.state[step].spec.kind == Kind::Agent && !self.state[step].phase.is_settled()
        };
        let listeners: Vec<Step> = self.state.steps().into_iter().filter(listens).collect();
        if let Some(step) = self.rng.choice(listeners) {
            self.record(Event::Messaged {
                from: USER.into(),
                to: self.id(step),
                text: "a message".into(),
            });
        }
    }

    pub(super) fn resume(&mut self) {
        // `flow answer` also works on a run that has no process.
        let open: Vec<Step> = self.state.asking().chain(self.state.blocked()).collect();
        if let Some(step) = self.rng.choice(open).filter(|_| self.goes_wrong(4)) {
            self.answer(step);
        }
        let reloads = self.state.status == RunStatus::Succeeded || self.goes_wrong(5);
        self.finish_landing();
        self.measure_what_is_left();

        self.attended = !self.goes_wrong(2);
        let limits = &mut self.settings.limits;
        limits.budget = limits.budget.map(|budget| budget + 3.0);
        limits.timeout_seconds = limits.timeout_seconds.map(|seconds| seconds * 2.0);
        self.record(Event::Opened(Box::new(self.settings.clone())));
        if reloads {
            graphs::edit(
                &mut self.rng,
                &mut self.playbook,
                format!("new{}", self.journal.len()),
            );
            let redo = self.rng.choice(&self.playbook).map(|spec| spec.id.clone());
            let step = redo.as_ref().and_then(|id| self.state.find(id));
            let instance = step.and_then(|step| self.state[step].children.first().copied());
            let instance = instance.filter(|&it| {
                self.state.redoable_within(it).is_some() && !self.journal.len().is_multiple_of(3)
            });
            self.plan(Vec::from_iter(instance.map(|it| self.id(it)).or(redo)));
        }
        while self.state.process.halt.is_none() {
            let Some(step) = self.state.blocked().next() else {
                break;
            };
            self.answer(step);
        }
    }
}
