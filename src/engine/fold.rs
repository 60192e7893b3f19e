//! Applies one event.

use super::attempt_record::AttemptRecord;
use super::{Phase, Place, State, Step};
use crate::model::{
    Access, Answer, Change, Delta, Event, Failure, Kind, MEMORY_GATE, Measure, Message, Outcome,
    Record, RunStatus, Session, Usage, net,
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

impl State {
    /// Fails on a record that cannot follow those before it.
    pub fn apply(&mut self, record: &Record) -> Result<()> {
        ensure!(
            record.seq == self.records + 1,
            "record {} stands where {} should",
            record.seq,
            self.records + 1
        );
        ensure!(
            matches!(record.event, Event::Began(_)) == (record.seq == 1),
            "a journal begins once, on its first line"
        );
        // The time before these passed with flow dead or suspended.
        if !matches!(
            record.event,
            Event::Opened(_) | Event::Finished { .. } | Event::Abandoned | Event::Continued
        ) {
            self.worked = self.worked_by(record.at);
        }
        self.fold(&record.event, record.at)?;
        (self.records, self.updated) = (record.seq, record.at);
        Ok(())
    }

    /// Makes the state of a run whose process has died read as interrupted.
    pub fn abandon(&mut self) {
        self.finish(RunStatus::Interrupted);
    }

    fn fold(&mut self, event: &Event, at: Timestamp) -> Result<()> {
        match event {
            Event::Began(header) => (self.header, self.began) = ((**header).clone(), at),
            Event::Opened(settings) => {
                self.finish(RunStatus::Running);
                (self.settings, self.halt) = ((**settings).clone(), None);
                // A person who resumes may have fixed what the steps were waiting out.
                for (_, step) in self.indexes.sleeping.clone() {
                    self.set_phase(step, Phase::Queued);
                }
            }
            Event::Planned {
                steps,
                sources,
                redo,
                header,
            } => {
                header
                    .iter()
                    .for_each(|header| self.header.clone_from(header));
                self.sources.clone_from(sources);
                self.reset(redo.iter().filter_map(|id| self.find(id)).collect(), true);
                self.adopt(None, steps)?;
            }
            Event::ModeChanged { mode } => self.settings.mode = *mode,
            Event::Warned { message } => self.warnings.push(message.clone()),

            Event::Prepared { step, terms } => {
                let step = self.in_phase(step, &Phase::Due)?;
                self[step].spec.terms = (**terms).clone();
                self.set_phase(step, Phase::Queued);
            }
            Event::Skipped { step, reason } => {
                let step = self.in_phase(step, &Phase::Due)?;
                self.settle(step, Phase::Skipped(reason.clone()));
            }
            Event::Refused { step, reason } => {
                let step = self.step(step)?;
                ensure!(
                    matches!(self[step].phase, Phase::Due | Phase::Queued),
                    "the step is not about to start"
                );
                self.fail(step, Failure::new(reason));
            }
            Event::Expanded { step, steps, with } => {
                let step = self.step(step)?;
                ensure!(
                    matches!(self[step].phase, Phase::Due | Phase::Queued),
                    "the step is not about to start"
                );
                self.set_phase(step, Phase::Open);
                self.take_turn(step);
                let detail = self[step].detail_mut();
                (detail.expanded, detail.with) = (true, with.clone());
                self.tasks += steps.iter().filter(|spec| spec.item.is_some()).count();
                self.adopt(Some(step), steps)?;
                if let Some(failure) = self.given_up(step).cloned() {
                    self.skip_to_gates(step, &failure.reason);
                }
                self.close_if_complete(step);
            }
            Event::Started { step, attempt } => self.start(step, *attempt, at)?,
            Event::Placed { step, placement } => {
                let step = self.step(step)?;
                let detail = self[step].detail_mut();
                detail.placement = Some((**placement).clone());
                if detail.kept.is_empty() {
                    detail.branch.clone_from(&placement.branch);
                }
            }
            Event::Talking { step, session } => {
                let step = self.step(step)?;
                self.idle.retain(|idle| idle.session.id != session.id);
                let is_made_up_for = session.is_tallied
                    && self[step]
                        .detail()
                        .session
                        .as_ref()
                        .is_some_and(|last| last.id == session.id);
                self.spending.unpriced |= self[step].detail().owes && !is_made_up_for;
                self[step].detail_mut().owes = true;
                if self[step].phase == Phase::Running {
                    self[step].detail_mut().session = Some(session.clone());
                }
            }
            Event::Replied {
                step,
                usage,
                session,
                answer,
                judge,
            } => {
                self.reply(
                    self.step(step)?,
                    usage,
                    session.as_ref(),
                    answer.as_ref(),
                    *judge,
                );
            }
            Event::Measured { step, measure } => self.measure(self.step(step)?, measure),
            Event::Amended { step, changes } => self.amend(self.step(step)?, changes),
            Event::Ended {
                step,
                outcome,
                answer,
                verdicts,
            } => {
                let step = self.step(step)?;
                ensure!(
                    self.indexes.live.remove(&step),
                    "the step has no attempt to end"
                );
                let wanted = self[step].phase == Phase::Running;
                if let Some(attempt) = self[step].attempts.last_mut() {
                    attempt.ended = Some((
                        at,
                        if wanted {
                            outcome.clone()
                        } else {
                            Outcome::Interrupted
                        },
                    ));
                }
                if wanted {
                    if !matches!(outcome, Outcome::Interrupted | Outcome::Unready(_)) {
                        self[step].answer.clone_from(answer);
                        self[step].verdicts.clone_from(verdicts);
                    }
                    self.conclude(step, outcome, at);
                }
            }
            Event::Woke { step } => {
                let step = self.step(step)?;
                ensure!(
                    matches!(self[step].phase, Phase::Sleeping { .. }),
                    "the step is not waiting"
                );
                self.set_phase(step, Phase::Queued);
            }

            Event::Landing { step, changes } => {
                self.begin_landing(self.in_phase(step, &Phase::Accepted)?, changes.as_ref())
            }
            Event::Landed { step } => self.end_landing(self.step(step)?)?,
            Event::Unlanded { step } => {
                let step = self.step(step)?;
                ensure!(
                    self.landing
                        .take()
                        .is_some_and(|landing| landing.step == step),
                    "the step was not landing"
                );
            }
            Event::Collided {
                step,
                reason,
                hindered,
            } => self.collide(self.in_phase(step, &Phase::Accepted)?, reason, *hindered),

            Event::Asked { step, question } => {
                let step = if step == MEMORY_GATE {
                    self.memory_gate()?
                } else {
                    self.step(step)?
                };
                ensure!(
                    matches!(
                        self[step].phase,
                        Phase::Due | Phase::Blocked | Phase::Accepted
                    ),
                    "the step has nothing to ask"
                );
                self[step].detail_mut().asked = self.records + 1;
                self.set_phase(step, Phase::Asking(Box::new(question.clone())));
            }
            Event::Answered { step, choice, note } => {
                let step = self.step(step)?;
                let question = self
                    .question(step)
                    .context("the step has no open question")?;
                ensure!(
                    question.choices.contains(choice),
                    "`{choice}` is not one of the step's choices"
                );
                self.answer(step, choice, note.clone());
            }

            Event::Messaged { from, to, text } => {
                let (step, seq) = (self.step(to)?, self.records + 1);
                self[step].detail_mut().messages.push(Message {
                    seq,
                    from: from.clone(),
                    text: text.clone(),
                });
            }
            Event::Heard { step, until } => {
                let step = self.step(step)?;
                let detail = self[step].detail_mut();
                detail.heard = detail.heard.max(*until);
            }
            Event::Added { step, task } => self.add(self.step(step)?, task)?,

            Event::Suspended | Event::Continued => {}
            Event::Halted { reason } => _ = self.halt.get_or_insert_with(|| reason.clone()),
            Event::Finished { status } => {
                self.finish(*status);
                self.is_finished = true;
            }
            Event::Abandoned => self.abandon(),
            Event::Undoing { deltas } => {
                self.undoing = Some(deltas.clone()).filter(|deltas| !deltas.is_empty())
            }
            Event::Undone => (self.undoing, self.undone) = (None, true),
        }
        Ok(())
    }

    fn step(&self, id: &str) -> Result<Step> {
        self.by_id
            .get(id)
            .copied()
            .with_context(|| format!("there is no step `{id}`"))
    }

    fn in_phase(&self, id: &str, phase: &Phase) -> Result<Step> {
        let step = self.step(id)?;
        ensure!(self[step].phase == *phase, "`{id}` is not ready for that");
        Ok(step)
    }

    fn memory_gate(&mut self) -> Result<Step> {
        let step = self.enrol(MEMORY_GATE, None)?;
        self[step].spec.kind = Kind::Gate;
        self.set_phase(step, Phase::Due);
        Ok(step)
    }

    fn start(&mut self, id: &str, attempt: u32, at: Timestamp) -> Result<()> {
        let step = self.in_phase(id, &Phase::Queued)?;
        // The journal decides: which attempts repeat a number has differed between releases.
        let repeated = attempt > 0 && attempt == self[step].attempt_count();
        let is_next = attempt == self[step].attempt_count() + 1;
        ensure!(
            (repeated || is_next) && self.indexes.live.insert(step),
            "the attempt is out of turn"
        );
        self.set_phase(step, Phase::Running);
        self.take_turn(step);
        let node = &mut self[step];
        node.failure = None;
        node.tidy(|detail| (detail.is_unspent, detail.is_hindered) = (false, false));
        match node.attempts.last_mut() {
            Some(attempt) if repeated => attempt.ended = None,
            _ => {
                node.attempts.reserve_exact(1);
                node.attempts.push(AttemptRecord {
                    started: at,
                    ended: None,
                });
            }
        }
        Ok(())
    }

    pub(super) fn take_turn(&mut self, step: Step) {
        if self[step].terms().access != Access::Read && self[step].spec.kind != Kind::FanOut {
            self.indexes.holding.insert(step);
        }
    }

    fn reply(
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

    fn measure(&mut self, step: Step, measure: &Measure) {
        self[step].detail_mut().gathered.clear();
        self[step].detail_mut().aside.clone_from(&measure.aside);
        self.has_later_patch |= measure.later_patch.is_some();
        if !measure.suspected.is_empty() {
            let (id, repo) = (self[step].id().into(), self[step].terms().repo.clone());
            self.suspected.push((
                self.ledger.len(),
                Delta {
                    step: id,
                    repo,
                    changes: measure.suspected.clone(),
                },
            ));
        }
        let placement = self[step].detail_mut().placement.take();
        let wanted = matches!(
            self[step].phase,
            Phase::Running | Phase::Queued | Phase::Open
        );
        if placement.is_some_and(|placement| placement.worktree.is_some()) {
            let detail = self[step].detail_mut();
            detail.patch.clone_from(&measure.patch);
            if wanted {
                detail.kept.clone_from(&measure.changes);
            }
        } else {
            self.deliver(step, measure.changes.clone());
            if !measure.strayed.is_empty() && self[step].terms().scope().is_none() {
                self.note_stray(step);
            }
        }
        if !measure.strayed.is_empty()
            || measure.meddled.is_some()
            || !measure.unsupported.is_empty()
        {
            let offence = Measure {
                changes: Vec::new(),
                ..measure.clone()
            };
            if wanted {
                self[step].detail_mut().offences.push(offence.clone());
            }
            self.offences.push((step, offence));
        }
    }

    fn amend(&mut self, step: Step, changes: &[Change]) {
        if !self[step].terms().isolated {
            self.deliver(step, changes.into());
        } else if self[step].phase == Phase::Running {
            let detail = self[step].detail_mut();
            detail.kept = net(detail.kept.iter().chain(changes));
        }
    }

    pub(super) fn deliver(&mut self, step: Step, changes: Vec<Change>) {
        if !changes.is_empty() && !self.is_last_check(step) {
            self.note_delivery(step);
        }
        self[step]
            .detail_mut()
            .delivered
            .extend(changes.iter().map(|change| change.path.clone()));
        let delta = Delta {
            step: self[step].id().into(),
            repo: self[step].terms().repo.clone(),
            changes,
        };
        match self.place(step) {
            _ if delta.changes.is_empty() => {}
            Place::Repo(_) => self.ledger.push(delta),
            Place::Inside(group) => self[group].detail_mut().gathered.push(delta),
        }
    }

    fn finish(&mut self, status: RunStatus) {
        (self.status, self.is_finished) = (status, false);
        let at = self.updated;
        for step in std::mem::take(&mut self.indexes.live) {
            if let Some(attempt) = self[step].attempts.last_mut() {
                attempt.ended = Some((at, Outcome::Interrupted));
            }
            if self[step].phase == Phase::Running {
                self.set_phase(step, Phase::Queued);
            }
        }
        // With nobody left to ask, a failure is just a failure.
        for step in self.indexes.asking.clone() {
            if self[step].failure.is_some() {
                self.set_phase(step, Phase::Blocked);
            }
        }
    }
}
