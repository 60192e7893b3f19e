//! Says what is due. It has no clock, file or process.

use super::action::Action;
use super::allowance::Allowance;
use super::notes;
use super::settings::WatchSettings;
use super::sight::{IssueSight, PullSight, Sight};
use super::ticket::{Claim, Job, Stage, Ticket};
use crate::forge::{LabelEvent, Place};
use crate::model::{Assignment, PullRequestState, choice};
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeMap;

/// The time before a job is tried again, unless its run has been cut short for the first time.
const PAUSE: SignedDuration = SignedDuration::from_mins(10);
/// An issue's earlier watcher has so many looks in which to claim a new label.
const OWNERS_LOOKS: u32 = 3;

/// Gives each action with its issue's number. Carry out a ticket's actions in their order.
pub fn decide(
    tickets: &BTreeMap<u64, Ticket>,
    sight: &Sight,
    settings: &WatchSettings,
    is_spending_known: bool,
    now: Timestamp,
) -> Vec<(u64, Action)> {
    let mut allowance = Allowance::new(tickets, settings, is_spending_known, now);
    let (unknown, mut actions) = (Ticket::default(), Vec::new());
    let ticket = |number: &u64| tickets.get(number).unwrap_or(&unknown);
    let mut issues = Vec::from_iter(&sight.issues);
    // Work that has begun comes before new work.
    issues.sort_by_key(|(number, _)| ticket(number).jobs.is_empty());
    for (&number, seen) in issues {
        let ticket = ticket(&number);
        let pull = ticket.open_pull().and_then(|it| sight.pulls.get(&it));
        let (allowance, actions) = (&mut allowance, &mut actions);
        Decision {
            number,
            ticket,
            seen,
            pull,
            settings,
            now,
            allowance,
            actions,
        }
        .make();
    }
    actions
}

/// The decision on one ticket.
pub struct Decision<'a> {
    pub number: u64,
    pub ticket: &'a Ticket,
    pub seen: &'a IssueSight,
    pub pull: Option<&'a PullSight>,
    pub settings: &'a WatchSettings,
    now: Timestamp,
    allowance: &'a mut Allowance,
    pub actions: &'a mut Vec<(u64, Action)>,
}

impl<'a> Decision<'a> {
    fn make(&mut self) {
        let (ticket, issue) = (self.ticket, &self.seen.issue);
        self.update_status();
        let finished = self
            .pull
            .map(|it| it.pull.state)
            .filter(|&it| it != PullRequestState::Open);
        if let Some(state) = finished {
            self.stop_if_under_way();
            return self.act(Action::Finish(state));
        }
        let last = ticket.jobs.last();
        let taken = last.map(|job| (&job.event, job.assignment.labelled));
        // An older label does not replace the job's own while that is merely unconfirmed.
        let label = issue
            .label
            .as_ref()
            .filter(|it| !issue.has_unconfirmed_label || taken.is_none_or(|(_, at)| it.at >= at));
        if label.is_none() && !issue.has_unconfirmed_label {
            self.stop_if_under_way();
            return;
        }
        if let Some((event, since)) = label.map(|it| (&it.id, it.at)).or(taken) {
            let commands = self.stops_since(since);
            if !commands.is_empty() {
                return self.act(Action::Stop {
                    commands,
                    event: Some(event.clone()),
                });
            }
        }
        let Some(label) = label else {
            return self
                .mention("whoever set its label has no write access that the forge confirms");
        };
        if ticket.open_pull().is_none() && last.is_none_or(|job| job.event != label.id) {
            if !self.stop_if_under_way() {
                self.take(label);
            }
            return;
        }
        if ticket.open_pull().is_some() && self.claim_of(label).is_none() {
            // The label is back, and no watcher must open a second pull request for it.
            self.act(Action::Claim(Claim {
                event: label.id.clone(),
                may_start: false,
            }));
        }
        match (
            ticket.jobs.iter().rfind(|job| job.is_working()),
            ticket.open_pull().zip(self.pull),
            last,
        ) {
            (Some(job), ..) => self.ask(job),
            (None, Some((number, pull)), Some(last)) => self.tend(label, number, pull, last),
            (None, None, Some(job))
                if job.run.as_ref().is_none_or(|it| it.pull.is_none())
                    && job.follow_up.is_none() =>
            {
                self.revive(label, job);
            }
            _ => {}
        }
    }

