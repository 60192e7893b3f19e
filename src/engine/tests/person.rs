//! The person, who answers, sends messages, edits the playbook and resumes.

use super::graphs;
use super::world::World;
use crate::engine::{Step, USER};
use crate::model::{Event, Kind, RunStatus, choice};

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
            self.plan(redo.into_iter().collect());
        }
        while self.state.halt.is_none() {
            let Some(step) = self.state.blocked().next() else {
                break;
            };
            self.answer(step);
        }
    }
}
