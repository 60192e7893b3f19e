//! The part of the decision that is about an open pull request.

use super::conversation::{commands_in, is_bare_stop};
use super::decide::Decision;
use super::notes;
use super::sight::PullSight;
use super::ticket::{Cause, Job, Stage};
use crate::forge::{LabelEvent, Place};

impl Decision<'_> {
    /// Looks after an open pull request on which no run is at work.
    pub(super) fn tend(&mut self, label: &LabelEvent, number: u64, seen: &PullSight, last: &Job) {
        let (ticket, here) = (self.ticket, Place::Pull(number));
        let is_taken = |id: &String| {
            ticket.has_taken(id)
                || commands_in(&seen.pull.said).any(|it| it.id == *id && is_bare_stop(it))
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
}
