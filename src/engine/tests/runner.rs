//! The runner, which carries out the engine's actions.

use super::graphs;
use super::world::World;
use crate::engine::{Action, Phase, Step};
use crate::model::{
    Event, Halt, Kind, MEMORY_GATE, Mode, Pick, Question, RunStatus, Terms, choice,
};

fn question(choices: Vec<String>) -> Question {
    Question {
        choices,
        ..Question::default()
    }
}

impl World {
    pub(super) fn carry_out(&mut self, action: Action) {
        let checked = self.state.last_checks.checked_repos().next().cloned();
        match action {
            _ if let Some(repo) = checked
                && self.state.would_deliver(action)
                && self.goes_wrong(3) =>
            {
                self.record(Event::Unchecked { repo })
            }
            Action::Prepare(step) | Action::Open(step) if self.goes_wrong(30) => {
                self.record(Event::Refused {
                    step: self.id(step),
                    reason: "a bad template".into(),
                })
            }
            Action::Prepare(step) if self.state[step].is_open_contest() => self.prepare_pick(step),
            Action::Prepare(step) => self.prepare(step),
            Action::Open(step) => {
                let steps = graphs::inner(&mut self.rng, &self.state[step].spec);
                self.record(Event::Expanded {
                    step: self.id(step),
                    steps,
                    with: Default::default(),
                });
            }
            Action::Start(step) if self.state[step].asks_agents() && self.goes_wrong(25) => {
                self.run_short_of_memory()
            }
            Action::Start(step) => self.start(step),
            Action::Wake(step) => self.record(Event::Woke {
                step: self.id(step),
            }),
            Action::Land(_) if self.state.landing.is_some() => self.finish_landing(),
            Action::Land(step) => self.begin_landing(step),
            Action::Ask(step) => self.record(Event::Asked {
                step: self.id(step),
                question: self.state.question(step).unwrap(),
            }),
            Action::RunOutOfTime => self.record(Event::Halted {
                reason: Halt::OutOfTime,
            }),
            Action::Close(status) => self.record(Event::Closing { status }),
            Action::Restore => {
                let commands = self
                    .state
                    .finally
                    .commands_to_restore(&self.state)
                    .into_iter();
                let steps = commands.map(|step| self.id(step)).collect();
                self.record(Event::Restoring { steps });
            }
            Action::Finish(status) => self.finish(status),
        }
    }

    fn prepare(&mut self, step: Step) {
        let spec = self.state[step].spec.clone();
        let revises = spec.revise.is_some() && self.state.pending_failure(step).is_none();
        let step = self.id(step);
        let event = match spec.kind {
            _ if self.goes_wrong(15) => Event::Skipped {
                step,
                reason: "`when` is false".into(),
            },
            Kind::Gate => Event::Asked {
                step,
                question: question(Question::gate_choices(Vec::new(), revises)),
            },
            Kind::FanOut => Event::Expanded {
                step,
                steps: graphs::instances(&mut self.rng, &spec),
                with: Default::default(),
            },
            _ => Event::Prepared {
                step,
                terms: Box::new(spec.terms),
            },
        };
        self.record(event);
    }

    fn run_short_of_memory(&mut self) {
        if self.state.settings.mode == Mode::Normal {
            self.record(Event::ModeChanged { mode: Mode::Safe });
        } else if self
            .state
            .find(MEMORY_GATE)
            .is_none_or(|gate| self.state[gate].phase != Phase::Done)
        {
            let question = question(Question::gate_choices(Vec::new(), false));
            self.record(Event::Asked {
                step: MEMORY_GATE.into(),
                question,
            });
        }
    }

    fn begin_landing(&mut self, step: Step) {
        let work = (*self.state[step].round.work).clone();
        let step = self.id(step);
        let event = if work.checkout_branch.is_some() && self.goes_wrong(8) {
            Event::Asked {
                step,
                question: question(vec![choice::LAND.into(), choice::STOP.into()]),
            }
        } else if self.goes_wrong(6) {
            Event::Collided {
                step,
                reason: "collision".into(),
                hindered: self.rng.bool(),
            }
        } else {
            Event::Landing {
                step,
                changes: self.goes_wrong(6).then_some(work.unlanded),
            }
        };
        self.record(event);
    }

    pub(super) fn finish_landing(&mut self) {
        let Some(arrival) = &self.state.landing else {
            return;
        };
        let step = self.id(arrival.step);
        let event = if self.goes_wrong(4) {
            Event::Unlanded { step }
        } else {
            Event::Landed { step }
        };
        self.record(event);
    }

    fn finish(&mut self, status: RunStatus) {
        let state = &self.state;
        let needs_a_person = state.asking().chain(state.blocked()).next().is_some();
        let has_reason = state.process.halt.is_some()
            || needs_a_person
            || state
                .finally
                .steps()
                .any(|step| state[step].phase == Phase::Queued)
            || state.is_out_of_budget()
            || state.wakes_at().is_some();
        assert!(
            status == RunStatus::Succeeded || has_reason,
            "{}",
            self.tell(&format!("{status:?} for no reason"))
        );
        self.record(Event::Finished { status });
    }
}

/// These methods pick a contest's winner.
impl World {
    pub(super) fn prepare_pick(&mut self, contest: Step) {
        let node = &self.state[contest];
        let step = self.id(contest);
        let event = match node
            .spec
            .pick
            .filter(|_| node.round.contest.why_a_person_picks().is_none())
        {
            Some(Pick::Smallest) => return self.pick(contest),
            Some(Pick::Judge) => {
                let terms = Box::new(Terms {
                    provider: Some("one".into()),
                    retries: 1,
                    ..node.terms().clone()
                });
                Event::Prepared { step, terms }
            }
            _ => {
                let finalists = self.state.finalists(contest).into_iter();
                let ids = finalists.map(|finalist| self.state[finalist].item_id());
                let question = Question {
                    choices: ids.chain([choice::STOP]).map(Into::into).collect(),
                    ..Question::default()
                };
                Event::Asked { step, question }
            }
        };
        self.record(event);
    }

    pub(super) fn pick(&mut self, contest: Step) {
        let winner = self.rng.choice(self.state.finalists(contest));
        self.record(Event::Picked {
            step: self.id(contest),
            winner: self.id(winner.expect("some entrant can win")),
            reason: String::new(),
        });
    }
}
