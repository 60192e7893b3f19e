//! What must hold at each event, worked out from the journal and the specs, not from the
//! scheduler's counts.

use crate::engine::{Destination, Phase, State, Step};
use crate::model::{Access, Event, Kind, MEMORY_GATE, Mode, Outcome, Record, RunStatus, choice};
use jiff::SignedDuration;
use std::collections::BTreeSet;

pub type Verdict = Result<(), String>;

/// What the rules remember of the events so far.
#[derive(Default)]
pub struct Rules {
    /// The files that have reached the user's tree.
    arrived: BTreeSet<String>,
    /// Whether the run has found no verdict on its work, and no last check has given one since.
    is_unchecked: bool,
    worked: SignedDuration,
}

pub fn broken(rule: &str, is_broken: bool) -> Verdict {
    if is_broken {
        Err(rule.to_owned())
    } else {
        Ok(())
    }
}

impl Rules {
    /// `state` is the one just before `record`.
    pub fn check(&mut self, state: &State, journal: &[Record], record: &Record) -> Verdict {
        if let Some(last) = journal.last().filter(|_| {
            state.live().next().is_some() && !matches!(record.event, Event::Abandoned { .. })
        }) {
            self.worked += record.at.duration_since(last.at);
        }
        let find = |id: &str| state.find(id).ok_or("the step does not exist");
        match &record.event {
            // A `finally` step has the run to itself, and rules of its own.
            Event::Started { step, .. } if state[find(step)?].spec.finally => {}
            Event::Started { step, .. }
                if state.finally.restoring_step(state) == Some(find(step)?) =>
            {
                check_order(state, journal, find(step)?)?;
                broken("the run has been halted", state.process.halt.is_some())?;
                broken("another step is at work", state.live().next().is_some())?;
            }
            Event::Started { step, .. } => {
                self.check_start(state, journal, find(step)?, record.at)?
            }
            Event::Landing { step, .. } => check_landing(state, journal, find(step)?)?,
            Event::Asked { step, .. }
                if step != MEMORY_GATE && state[find(step)?].phase == Phase::Due =>
            {
                check_order(state, journal, find(step)?)?;
                self.check_reliance(state, find(step)?)?;
            }
            Event::Finished { status } => self.check_end(state, journal, *status)?,
            _ => {}
        }
        self.follow(state, &record.event);
        Ok(())
    }

    fn follow(&mut self, state: &State, event: &Event) {
        let in_tree = |id: &str| {
            state
                .find_including_retired(id)
                .filter(|&step| matches!(state.destination(step), Destination::Repo(_)))
        };
        let is_last_check = |id: &str| in_tree(id).is_some_and(|it| state.last_checks.contains(it));
        let changes = match event {
            Event::Landed { step } if in_tree(step).is_some() => {
                let landing = state.landing.as_ref();
                landing.map_or(&[][..], |landing| &landing.changes)
            }
            Event::Measured { step, measure }
                if in_tree(step).is_some_and(|step| works_in_place(state, step)) =>
            {
                &measure.changes
            }
            Event::Amended { step, changes }
                if in_tree(step)
                    .is_some_and(|step| state[step].terms().workspace.is_in_place()) =>
            {
                changes
            }
            _ => &[],
        };
        self.arrived
            .extend(changes.iter().map(|change| change.path.clone()));
        match event {
            Event::Unchecked { .. } => self.is_unchecked = true,
            Event::Ended { step, outcome, .. } if is_last_check(step) => {
                self.is_unchecked &= *outcome != Outcome::Passed;
            }
            Event::Answered { step, choice, .. } if is_last_check(step) => {
                self.is_unchecked &= choice != choice::SKIP && choice != choice::KEEP;
            }
            _ => {}
        }
    }

    fn check_reliance(&self, state: &State, step: Step) -> Verdict {
        let relies = matches!(state[step].spec.kind, Kind::Command | Kind::Gate);
        broken(
            "the last check is owed",
            self.is_unchecked && relies && matches!(state.destination(step), Destination::Repo(_)),
        )
    }

