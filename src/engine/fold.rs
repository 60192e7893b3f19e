//! Applies one event.

use super::{Phase, State, Step};
use crate::model::{
    Event, Failure, Halt, Kind, MEMORY_GATE, Message, Outcome, Question, Record, RunStatus,
    Settings, Spec,
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value};

impl State {
    /// Fails on a record that cannot follow those before it.
    pub fn apply(&mut self, record: &Record) -> Result<()> {
        let Record { seq, at, event } = record;
        let expected = self.records + 1;
        ensure!(
            *seq == expected,
            "record {seq} stands where {expected} should"
        );
        let begins = matches!(event, Event::Began(_));
        ensure!(
            begins == (*seq == 1),
            "a journal begins once, on its first line"
        );
        self.count_time(event, *at);
        self.fold(event, *at)?;
        self.count_collected(event);
        self.records = *seq;
        self.updated = *at;
        Ok(())
    }

    /// Makes the state of a run whose process has died read as interrupted.
    pub fn abandon(&mut self) {
        self.finish(RunStatus::Interrupted);
    }

    fn fold(&mut self, event: &Event, at: Timestamp) -> Result<()> {
        match event {
            Event::Began(header) => {
                self.header = (**header).clone();
                self.began = at;
            }
            Event::Opened(settings) => self.open(settings),
            Event::Planned {
                steps,
                sources,
                redo,
                note,
                header,
            } => {
                if let Some(header) = header {
                    self.header.clone_from(header);
                }
                self.sources.clone_from(sources);
                self.plan(steps, redo, note.as_ref())?;
            }
            Event::ModeChanged { mode } => self.settings.mode = *mode,
            Event::Warned { message } => self.warnings.push(message.clone()),

            Event::Prepared { step, terms } => {
                let step = self.in_phase(step, &Phase::Due)?;
                self[step].spec.terms = (**terms).clone();
                self.end_conversation_if_fresh(step);
                self.set_phase(step, Phase::Queued);
            }
            Event::Skipped { step, reason } => {
                let step = self.in_phase(step, &Phase::Due)?;
                self.settle(step, Phase::Skipped(reason.clone()));
            }
            Event::Refused { step, reason } => {
                let step = self.about_to_start(step)?;
                self.fail(step, Failure::new(reason));
            }
            Event::Expanded { step, steps, with } => {
                self.expand(self.about_to_start(step)?, steps, with)?
            }
            Event::Started { step, attempt } => {
                let step = self.in_phase(step, &Phase::Queued)?;
                self.start(step, *attempt, at)?;
            }
            Event::Placed { step, placement } => self.note_placement(self.step(step)?, placement),
            Event::Dispatched {
                step,
                activity,
                branch,
            } => self.dispatch(self.step(step)?, activity, branch)?,
            Event::Taken { step, worker } => {
                let remote = self.remote_mut(self.step(step)?);
                remote.context("the step has gone to no worker")?.worker = Some(worker.clone());
            }
            Event::Talking { step, session } => self.talk(self.step(step)?, session),
            Event::Replied {
                step,
                usage,
                session,
                answer,
                judge,
            } => {
                let step = self.step(step)?;
                self.reply(step, usage, session.as_ref(), answer.as_ref(), *judge);
            }
            Event::Measured { step, measure } => self.measure(self.step(step)?, measure),
            Event::Amended { step, changes } => self.amend(self.step(step)?, changes),
            Event::Ended {
                step,
                outcome,
                answer,
                verdicts,
            } => self.end(self.step(step)?, outcome, answer, verdicts, at)?,
            Event::Picked {
                step,
                winner,
                reason,
            } => self.pick(self.step(step)?, winner, reason)?,
            Event::Crowded { max_agents, .. } => self.crowded = Some(*max_agents),
            Event::Uncrowded => self.crowded = None,
            Event::Woke { step } => {
                let step = self.step(step)?;
                ensure!(
                    matches!(self[step].phase, Phase::Sleeping { .. }),
                    "the step is not waiting"
                );
                self.set_phase(step, Phase::Queued);
            }

            Event::Landing { step, changes } => {
                let step = self.in_phase(step, &Phase::Accepted)?;
                self.begin_landing(step, changes.as_ref());
            }
            Event::Landed { step } => self.end_landing(self.step(step)?)?,
            Event::Unlanded { step } => _ = self.take_landing(self.step(step)?)?,
            Event::Collided {
                step,
                reason,
                hindered,
            } => self.collide(self.in_phase(step, &Phase::Accepted)?, reason, *hindered),

            Event::Asked { step, question } => self.ask(step, question)?,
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
            Event::Edited {
                step,
                answer,
                digest,
                redo,
            } => self.edit(self.step(step)?, answer, digest, redo)?,

            Event::Messaged { from, to, text } => {
                let step = self.step(to)?;
                let seq = self.records + 1;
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

            Event::Reserved { repo, tree, commit } => self.reserve_tree(repo, tree, commit),
            Event::Released { repo } => self.release_tree(repo),
            Event::Unchecked { repo } => {
                self.note_unchecked(repo);
                // The checks may need what a `finally` step has taken down.
                self.end_closing();
            }
            Event::Committed {
                repo,
                commit,
                fingerprint,
            } => self.note_commit(repo, commit, fingerprint.as_ref()),
            Event::Pushing { repo, commit } => self.branch_mut(repo).pushing = Some(commit.clone()),
            Event::Pushed { repo, commit, .. } => {
                self.branch_mut(repo).pushing = None;
                self.branch_mut(repo).pushed = Some(commit.clone());
            }
            Event::Unpushed { repo } => self.branch_mut(repo).pushing = None,
            Event::Proposed { repo, pull_request } => {
                self.branch_mut(repo).pull_request = Some(pull_request.clone());
                self.branch_mut(repo).is_proposed = true;
            }
            Event::Undelivered { repo, failure } => {
                self.branch_mut(repo).refusal = Some(failure.clone());
                self.branch_mut(repo).is_proposed = false;
            }

            Event::Suspended => self.is_suspended = true,
            Event::Continued => self.is_suspended = false,
            Event::ClockJumped { .. } => {}
            Event::Halted { reason } => {
                self.interrupts += u32::from(*reason == Halt::Interrupted);
                self.halt.get_or_insert_with(|| reason.clone());
            }
            Event::Closing { status } => self.close(*status)?,
            Event::Restoring { steps } => {
                let commands = self.taken_down();
                let ids = commands.iter().map(|&step| self[step].id());
                ensure!(ids.eq(steps), "those are not the commands to redo");
                self.restore(commands);
            }
            Event::Finished { status } => {
                self.finish(*status);
                self.is_finished = true;
            }
            Event::Abandoned => self.abandon(),
            Event::Undoing { deltas } => {
                self.undoing = (!deltas.is_empty()).then(|| deltas.clone());
            }
            Event::Undone => {
                self.undoing = None;
                self.undone = true;
            }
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

    fn finish(&mut self, status: RunStatus) {
        self.status = status;
        self.is_finished = false;
        self.is_suspended = false;
        self.crowded = None;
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
        self.end_closing();
    }

    fn about_to_start(&self, id: &str) -> Result<Step> {
        let step = self.step(id)?;
        let is_next = matches!(self[step].phase, Phase::Due | Phase::Queued);
        ensure!(is_next, "the step is not about to start");
        Ok(step)
    }

    fn open(&mut self, settings: &Settings) {
        self.finish(RunStatus::Running);
        self.heed_overrides(&settings.overrides);
        self.settings = settings.clone();
        self.halt = None;
        self.interrupts = 0;
        for branch in self.branches.values_mut() {
            branch.refusal = None;
        }
        // A person who resumes may have fixed what the sleeping steps were waiting for.
        for (_, step) in self.indexes.sleeping.clone() {
            self.set_phase(step, Phase::Queued);
        }
    }

    fn expand(&mut self, step: Step, specs: &[Spec], with: &Map<String, Value>) -> Result<()> {
        self.set_phase(step, Phase::Open);
        self.take_turn(step);
        self.note_start(step);
        let detail = self[step].detail_mut();
        detail.expanded = true;
        detail.with = with.clone();
        self.tasks += specs.iter().filter(|spec| spec.item.is_some()).count();
        self.adopt(Some(step), specs)?;
        if let Some(failure) = self.given_up(step).cloned() {
            self.skip_to_gates(step, &failure.reason);
        }
        self.close_if_complete(step);
        Ok(())
    }

    fn ask(&mut self, id: &str, question: &Question) -> Result<()> {
        let step = if id == MEMORY_GATE {
            self.memory_gate()?
        } else {
            self.step(id)?
        };
        let may_ask = matches!(
            self[step].phase,
            Phase::Due | Phase::Blocked | Phase::Accepted
        );
        ensure!(may_ask, "the step has nothing to ask");
        self[step].detail_mut().asked = self.records + 1;
        self.offer_for_editing(step, &question.editable);
        self.set_phase(step, Phase::Asking(Box::new(question.clone())));
        Ok(())
    }
}
