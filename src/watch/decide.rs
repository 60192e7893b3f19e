//! Says what is due. It has no clock, file or process.

use super::action::Action;
use super::allowance::Allowance;
use super::notes;
use super::settings::WatchSettings;
use super::sight::{IssueSight, PullSight, Sight};
use super::ticket::{Cause, Claim, Job, Stage, Ticket};
use crate::forge::{LabelEvent, Note, Place, Said, SlashCommand};
use crate::model::{Assignment, PullRequestState, choice};
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeMap;

/// The time before a job is tried again, unless its run has been cut short for the first time.
const PAUSE: SignedDuration = SignedDuration::from_mins(10);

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
struct Decision<'a> {
    number: u64,
    ticket: &'a Ticket,
    seen: &'a IssueSight,
    pull: Option<&'a PullSight>,
    settings: &'a WatchSettings,
    now: Timestamp,
    allowance: &'a mut Allowance,
    actions: &'a mut Vec<(u64, Action)>,
}

impl<'a> Decision<'a> {
    fn make(&mut self) {
        let (ticket, issue) = (self.ticket, &self.seen.issue);
        self.update_status();
        let finished = self
            .pull
            .map(|it| it.pull.state)
            .filter(|&it| it != PullRequestState::Open);
        let Some(label) = issue.label.as_ref().filter(|_| finished.is_none()) else {
            self.stop_if_under_way();
            if let Some(state) = finished {
                self.act(Action::Finish(state));
            } else if issue.has_foreign_label {
                self.mention("whoever set its label has no write access that the forge confirms");
            }
            return;
        };
        let said = issue
            .said
            .iter()
            .chain(self.pull.iter().flat_map(|it| &it.pull.said));
        let is_stop = |it: &&SlashCommand| it.created >= label.at && self.is_new(it, choice::STOP);
        let commands = Vec::from_iter(commands_in(said).filter(is_stop).map(|it| it.id.clone()));
        if !commands.is_empty() {
            return self.act(Action::Stop {
                commands,
                event: Some(label.id.clone()),
            });
        }
        let last = ticket.jobs.last();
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

    /// Looks after an open pull request on which no run is at work.
    fn tend(&mut self, label: &LabelEvent, number: u64, seen: &PullSight, last: &Job) {
        let (ticket, here) = (self.ticket, Place::Pull(number));
        let causes = || ticket.jobs.iter().flat_map(|job| &job.follow_up);
        let is_taken = |id: &String| {
            ticket.heeded.contains(id)
                || causes().any(|it| it.requests.contains(id))
                || ticket.runs().any(|run| run.comments.contains(id))
        };
        let branch = &seen.branch;
        let cause = Cause {
            pull: number,
            requests: seen
                .pull
                .requests
                .iter()
                .filter(|id| !is_taken(id))
                .cloned()
                .collect(),
            failures: seen.pull.failures.clone(),
            conflict: branch
                .has_conflict
                .then(|| format!("{} {}", branch.head, branch.base)),
        };
        if cause.requests.is_empty() {
            let is_own = |commit: &String| ticket.runs().any(|run| run.commits.contains(commit));
            let is_shared = !branch.commits.iter().all(is_own);
            if is_shared && last.follow_up.is_some() && !last.is_asked_for() {
                return;
            }
            if last.refusal.is_some() {
                self.post(here, notes::failure(last));
            }
            if self.try_again(last) {
                return;
            }
            if let Some(run) = last
                .run
                .as_ref()
                .filter(|it| matches!(it.stage, Stage::Failed | Stage::CutShort))
            {
                self.post(
                    here,
                    notes::needs_person(ticket, "its run has failed", run.ending.clone()),
                );
            }
            if is_shared
                || !seen.is_quiet()
                || (cause.failures.is_empty() && cause.conflict.is_none())
            {
                return;
            }
            if let Some(reason) = self.reason_to_give_up(&cause, last) {
                return self.post(here, notes::needs_person(ticket, reason, String::new()));
            }
        }
        if seen.is_quiet() {
            let playbook = self.settings.follow_up.clone();
            self.start(
                Job {
                    playbook,
                    follow_up: Some(cause),
                    ..self.new_job(label)
                },
                None,
            );
        }
    }

    /// Says why a follow-up that nobody has asked for would be in vain. One new fault is enough
    /// for another, so that a check which stays red holds up no conflict.
    fn reason_to_give_up(&self, cause: &Cause, last: &Job) -> Option<&'static str> {
        let tried = last.follow_up.clone().unwrap_or_default();
        let has_new_failure = cause.failures.iter().any(|it| !tried.failures.contains(it));
        let has_new_conflict = cause.conflict.is_some() && cause.conflict != tried.conflict;
        let jobs = self.ticket.jobs.iter().rev();
        let rounds = jobs.take_while(|job| job.follow_up.is_some() && !job.is_asked_for());
        if !has_new_failure && !has_new_conflict {
            Some("a follow-up has not mended what fails")
        } else if rounds.count() >= self.settings.rounds {
            Some("flow has used up its follow-ups in a row")
        } else {
            None
        }
    }