    fn check_start(
        &self,
        state: &State,
        journal: &[Record],
        step: Step,
        at: jiff::Timestamp,
    ) -> Verdict {
        check_order(state, journal, step)?;
        self.check_reliance(state, step)?;
        let terms = state[step].terms();
        let limits = &state.settings.limits;
        broken("the run has been halted", state.process.halt.is_some())?;
        broken(
            "its playbook has failed",
            state.pending_failure(step).is_some(),
        )?;
        broken(
            "the step has a live attempt",
            state.live().any(|live| live == step),
        )?;
        broken("no slot is free", state.live().count() >= limits.parallel)?;
        broken(
            "the time is up",
            limits
                .timeout_seconds
                .is_some_and(|limit| self.worked.as_secs_f64() >= limit),
        )?;
        if terms.provider.is_some() {
            let has_agent = state
                .live()
                .any(|other| state[other].terms().provider.is_some());
            broken(
                "safe mode has its one agent",
                state.settings.mode == Mode::Safe && has_agent,
            )?;
            broken(
                "the budget is spent",
                limits.budget.is_some_and(|budget| spent(journal) >= budget),
            )?;
            broken("the memory gate is open", is_memory_gate_open(journal))?;
        }
        let lands_here = |other: Step| {
            state[other].phase == Phase::Accepted
                && state.destination(other) == state.destination(step)
        };
        let is_standstill =
            at.duration_since(state.clock.updated()) >= crate::engine::schedule::STANDSTILL;
        broken(
            "a landing waits",
            terms.access == Access::Command && !is_standstill && state.all_steps().any(lands_here),
        )?;
        let is_rival = |other: Step| {
            state.contest_of(step).is_some() && state[other].parent == state[step].parent
        };
        let collides = beside(state, step)
            .filter(|&other| !is_rival(other))
            .map(|other| state[other].terms())
            .any(|other| match (terms.scope(), other.scope()) {
                (Some(ours), Some(theirs)) => {
                    terms.workspace.is_in_place()
                        || other.workspace.is_in_place()
                        || ours.may_overlap(theirs)
                }
                (Some(_), None) => terms.workspace.is_in_place() && other.access == Access::Command,
                (None, Some(_)) => other.workspace.is_in_place() && terms.access == Access::Command,
                (None, None) => false,
            });
        broken("another step may touch the same files", collides)
    }

    fn check_end(&self, state: &State, journal: &[Record], status: RunStatus) -> Verdict {
        broken("a landing is halfway", state.landing.is_some())?;
        broken(
            "the ledger differs from the tree",
            state.changes.paths() != self.arrived,
        )?;
        let steps = state
            .all_steps()
            .filter(|&step| state[step].phase != Phase::Retired);
        broken(
            "the count of steps is wrong",
            steps.count() != state.step_count(),
        )?;
        let count =
            |is: fn(&Event) -> bool| journal.iter().filter(|record| is(&record.event)).count();
        let unread: usize = state
            .all_steps()
            .map(|step| state[step].history.mailbox.unread().count())
            .sum();
        let heard = count(|event| matches!(event, Event::Heard { .. }));
        broken(
            "a message is lost",
            count(|event| matches!(event, Event::Messaged { .. })) != heard + unread,
        )?;
        if status != RunStatus::Succeeded {
            return Ok(());
        }
        broken(
            "a step has not ended",
            state
                .all_steps()
                .any(|step| !state[step].phase.is_settled()),
        )?;
        broken(
            "a gate has not been passed",
            state
                .steps()
                .into_iter()
                .any(|step| is_closed_gate(state, journal, step)),
        )?;
        broken("the last check is owed", self.is_unchecked)
    }
}

fn works_in_place(state: &State, step: Step) -> bool {
    state[step]
        .history
        .files
        .placement
        .as_ref()
        .is_some_and(|placement| placement.kind().is_in_place())
}

