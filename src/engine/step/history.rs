//! The part of a step's state that survives a redo.

use super::Step;
use super::lazy_box::{LazyBox, shared_default};
use crate::model::{
    Answer, Blob, Candidate, Change, Message, Outcome, Placement, Remote, Usage, Verdict,
};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The sender of the messages of `flow tell`. No step can have this id.
pub const USER: &str = "the user";

/// What has happened to a step that no redo can take back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub attempts: Vec<AttemptRecord>,
    pub spending: Spending,
    /// How often the step has sent work back. Only a person's redo or retry resets the count.
    pub(in crate::engine) reworks: u32,
    /// Whether the step's conversation has run up a cost that no reply has reported yet.
    pub(in crate::engine) cost_unreported: bool,
    /// Whether the last attempt ended before its workspace was ready.
    pub(in crate::engine) last_attempt_never_began: bool,
    pub files: LazyBox<Files>,
    pub question: LazyBox<LatestQuestion>,
    pub fallbacks: LazyBox<Fallbacks>,
    pub mailbox: LazyBox<Mailbox>,
}

shared_default!(Files, LatestQuestion, Fallbacks, Mailbox);

impl History {
    /// `number` is counted from 1.
    pub fn attempt(&self, number: u32) -> Option<&AttemptRecord> {
        self.attempts.get(number.checked_sub(1)? as usize)
    }

    pub(in crate::engine) fn remote_mut(&mut self) -> Option<&mut Remote> {
        self.attempts.last_mut()?.remote.as_deref_mut()
    }

    /// The run no longer waits to hear from the worker that has the latest attempt.
    pub(in crate::engine) fn close_remote(&mut self) {
        if let Some(remote) = self.remote_mut() {
            remote.is_open = false;
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptRecord {
    pub started: Timestamp,
    pub ended: Option<(Timestamp, Outcome)>,
    /// How long the run was suspended, or the machine asleep, during the attempt.
    pub(in crate::engine) idle: SignedDuration,
    /// A later attempt takes over this file's name, and a copy stays among the logs.
    pub answer: Option<Answer>,
    pub verdicts: Vec<Verdict>,
    /// The cost of the attempt and its judges. It is `None` until a provider reports one.
    pub cost: Option<f64>,
    /// What the attempt has changed, from where the attempt before it left off.
    pub changes: Vec<Change>,
    pub remote: Option<Box<Remote>>,
}

impl AttemptRecord {
    pub(in crate::engine) fn new(started: Timestamp) -> Self {
        Self {
            started,
            ended: None,
            idle: SignedDuration::ZERO,
            answer: None,
            verdicts: Vec::new(),
            cost: None,
            changes: Vec::new(),
            remote: None,
        }
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.ended.as_ref().map(|(_, outcome)| outcome)
    }

    /// The attempt's working time, up to `now` if it has not ended.
    pub fn worked_by(&self, now: Timestamp) -> Duration {
        let end = self.ended.as_ref().map_or(now, |(at, _)| *at);
        let worked = end.duration_since(self.started).saturating_sub(self.idle);
        worked.try_into().unwrap_or_default()
    }
}

/// What a step or a run has spent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spending {
    /// This is `None` until a provider reports a cost.
    pub cost: Option<f64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub turns: u32,
    /// Whether some agent's cost will never be known.
    pub(in crate::engine) has_unknown_cost: bool,
}

impl Spending {
    pub(in crate::engine) fn add(&mut self, usage: &Usage) {
        if let Some(cost) = usage.cost {
            *self.cost.get_or_insert(0.0) += cost;
        }
        let add = |total: u64, more: Option<u64>| total.saturating_add(more.unwrap_or(0));
        self.input_tokens = add(self.input_tokens, usage.input_tokens);
        self.output_tokens = add(self.output_tokens, usage.output_tokens);
        self.turns = self.turns.saturating_add(usage.turns.unwrap_or(0));
    }
}

/// What the step has left on disk.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    /// The workspace of an attempt whose changes have not been measured yet.
    pub placement: Option<Placement>,
    /// The name of the latest patch of work that has not landed.
    pub patch: Option<String>,
    /// The ignored paths that were taken out of the latest attempt's worktree.
    pub set_aside: Vec<String>,
    /// The paths that the step has changed in place, or has landed, and has not restored since.
    pub delivered: BTreeSet<String>,
    /// The version that each path had before the step first changed it.
    originals: BTreeMap<String, Option<Blob>>,
}

impl Files {
    pub(in crate::engine) fn note_delivered(&mut self, changes: &[Change]) {
        for change in changes {
            let original = self.originals.entry(change.path.clone());
            if *original.or_insert_with(|| change.before.clone()) == change.after {
                self.delivered.remove(&change.path);
            } else {
                self.delivered.insert(change.path.clone());
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LatestQuestion {
    /// The number of the record that put the question, or made the step fail. An answer names it, so
    /// that it cannot be taken for the answer to a later question.
    pub record: u64,
    /// The steps whose answers a gate offered for editing.
    pub(in crate::engine) editable: Vec<Step>,
}

/// How far down its role's `fallback` list a step has gone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fallbacks {
    handovers: Vec<Handover>,
}

/// A record that one provider has taken a step over from another.
#[derive(Clone, Debug, PartialEq)]
pub struct Handover {
    pub from: Candidate,
    pub to: Candidate,
    /// Whether only the judging has been handed over.
    pub judge: bool,
    pub reason: String,
    /// When the quota of `from` lifts, if a spent quota was the reason.
    pub reset: Option<Timestamp>,
}

impl Fallbacks {
    pub fn handovers(&self) -> &[Handover] {
        &self.handovers
    }

    /// The fallback that does the work in place of the role's own provider.
    pub fn active(&self) -> Option<&Candidate> {
        let latest = self.handovers.iter().rfind(|handover| !handover.judge);
        latest.map(|handover| &handover.to)
    }

    /// Whether another provider has had to take over from `candidate`.
    pub fn has_failed(&self, candidate: &Candidate) -> bool {
        let mut handovers = self.handovers.iter();
        handovers.any(|handover| handover.from == *candidate)
    }

    /// The first time at which a provider that ran out of quota can work again.
    pub fn earliest_reset(&self) -> Option<Timestamp> {
        let handovers = self.handovers.iter();
        handovers.filter_map(|handover| handover.reset).min()
    }

    pub fn hand_over(&mut self, handover: Handover) {
        self.handovers.push(handover);
    }
}

/// The messages that have been sent to a step's agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mailbox {
    messages: Vec<Message>,
    /// The number of the record that holds the last message that the agent has been given.
    read_until: u64,
}

impl Mailbox {
    pub fn unread(&self) -> impl Iterator<Item = &Message> {
        let messages = self.messages.iter();
        messages.filter(|message| message.seq > self.read_until)
    }

    pub fn deliver(&mut self, message: Message) {
        self.messages.push(message);
    }

    pub fn mark_read(&mut self, until: u64) {
        self.read_until = self.read_until.max(until);
    }
}