    /// Tries a job that has broken off again, once that is due. Gives false if it never will be.
    fn try_again(&mut self, job: &Job) -> bool {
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

    /// Posts one of the run's questions at a time, so that an answer can only mean that one.
    fn ask(&mut self, job: &Job) {
        let Some(run) = &job.run else { return };
        let place = job
            .follow_up
            .as_ref()
            .map_or(Place::Issue(self.number), |it| Place::Pull(it.pull));
        let mut questions = run.questions.iter();
        let posted = questions.find(|it| self.find(place, &notes::question(job, it).key).is_some());
        let Some(question) = posted.or(run.questions.first()) else {
            return;
        };
        if let Some((command, choice, note)) =
            self.answer_to(place, notes::question(job, question), &question.choices)
        {
            let (run, step, asked) = (run.id.clone(), question.step.clone(), question.asked);
            self.act(Action::Answer {
                run,
                step,
                asked,
                choice,
                note,
                command,
            });
        }
    }

    /// Posts a question once. Gives the id, the choice and the note of the first answer after it.
    fn answer_to(
        &mut self,
        place: Place,
        question: Note,
        choices: &[String],
    ) -> Option<(String, String, Option<String>)> {
        let commands = self.commands_after(place, &question.key);
        for command in &commands {
            let made = choices
                .iter()
                .filter_map(|it| Some((it, command.note_after(it)?)));
            let made = made.filter(|(it, note)| *it != choice::ANSWER || !note.is_empty());
            if let Some((choice, note)) = made.max_by_key(|(it, _)| it.len()) {
                return Some((
                    command.id.clone(),
                    choice.clone(),
                    (!note.is_empty()).then(|| note.into()),
                ));
            }
        }
        let note = match commands.last() {
            Some(command) => notes::correction(&question, &command.id),
            None => question,
        };
        self.post(place, note);
        None
    }

    fn new_job(&self, label: &LabelEvent) -> Job {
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

    fn start(&mut self, mut job: Job, command: Option<String>) {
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

    fn update_status(&mut self) {
        let Some(note) = notes::status(self.ticket) else {
            return;
        };
        let place = Place::Issue(self.number);
        match self.find(place, &note.key) {
            Some(Said::Note { id, version, .. }) if *version != note.version() => {
                self.act(Action::Post {
                    place,
                    note,
                    former: Some(id.clone()),
                });
            }
            None if self.seen.issue.label.is_some() => self.post(place, note),
            _ => {}
        }
    }

    /// Posts a note, unless the forge has it or it is about to be posted.
    fn post(&mut self, place: Place, note: Note) {
        let is_same = |(_, action): &(u64, Action)| matches!(action, Action::Post { place: at, note: it, .. } if *at == place && it.key == note.key);
        let is_seen = matches!(place, Place::Issue(_)) || self.pull.is_some();
        if is_seen && self.find(place, &note.key).is_none() && !self.actions.iter().any(is_same) {
            self.act(Action::Post {
                place,
                note,
                former: None,
            });
        }
    }

    fn mention(&mut self, obstacle: &str) {
        self.act(Action::Mention(format!("wait, since {obstacle}")));
    }

    fn act(&mut self, action: Action) {
        self.actions.push((self.number, action));
    }

    fn claim_of(&self, label: &LabelEvent) -> Option<&'a Claim> {
        self.ticket
            .claim
            .as_ref()
            .filter(|claim| claim.event == label.id)
    }

    fn is_new(&self, command: &SlashCommand, choice: &str) -> bool {
        command.note_after(choice).is_some() && !self.ticket.heeded.contains(&command.id)
    }

    /// Gives all that has been said from the note with this key on.
    fn said_from(&self, place: Place, key: &str) -> &'a [Said] {
        let said: &[Said] = match place {
            Place::Issue(_) => &self.seen.issue.said,
            Place::Pull(_) => self.pull.map_or(&[], |it| &it.pull.said),
        };
        let is_it = |it: &Said| matches!(it, Said::Note { key: other, .. } if other == key);
        &said[said.iter().position(is_it).unwrap_or(said.len())..]
    }

    fn find(&self, place: Place, key: &str) -> Option<&'a Said> {
        self.said_from(place, key).first()
    }

    fn commands_after(&self, place: Place, key: &str) -> Vec<&'a SlashCommand> {
        commands_in(self.said_from(place, key).iter()).collect()
    }
}

fn commands_in<'a>(said: impl Iterator<Item = &'a Said>) -> impl Iterator<Item = &'a SlashCommand> {
    said.filter_map(|it| match it {
        Said::Command(command) => Some(command),
        Said::Note { .. } => None,
    })
}
