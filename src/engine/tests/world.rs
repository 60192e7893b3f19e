//! Stands in for the runner, the agents, the person and bad luck.

use super::{graphs, rules};
use crate::engine::{
    Action, Event, Failure, Halt, Kind, Measure, Mode, Outcome, Phase, Question, Record, RunLimits, RunStatus,
    Settings, Situation, State, Step, choice,
};
use crate::provider::Usage;
use crate::workspace::{Change, Footing};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

/// After this many events nothing goes wrong any more, so the run must succeed.
const TROUBLE_UNTIL: usize = 250;
const ENDLESS: usize = 5000;

pub struct World {
    pub seed: u64,
    pub settings: Settings,
    pub state: State,
    pub journal: Vec<Record>,
    rng: Rng,
    now: Timestamp,
    attended: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let limits = RunLimits { parallel: rng.usize(1..5), budget: rng.bool().then_some(3.0), ..RunLimits::default() };
        let mode = if rng.u8(..5) == 0 { Mode::Safe } else { Mode::Normal };
        let settings = Settings { limits, mode, ..Settings::default() };
        Self {
            seed,
            settings,
            state: State::default(),
            journal: Vec::new(),
            attended: rng.bool(),
            rng,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    /// Resumes the run until it succeeds. `watch` sees the state after each event.
    pub fn play(&mut self, mut watch: impl FnMut(&State)) {
        let steps = graphs::playbook(&mut self.rng, "");
        let planned = Event::Planned { steps, sources: String::new(), redo: Vec::new(), header: None };
        let mut events = vec![Event::Began(Box::default()), Event::Opened(Box::new(self.settings.clone())), planned];
        loop {
            for event in events {
                self.record(event);
                watch(&self.state);
            }
            if self.state.status == RunStatus::Succeeded {
                return;
            }
            assert!(self.journal.len() < ENDLESS, "seed {}: the run never ends", self.seed);
            events = self.next_events();
        }
    }

    fn record(&mut self, event: Event) {
        let record = Record { event, seq: self.state.records + 1, at: self.now };
        let checked = rules::check(&self.state, &self.journal, &record.event);
        if let Err(why) = checked.and_then(|()| self.state.apply(&record).map_err(|error| error.to_string())) {
            let lines: Vec<String> =
                self.journal.iter().chain([&record]).map(|record| serde_json::to_string(record).unwrap()).collect();
            panic!("{}\nseed {}: the last event is wrong: {why}", lines.join("\n"), self.seed);
        }
        self.journal.push(record);
    }

    fn goes_wrong(&mut self, one_in: u8) -> bool {
        self.journal.len() < TROUBLE_UNTIL && self.rng.u8(..one_in) == 0
    }

    fn id(&self, step: Step) -> String {
        self.state[step].id().into()
    }

    fn next_events(&mut self) -> Vec<Event> {
        if self.state.status != RunStatus::Running {
            self.attended = !self.goes_wrong(2);
            self.settings.limits.budget.iter_mut().for_each(|budget| *budget += 3.0);
            return vec![Event::Opened(Box::new(self.settings.clone()))];
        }
        if self.goes_wrong(60) {
            return vec![if self.rng.bool() { Event::Abandoned } else { Event::Halted { reason: Halt::Interrupted } }];
        }
        match self.state.next(Situation { now: self.now, attended: self.attended }) {
            Some(action) => vec![self.carry_out(action)],
            None => self.wait(),
        }
    }

    fn carry_out(&mut self, action: Action) -> Event {
        match action {
            Action::Prepare(step) => self.prepare(step),
            Action::Open(step) => {
                let step = self.id(step);
                Event::Expanded {
                    steps: graphs::playbook(&mut self.rng, &format!("{step}/")),
                    step,
                    with: Default::default(),
                }
            }
            Action::Start(step) => Event::Started { step: self.id(step), attempt: self.state[step].next_attempt() },
            Action::Wake(step) => Event::Woke { step: self.id(step) },
            Action::Land(step) if self.state.landing.is_some() => Event::Landed { step: self.id(step) },
            Action::Land(step) if self.goes_wrong(6) => {
                Event::Collided { step: self.id(step), reason: "collision".into(), hindered: self.rng.bool() }
            }
            Action::Land(step) => Event::Landing { step: self.id(step), changes: None },
            Action::Ask(step) => Event::Asked { step: self.id(step), question: self.state.question(step).unwrap() },
            Action::RunOutOfTime => Event::Halted { reason: Halt::OutOfTime },
            Action::Finish(status) => {
                let state = &self.state;
                let needs_a_person = state.asking().chain(state.blocked()).next().is_some();
                let has_reason =
                    state.halt.is_some() || needs_a_person || state.is_out_of_budget() || state.wakes_at().is_some();
                let is_complete = state.steps().into_iter().all(|step| state[step].phase.is_settled());
                assert!(
                    if status == RunStatus::Succeeded { is_complete } else { has_reason },
                    "seed {}: {status:?} for no reason",
                    self.seed
                );
                Event::Finished { status }
            }
        }
    }

    fn prepare(&mut self, step: Step) -> Event {
        let (spec, step) = (self.state[step].spec.clone(), self.id(step));
        match spec.kind {
            _ if self.goes_wrong(15) => Event::Skipped { step, reason: "`when` is false".into() },
            _ if self.goes_wrong(30) => Event::Refused { step, reason: "a bad template".into() },
            Kind::Gate => {
                let choices = Question::gate_choices(Vec::new(), spec.revise.is_some());
                Event::Asked { step, question: Question { choices, ..Question::default() } }
            }
            Kind::FanOut => {
                Event::Expanded { steps: graphs::instances(&mut self.rng, &step), step, with: Default::default() }
            }
            _ => Event::Prepared { step, terms: Box::new(spec.terms) },
        }
    }

    /// An attempt ends, an answer comes or time passes. If none can, the run hangs.
    fn wait(&mut self) -> Vec<Event> {
        let asking = self.state.asking().filter(|_| self.attended && self.state.halt.is_none());
        let open: Vec<(Step, bool)> =
            self.state.live().map(|step| (step, true)).chain(asking.map(|step| (step, false))).collect();
        match self.rng.choice(open) {
            Some((step, true)) => self.end(step),
            Some((step, false)) => {
                let choices = self.state.question(step).unwrap().choices;
                let pick = if self.goes_wrong(2) { self.rng.usize(..choices.len()) } else { 0 };
                assert!([choice::APPROVE, choice::RETRY].contains(&choices[0].as_str()));
                vec![Event::Answered { step: self.id(step), choice: choices[pick].clone(), note: None }]
            }
            None => {
                self.now = self.state.alarm(self.now).unwrap_or_else(|| panic!("seed {}: the run hangs", self.seed));
                Vec::new()
            }
        }
    }

    fn end(&mut self, step: Step) -> Vec<Event> {
        self.now += SignedDuration::from_secs(1);
        let (node, id, mut events) = (self.state[step].clone(), self.id(step), Vec::new());
        if node.spec.kind == Kind::Agent {
            if node.phase == Phase::Running && self.goes_wrong(12) {
                let group = self.id(node.parent.filter(|_| node.spec.item.is_some()).unwrap_or(step));
                let mut task = graphs::task(&mut self.rng, &group, &format!("added{}", self.journal.len()));
                task.needs.extend(self.rng.bool().then(|| id.clone()));
                events.push(Event::Added { step: group, task: Box::new(task) });
            }
            let usage = Usage { cost: Some(0.5), ..Usage::default() };
            events.push(Event::Replied { step: id.clone(), usage, session: None, answer: None, judge: false });
        }
        if node.terms().scope().is_some() {
            let footing = Footing { worktree: node.terms().isolated.then(|| "worktree".into()), ..Footing::default() };
            let changes = vec![Change { path: id.clone(), ..Change::default() }];
            events.push(Event::Placed { step: id.clone(), footing: Box::new(footing) });
            events.push(Event::Measured {
                step: id.clone(),
                measure: Box::new(Measure { changes, ..Measure::default() }),
            });
        }
        let failure = Failure::new("bad luck");
        let outcome = match self.rng.u8(..6) {
            _ if self.state.unwanted().any(|unwanted| unwanted == step) => Outcome::Interrupted,
            _ if !self.goes_wrong(3) => Outcome::Passed,
            0 => Outcome::Failed(failure),
            1 => Outcome::Fault(failure),
            2 => Outcome::Quota { failure, until: self.now + SignedDuration::from_hours(1) },
            _ => Outcome::Missed { failure, own: self.rng.u8(..4) == 0 },
        };
        events.push(Event::Ended { step: id, outcome, answer: None, verdicts: Vec::new() });
        events
    }
}
