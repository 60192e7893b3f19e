//! Simulates agents, commands and their workspaces.

use super::graphs;
use super::world::World;
use crate::engine::{Destination, Phase, Step};
use crate::model::{
    Answer, Candidate, Change, DecidedBy, Event, Failure, Fallback, Kind, Measure, Outcome,
    Placement, Ruling, Session, Usage, Verdict,
};
use jiff::SignedDuration;

impl World {
    pub(super) fn start(&mut self, step: Step) {
        self.record(Event::Started {
            step: self.id(step),
            attempt: self.state[step].next_attempt(),
        });
        if self.goes_wrong(25) {
            let outcome = Outcome::Unready(Failure::new("no workspace"));
            return self.record(Event::Ended {
                step: self.id(step),
                outcome,
                answer: None,
                verdicts: Vec::new(),
            });
        }
        self.place(step);
    }

    fn place(&mut self, step: Step) {
        if let Destination::Inside(group) = self.state.destination(step) {
            self.place(group);
        }
        let node = &self.state[step];
        if node.terms().scope().is_some() && node.history.files.placement.is_none() {
            let isolated = node.terms().workspace.is_own_worktree();
            let placement = Placement {
                worktree: isolated.then(|| node.id().into()),
                branch: isolated.then(|| "main".into()),
                ..Placement::default()
            };
            self.record(Event::Placed {
                step: self.id(step),
                placement: Box::new(placement),
            });
        }
    }

    /// Makes up the step's changes, each to a file of its own so that it can be traced.
    fn changes(&self, step: Step) -> Vec<Change> {
        vec![Change {
            path: format!("{} {}", self.id(step), self.journal.len()),
            ..Change::default()
        }]
    }

    fn measure(&mut self, step: Step) {
        let measure = Box::new(Measure {
            changes: self.changes(step),
            ..Measure::default()
        });
        self.record(Event::Measured {
            step: self.id(step),
            measure,
        });
    }

    /// Measures the workspaces of attempts that a crash has ended, and of `playbook` steps that are
    /// no longer at work.
    pub(super) fn measure_what_is_left(&mut self) {
        let steps: Vec<Step> = self.state.all_steps().collect();
        for step in steps.into_iter().rev() {
            let node = &self.state[step];
            let is_open = node.is_expanded() && matches!(node.phase, Phase::Open | Phase::Queued);
            if node.history.files.placement.is_some()
                && !is_open
                && !self.state.live().any(|live| live == step)
            {
                self.measure(step);
            }
        }
    }

    pub(super) fn end(&mut self, step: Step) {
        self.now += SignedDuration::from_secs(1);
        let node = self.state[step].clone();
        if node.spec.kind == Kind::Agent && !node.round.agent.has_unjudged_answer {
            self.converse(step);
        }
        if node.is_open_contest() && node.phase == Phase::Running && !self.goes_wrong(4) {
            self.pick(step);
        }
        if node.history.files.placement.is_some() {
            self.measure(step);
            if self.goes_wrong(6) {
                self.record(Event::Amended {
                    step: self.id(step),
                    changes: self.changes(step),
                });
            }
        }
        let failure = Failure::new("bad luck");
        let outcome = match self.rng.u8(..6) {
            // An attempt may well end by itself before it hears that it is to stop.
            0..4 if self
                .state
                .attempts_to_cancel()
                .any(|unwanted| unwanted == step) =>
            {
                Outcome::Interrupted
            }
            _ if !self.goes_wrong(3) => Outcome::Passed,
            0 => Outcome::Failed(failure),
            1 => Outcome::Fault(failure),
            2 => Outcome::Quota {
                failure,
                until: self.now + SignedDuration::from_hours(self.rng.i64(1..8)),
            },
            // A judge has no criteria to miss.
            _ if node.spec.pick.is_some() => Outcome::Failed(failure),
            _ => Outcome::Missed {
                failure,
                own: self.rng.u8(..4) == 0,
            },
        };
        let outcome = self.with_fallback(step, outcome);
        let verdict = matches!(outcome, Outcome::Missed { .. }).then(|| Verdict {
            preexisting: self.rng.bool(),
            ..Verdict::new("checks", DecidedBy::Command, Ruling::Failed, "")
        });
        let answer = self.state[step].round.answer.clone();
        self.record(Event::Ended {
            step: self.id(step),
            outcome,
            answer,
            verdicts: verdict.into_iter().collect(),
        });
    }

    /// Adds a fallback to some outcomes, as if the agent had two others to stand in for it.
    fn with_fallback(&mut self, step: Step, mut outcome: Outcome) -> Outcome {
        let node = &self.state[step];
        let handovers = node.history.fallbacks.handovers().len();
        if let Outcome::Fault(failure) | Outcome::Quota { failure, .. } = &mut outcome
            && node.asks_agents()
            && handovers < 2
            && self.rng.bool()
        {
            let candidate = |place: usize| Candidate {
                provider: format!("provider {place}"),
                model: None,
            };
            failure.fallback = Some(Box::new(Fallback {
                from: candidate(handovers),
                to: candidate(handovers + 1),
                judge: node.round.agent.has_unjudged_answer,
            }));
        }
        outcome
    }

    fn converse(&mut self, step: Step) {
        let node = self.state[step].clone();
        let id = self.id(step);
        if node.phase == Phase::Running
            && self.state.contest_of(step).is_none()
            && self.goes_wrong(12)
        {
            let group = self.id(node
                .parent
                .filter(|_| node.spec.item.is_some())
                .unwrap_or(step));
            let mut task = graphs::task(
                &mut self.rng,
                &group,
                &format!("added{}", self.journal.len()),
                Kind::Agent,
            );
            task.needs.extend(self.rng.bool().then(|| id.clone()));
            self.record(Event::Added {
                step: group,
                task: Box::new(task),
            });
        }
        let usage = Usage {
            cost: Some(0.5),
            ..Usage::default()
        };
        let answer = (!self.goes_wrong(4)).then(|| Answer {
            file: id.clone(),
            bytes: 1,
        });
        self.record(Event::Replied {
            step: id.clone(),
            usage,
            session: Some(Session {
                id: id.clone(),
                ..Session::default()
            }),
            answer,
            judge: false,
        });
        let unread = self.state[step]
            .history
            .mailbox
            .unread()
            .next()
            .map(|message| message.seq);
        if let Some(until) = unread {
            self.record(Event::Heard { step: id, until });
        }
    }
}
