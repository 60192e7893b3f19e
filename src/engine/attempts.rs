//! The events of one attempt, from its start to its end.

use super::attempt_record::AttemptRecord;
use super::{Phase, Place, State, Step};
use crate::model::{
    Access, Answer, Change, Kind, Measure, Outcome, Placement, Session, Usage, Verdict, net,
};
use anyhow::{Result, ensure};
use jiff::Timestamp;

impl State {
    pub(super) fn start(&mut self, step: Step, attempt: u32, at: Timestamp) -> Result<()> {
        // Releases differ in which attempts repeat a number, so the journal is believed.
        let repeated = attempt > 0 && attempt == self[step].attempt_count();
        let is_next = attempt == self[step].attempt_count() + 1;
        ensure!(
            (repeated || is_next) && self.indexes.live.insert(step),
            "the attempt is out of turn"
        );
        self.set_phase(step, Phase::Running);
        self.take_turn(step);
        self.note_start(step);
        let node = &mut self[step];
        node.failure = None;
        node.tidy(|detail| {
            detail.is_unspent = false;
            detail.is_hindered = false;
        });
        match node.attempts.last_mut() {
            Some(attempt) if repeated => {
                if let Some((ended, _)) = attempt.ended.take() {
                    attempt.idle = attempt.idle.saturating_add(at.duration_since(ended));
                }
                attempt.remote.take_if(|remote| !remote.is_open);
            }
            _ => {
                node.attempts.reserve_exact(1);
                node.attempts.push(AttemptRecord::new(at));
            }
        }
        Ok(())
    }

    pub(super) fn reply(
        &mut self,
        step: Step,
        usage: &Usage,
        session: Option<&Session>,
        answer: Option<&Answer>,
        judge: bool,
    ) {
        // A session's running total will cover what is not reported now.
        let may_be_reported_later = !judge && session.is_some();
        self.spending.unpriced |= usage.cost.is_none() && !may_be_reported_later;
        self.spending.add(usage);
        let node = &mut self[step];
        node.spending.add(usage);
        if let (Some(attempt), Some(cost)) = (node.attempts.last_mut(), usage.cost) {
            *attempt.cost.get_or_insert(0.0) += cost;
        }
        if judge {
            return;
        }
        node.detail_mut().owes = usage.cost.is_none() && may_be_reported_later;
        if node.phase == Phase::Running {
            node.detail_mut().session = session.cloned();
            node.detail_mut().unjudged = answer.is_some();
            node.answer = answer.cloned();
        }
    }

    pub(super) fn measure(&mut self, step: Step, measure: &Measure) {
        if measure.lost {
            return self.lose_worktree(step);
        }
        let detail = self[step].detail_mut();
        detail.gathered.clear();
        detail.aside.clone_from(&measure.aside);
        let placement = detail.placement.take();
        let was_in_worktree = placement.is_some_and(|placement| placement.worktree.is_some())
            || self[step].remote().is_some();
        self.has_later_patch |= measure.later_patch.is_some();
        if !measure.suspected.is_empty() {
            let delta = self[step].delta(measure.suspected.clone());
            self.suspected.push((self.ledger.len(), delta));
        }

        let is_wanted = matches!(
            self[step].phase,
            Phase::Running | Phase::Queued | Phase::Open
        );
        let has_strayed = !measure.strayed.is_empty();
        if was_in_worktree {
            // A worktree's measure holds the work of the earlier attempts too.
            let earlier = self[step].detail().kept.iter().map(Change::reversed);
            let own = earlier.chain(measure.changes.iter().cloned());
            self.note_changes(step, &own.collect::<Vec<_>>());
            let detail = self[step].detail_mut();
            detail.patch.clone_from(&measure.patch);
            if is_wanted {
                detail.kept.clone_from(&measure.changes);
            }
        } else {
            self.note_changes(step, &measure.changes);
            self.deliver(step, measure.changes.clone());
            if has_strayed && self[step].terms().scope().is_none() {
                self.note_stray(step);
            }
        }

        let has_meddled = measure.meddled.is_some() || measure.hidden_patch.is_some();
        if has_strayed || has_meddled || !measure.unsupported.is_empty() {
            let offence = Measure {
                changes: Vec::new(),
                ..measure.clone()
            };
            if is_wanted {
                self[step].detail_mut().offences.push(offence.clone());
            }
            self.offences.push((step, offence));
        }
    }

