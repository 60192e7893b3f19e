//! Applies one event to a run's state.

use super::rules::{answers, attempts, contests, delivery, lifecycle, plan, settle, work};
use super::{Phase, State, Step, USER};
use crate::model::{Event, Failure, Halt, MEMORY_GATE, Message, Placement, Record, RunStatus};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::time::Duration;

impl State {
    /// Folds a record into the state. It fails if the record cannot follow those before it.
    pub fn apply(&mut self, record: &Record) -> Result<()> {
        let Record { seq, at, event } = record;
        let expected = self.records + 1;
        ensure!(
            *seq == expected,
            "record {seq} stands where {expected} should"
        );
        ensure!(
            matches!(event, Event::Began(_)) == (*seq == 1),
            "a journal begins once, on its first line"
        );
        self.clock.count_until(&mut self.graph, event, *at);
        self.fold(event, *at)?;
        attempts::count_collected(self, event);
        self.records = *seq;
        self.clock.note_record(*at);
        Ok(())
    }

    /// Makes the state of a run read as interrupted, since its process has died so long after the
    /// last record.
    pub fn abandon(&mut self, after: Duration) {
        self.clock.count_unrecorded(&self.graph, after);
        lifecycle::end_process(self, RunStatus::Interrupted);
    }

    fn fold(&mut self, event: &Event, at: Timestamp) -> Result<()> {
        match event {
            Event::Began(header) => {
                self.header = (**header).clone();
                self.graph.numbers_twins = header.numbers_twins;
                self.clock.begin(at);
            }
            Event::Opened(settings) => lifecycle::begin_process(self, settings),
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
                if let Some(note) = note {
                    self.remarks.add_message(&redo.join(", "), note);
                }
                plan::load(self, steps, redo, note.as_ref())?;
            }
            Event::ModeChanged { mode } => self.settings.mode = *mode,
            Event::Warned { message } => self.warnings.push(message.clone()),

            Event::Prepared { step, terms } => {
                let step = self.in_phase(step, &[Phase::Due])?;
                self.graph[step].spec.terms = (**terms).clone();
                attempts::queue(self, step);
            }
            Event::Skipped { step, reason } => {
                let step = self.in_phase(step, &[Phase::Due])?;
                settle::settle(self, step, Phase::Skipped(reason.clone()));
            }
            Event::Refused { step, reason } => {
                let step = self.in_phase(step, &[Phase::Due, Phase::Queued])?;
                settle::fail(self, step, Failure::new(reason));
            }
            Event::Expanded { step, steps, with } => {
                let step = self.in_phase(step, &[Phase::Due, Phase::Queued])?;
                plan::expand(self, step, steps, with)?;
            }
            Event::Started { step, attempt } => {
                self.last_checks.admit_start(&mut self.graph, step);
                attempts::start(self, self.in_phase(step, &[Phase::Queued])?, *attempt, at)?;
            }
            Event::Placed { step, placement } => attempts::place(self, self.step(step)?, placement),
            Event::Dispatched {
                step,
                activity,
                branch,
            } => attempts::dispatch(self, self.step(step)?, activity, branch)?,
            Event::Taken { step, worker } => attempts::note_worker(self, self.step(step)?, worker)?,
            Event::Talking { step, session } => {
                attempts::note_session(self, self.step(step)?, session);
            }
            Event::Replied {
                step,
                usage,
                session,
                answer,
                judge,
            } => attempts::reply(self, self.step(step)?, usage, session, answer, *judge),
            Event::Measured { step, measure } => work::measure(self, self.step(step)?, measure),
            Event::Amended { step, changes } => work::amend(self, self.step(step)?, changes),
            Event::Ended {
                step,
                outcome,
                answer,
                verdicts,
            } => attempts::end(self, self.step(step)?, outcome, answer, verdicts, at)?,
            Event::Picked {
                step,
                winner,
                reason,
            } => contests::pick(self, self.step(step)?, winner, reason)?,
            Event::AgentLimitReached { max_agents, .. } => {
                self.process.reached_agent_limit = Some(*max_agents);
            }
            Event::AgentLimitLifted => self.process.reached_agent_limit = None,
            Event::Woke { step } => {
                let step = self.step(step)?;
                let is_sleeping = matches!(self[step].phase, Phase::Sleeping { .. });
                ensure!(is_sleeping, "the step is not waiting");
                self.graph.set_phase(step, Phase::Queued);
            }

            Event::Landing { step, changes } => {
                work::begin_landing(self, self.in_phase(step, &[Phase::Accepted])?, changes);
            }
            Event::Landed { step } => work::end_landing(self, self.step(step)?)?,
            Event::Unlanded { step } => _ = work::take_landing(self, self.step(step)?)?,
            Event::Collided {
                step,
                reason,
                hindered,
            } => {
                let step = self.in_phase(step, &[Phase::Accepted])?;
                work::fail_landing(self, step, reason, *hindered);
            }

            Event::Asked { step, question } if step == MEMORY_GATE => {
                answers::ask_about_memory(self, question)?;
            }
            Event::Asked { step, question } => answers::ask(self, self.step(step)?, question)?,
            Event::Answered { step, choice, note } => {
                answers::answer(self, self.step(step)?, choice, note.clone())?;
            }
            Event::Unanswered { step } => {
                let step = self.step(step)?;
                let is_open = self[step].round.agent.may_go_unanswered;
                ensure!(is_open, "the step has no such question");
                settle::follow_on_failure(self, step);
            }
            Event::Edited {
                step,
                answer,
                digest,
                redo,
            } => answers::edit(self, self.step(step)?, answer, digest, redo)?,

            Event::Messaged { from, to, text } => {
                let step = self.step(to)?;
                if from == USER {
                    self.remarks.add_message(to, text);
                }
                self.graph[step].history.mailbox.deliver(Message {
                    seq: self.records + 1,
                    from: from.clone(),
                    text: text.clone(),
                });
            }
            Event::Heard { step, until } => {
                let step = self.step(step)?;
                self.graph[step].history.mailbox.mark_read(*until);
            }
            Event::Added { step, task } => plan::add_task(self, self.step(step)?, task)?,

            Event::Reserved { repo, tree, commit } => {
                let tree = Placement {
                    worktree: Some(tree.clone()),
                    notes: format!("tree-{}.base", self.records),
                    ..Placement::default()
                };
                self.branches.reserve_tree(repo, tree, commit);
            }
            Event::Released { repo } => work::release_tree(self, repo),
            Event::Unchecked { repo } => {
                if self.last_checks.checked_repos().any(|it| it == repo) {
                    self.last_checks.make_due(&mut self.graph, repo);
                }
                // The checks may need something that a `finally` step has cleaned up.
                self.finally.end_closing(&mut self.graph);
            }
            Event::Merging {
                repo,
                merge,
                changes,
            } => delivery::begin_merge(self, repo, merge, changes),
            Event::MergeChecked { repo, check } => {
                self.branches.note_merge_check(repo, check.clone());
            }
            Event::Returned {
                repo,
                step,
                failure,
            } => match step {
                Some(step) => delivery::return_work(self, self.step(step)?, failure)?,
                None => self.branches.note_merge_seen(repo, |_| true),
            },
            Event::Dismissed { reason } => delivery::dismiss(self, reason),
            Event::Committed {
                repo,
                commit,
                fingerprint,
                changes,
            } => {
                let (ledger, at) = (self.changes.ledger(), self.clock.updated());
                self.branches.add_commit(
                    repo,
                    commit,
                    fingerprint.clone(),
                    changes.clone(),
                    ledger,
                    at,
                );
            }
            Event::Pushing { repo, commit } => self.branches.begin_push(repo, commit),
            Event::Pushed { repo, commit, .. } => {
                self.branches.end_push(repo, Some(commit.clone()))
            }
            Event::Unpushed { repo } => self.branches.end_push(repo, None),
            Event::Proposed { repo, pull_request } => {
                self.branches.propose(repo, pull_request.clone());
            }
            Event::Undelivered { repo, failure } => self.branches.refuse(repo, failure.clone()),

            Event::Suspended => self.clock.set_suspended(true),
            Event::Continued => self.clock.set_suspended(false),
            Event::ClockJumped { .. } => {}
            Event::Halted { reason } => {
                self.process.interrupts += u32::from(*reason == Halt::Interrupted);
                self.halt(reason.clone());
            }
            Event::Closing { status } => self.finally.begin_closing(&mut self.graph, *status)?,
            Event::Restoring { steps } => lifecycle::restore(self, steps)?,
            Event::Finished { status } => {
                lifecycle::end_process(self, *status);
                self.is_finished = true;
            }
            Event::Abandoned { milliseconds } => self.abandon(Duration::from_millis(*milliseconds)),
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
        self.find_including_retired(id)
            .with_context(|| format!("there is no step `{id}`"))
    }

    fn in_phase(&self, id: &str, allowed: &[Phase]) -> Result<Step> {
        let step = self.step(id)?;
        let is_allowed = allowed.contains(&self[step].phase);
        ensure!(is_allowed, "`{id}` is not ready for that");
        Ok(step)
    }
}