fn beside(state: &State, step: Step) -> impl Iterator<Item = Step> {
    state
        .live()
        .filter(move |&other| state.destination(other) == state.destination(step))
}

fn check_order(state: &State, journal: &[Record], step: Step) -> Verdict {
    let before = upstream(state, step);
    broken(
        "a need has not ended",
        before.iter().any(|&need| !state[need].phase.is_settled()),
    )?;
    let closed = state
        .with_descendants(before)
        .into_iter()
        .find(|&need| is_closed_gate(state, journal, need));
    closed.map_or(Ok(()), |gate| {
        Err(format!("the gate {} has not been passed", state[gate].id()))
    })
}

fn check_landing(state: &State, journal: &[Record], step: Step) -> Verdict {
    check_order(state, journal, step)?;
    let id = state[step].id();
    let is_accepted = journal.iter().rev().find_map(|record| match &record.event {
        Event::Ended { step, outcome, .. } if step == id => Some(*outcome == Outcome::Passed),
        Event::Answered { step, choice, .. } if step == id && choice == choice::KEEP => Some(true),
        _ => None,
    });
    broken("the work has not been accepted", is_accepted != Some(true))?;
    broken(
        "its playbook has failed",
        state.pending_failure(step).is_some(),
    )?;
    broken(
        "a command is running",
        beside(state, step).any(|other| state[other].terms().access == Access::Command),
    )
}

/// What the step and the groups around it need, directly or not.
pub fn upstream(state: &State, step: Step) -> Vec<Step> {
    let around: Vec<Step> = std::iter::once(step).chain(state.ancestors(step)).collect();
    let mut pending = around.clone();
    let mut found = Vec::new();
    while let Some(next) = pending.pop() {
        for need in state[next]
            .spec
            .needs
            .iter()
            .filter_map(|id| state.find(id))
        {
            if !found.contains(&need) && !around.contains(&need) {
                found.push(need);
                pending.push(need);
            }
        }
    }
    found
}

/// Only an approval, a false `when` or a person's `skip` lets a run past a gate, or past a step
/// that holds one. An approval only covers the work that came before it.
pub fn is_closed_gate(state: &State, journal: &[Record], gate: Step) -> bool {
    let node = &state[gate];
    if !node.spec.gated {
        return false;
    }
    let is_restored = |id: &str| {
        journal.iter().any(|record| matches!(&record.event, Event::Restoring { steps } if steps.iter().any(|step| step == id)))
    };
    let covered: Vec<&str> = upstream(state, gate)
        .into_iter()
        .map(|step| state[step].id())
        .filter(|id| !is_restored(id))
        .collect();
    let last_word = journal.iter().rev().find_map(|record| match &record.event {
        Event::Answered { step, choice, .. }
            if step == node.id() && node.spec.kind == Kind::Gate =>
        {
            Some(choice == choice::APPROVE)
        }
        Event::Answered { step, choice, .. } if step == node.id() && choice == choice::SKIP => {
            Some(true)
        }
        // Once a step has its steps, its gates are held to the rule themselves.
        Event::Skipped { step, .. } | Event::Expanded { step, .. } if step == node.id() => {
            Some(true)
        }
        Event::Started { step, .. } if covered.contains(&step.as_str()) => Some(false),
        _ => None,
    });
    last_word != Some(true)
}

fn is_memory_gate_open(journal: &[Record]) -> bool {
    let last_word = journal.iter().rev().find_map(|record| match &record.event {
        Event::Asked { step, .. } if step == MEMORY_GATE => Some(true),
        Event::Answered { step, .. } if step == MEMORY_GATE => Some(false),
        _ => None,
    });
    last_word == Some(true)
}

fn spent(journal: &[Record]) -> f64 {
    let cost = |record: &Record| {
        if let Event::Replied { usage, .. } = &record.event {
            usage.cost
        } else {
            None
        }
    };
    journal.iter().filter_map(cost).sum()
}