    /// Starts the first run for a label.
    fn take(&mut self, label: &LabelEvent) {
        let here = Place::Issue(self.number);
        let claim = self.claim_of(label);
        // The status outlasts the watcher's own memory of a ticket.
        let is_done = self.find(here, &notes::status_key(&label.id)).is_some()
            || self.ticket.jobs.iter().any(|job| job.event == label.id);
        if is_done || claim.is_some_and(|it| !it.may_start) {
            return;
        }
        if claim.is_none() {
            let waited = self.now.duration_since(label.at);
            let head_start = self.settings.every.saturating_mul(OWNERS_LOOKS);
            if self.ticket.jobs.is_empty()
                && self.has_status()
                && waited.as_secs_f64() < head_start.as_secs_f64()
            {
                return self.mention("another watcher may still have a pull request open for it");
            }
            // A watcher with no room leaves the issue to others.
            if self.reserve().is_some() {
                self.act(Action::Claim(Claim {
                    event: label.id.clone(),
                    may_start: true,
                }));
            }
            return;
        }
        if self.seen.issue.is_edited {
            return self.post(here, notes::edited(&label.id));
        }
        let (playbook, command) = match self.seen.playbook.clone() {
            Some(playbook) => (playbook, None),
            None => {
                let names = &self.settings.playbooks;
                let Some((command, name, _)) =
                    self.answer_to(here, notes::playbooks(&label.id, names), names)
                else {
                    return;
                };
                (name, Some(command))
            }
        };
        self.start(
            Job {
                playbook,
                ..self.new_job(label)
            },
            command,
        );
    }

    /// Has the run on the issue go on, if it has ended before its work was done.
    fn revive(&mut self, label: &LabelEvent, job: &Job) {
        let here = Place::Issue(self.number);
        if job.stage() == Some(Stage::Succeeded) {
            return;
        }
        let mut job = job.clone();
        if job.run.is_none() {
            if self.seen.issue.is_edited {
                return self.post(here, notes::edited(&label.id));
            }
            job.assignment.text.clone_from(&self.seen.issue.text);
        }
        let note = notes::failure(&job);
        let retry = self
            .commands_after(here, &note.key)
            .into_iter()
            .find(|it| self.is_new(it, choice::RETRY));
        if let Some(command) = retry {
            job.tries = 0;
            return self.start(job, Some(command.id.clone()));
        }
        if !self.try_again(&job) || job.refusal.is_some() {
            self.post(here, note);
        }
    }

    /// Tries a job that has broken off again, once that is due. Gives false if it never will be.
    pub(super) fn try_again(&mut self, job: &Job) -> bool {
        if !job.is_broken_off() || (!job.is_pending && job.tries > self.settings.rounds) {
            return false;
        }
        let is_first_crash = job.refusal.is_none() && job.tries <= 1;
        let has_paused = job
            .starts
            .last()
            .is_none_or(|&it| self.now.duration_since(it) >= PAUSE);
        if job.is_pending || is_first_crash || has_paused {
            self.start(job.clone(), None);
        }
        true
    }

    pub(super) fn new_job(&self, label: &LabelEvent) -> Job {
        let issue = &self.seen.issue;
        Job {
            assignment: Assignment {
                job: format!("{}-{}-{}", self.number, label.id, self.ticket.jobs.len()),
                labelled: label.at,
                // No text fits an empty digest, so a follow-up goes without an edited issue.
                text: if issue.is_edited {
                    String::new()
                } else {
                    issue.text.clone()
                },
                heeded: self.ticket.heeded.clone(),
            },
            event: label.id.clone(),
            ..Job::default()
        }
    }

    pub(super) fn start(&mut self, mut job: Job, command: Option<String>) {
        let Some(share) = self.reserve() else { return };
        if let Some(run) = job.run.as_mut().filter(|run| run.is_cost_lost) {
            job.lost += (run.budget - run.cost).max(0.0);
            run.is_cost_lost = false;
        }
        job.starts.push(self.now);
        job.tries += usize::from(!job.is_pending);
        (job.is_pending, job.is_stopped, job.refusal) = (true, false, None);
        self.act(Action::Start {
            job: Box::new(job),
            share,
            command,
        });
    }

    fn reserve(&mut self) -> Option<f64> {
        let taken = self.allowance.take(self.ticket);
        taken.inspect_err(|obstacle| self.mention(obstacle)).ok()
    }

    fn stop_if_under_way(&mut self) -> bool {
        let is_under_way = self.ticket.is_under_way();
        if is_under_way {
            self.act(Action::Stop {
                commands: Vec::new(),
                event: None,
            });
        }
        is_under_way
    }

    fn mention(&mut self, obstacle: &str) {
        self.act(Action::Mention(format!("wait, since {obstacle}")));
    }

    pub(super) fn act(&mut self, action: Action) {
        self.actions.push((self.number, action));
    }

    fn claim_of(&self, label: &LabelEvent) -> Option<&'a Claim> {
        self.ticket
            .claim
            .as_ref()
            .filter(|claim| claim.event == label.id)
    }
}