    /// A `playbook` step starts over as a whole, since the work of the steps inside it is gone.
    fn lose_worktree(&mut self, step: Step) {
        self.forget_workspace(step);
        if self[step].is_open_group() {
            self.reset(vec![step], false);
        }
    }

    /// The step's agent starts a new conversation, since its last one speaks of work that is gone.
    pub(super) fn forget_workspace(&mut self, step: Step) {
        let detail = self[step].detail_mut();
        detail.placement = None;
        detail.session = None;
        detail.unjudged = false;
    }

    fn note_changes(&mut self, step: Step, changes: &[Change]) {
        self.measures += 1;
        if let Some(attempt) = self[step].attempts.last_mut() {
            attempt.changes = net(attempt.changes.iter().chain(changes));
        }
    }

    pub(super) fn amend(&mut self, step: Step, changes: &[Change]) {
        self.note_changes(step, changes);
        if !self[step].terms().isolated {
            self.deliver(step, changes.into());
        } else if self[step].phase == Phase::Running {
            let detail = self[step].detail_mut();
            detail.kept = net(detail.kept.iter().chain(changes));
        }
    }

    /// Records changes that are in the step's place: a checkout, or a `playbook` step's workspace.
    pub(super) fn deliver(&mut self, step: Step, changes: Vec<Change>) {
        if !changes.is_empty() && !self.is_last_check(step) {
            self.note_delivery(step);
        }
        let paths = changes.iter().map(|change| change.path.clone());
        self[step].detail_mut().delivered.extend(paths);
        let delta = self[step].delta(changes);
        match self.place(step) {
            _ if delta.changes.is_empty() => {}
            Place::Repo(_) => self.ledger.push(delta),
            Place::Inside(group) => self[group].detail_mut().gathered.push(delta),
        }
    }

    /// From now on, steps that conflict with this one wait for it.
    pub(super) fn take_turn(&mut self, step: Step) {
        if self[step].terms().access != Access::Read && self[step].spec.kind != Kind::FanOut {
            self.indexes.holding.insert(step);
        }
    }

    pub(super) fn note_placement(&mut self, step: Step, placement: &Placement) {
        // A run that has been resumed without workers does the attempt itself.
        self.forgo_remote(step);
        if let Some(attempt) = self[step].attempts.last_mut() {
            attempt.remote = None;
        }
        let detail = self[step].detail_mut();
        detail.placement = Some(placement.clone());
        if detail.kept.is_empty() {
            detail.branch.clone_from(&placement.branch);
        }
    }

    pub(super) fn talk(&mut self, step: Step, session: &Session) {
        self.idle.retain(|idle| idle.session.id != session.id);
        let detail = self[step].detail();
        let is_resumed = detail
            .session
            .as_ref()
            .is_some_and(|last| last.id == session.id);
        // A session that reports a running total will include the cost that is still unknown.
        let will_be_reported = is_resumed && session.is_tallied;
        self.spending.unpriced |= detail.owes && !will_be_reported;
        self[step].detail_mut().owes = true;
        if self[step].phase == Phase::Running {
            self[step].detail_mut().session = Some(session.clone());
        }
    }

    pub(super) fn end(
        &mut self,
        step: Step,
        outcome: &Outcome,
        answer: &Option<Answer>,
        verdicts: &[Verdict],
        at: Timestamp,
    ) -> Result<()> {
        let was_live = self.indexes.live.remove(&step);
        ensure!(was_live, "the step has no attempt to end");
        self.close_remote(step);
        // A redo may have made the attempt pointless while it ran.
        let is_wanted = self[step].phase == Phase::Running;
        if let Some(attempt) = self[step].attempts.last_mut() {
            let recorded = if is_wanted {
                outcome
            } else {
                &Outcome::Interrupted
            };
            attempt.ended = Some((at, recorded.clone()));
            attempt.verdicts = verdicts.to_vec();
        }
        if !is_wanted {
            return Ok(());
        }
        if !matches!(outcome, Outcome::Interrupted | Outcome::Unready(_)) {
            self[step].answer.clone_from(answer);
            self[step].verdicts = verdicts.to_vec();
        }
        self.conclude(step, outcome, at);
        self.leave_if_cut_short(step);
        Ok(())
    }
}
