//! When the project's checks must run once more, on the tree that the work has landed in.
//!
//! A last check is a step of flow's own, one for each repo. It is unsettled while it is owed, so
//! the run cannot succeed without it, and a failure of it is put to a person as any other.

use super::{Phase, Place, State, Step};
use crate::model::{Access, Kind, MEMORY_GATE};

/// No step of a playbook can have this id.
pub const LAST_CHECK: &str = "last check";

impl State {
    pub fn is_last_check(&self, step: Step) -> bool {
        self.last_checks.contains(&step)
    }

    pub fn last_checks(&self) -> impl Iterator<Item = Step> {
        self.last_checks.iter().copied()
    }

    /// The step whose verdict on `checks` stands for the repo as it is.
    pub fn voucher(&self, repo: &Option<String>) -> Option<Step> {
        self.vouchers.get(repo).copied()
    }

    /// Work has reached the step's place, and nothing has checked it there yet.
    pub(super) fn note_delivery(&mut self, step: Step) {
        self.vouch(step, None, false);
    }

    /// The step's work is accepted and in its place.
    pub(super) fn note_success(&mut self, step: Step) {
        let node = &self[step];
        let own = node.terms().checks.then_some(step);
        if let Some(voucher) = own.or(node.detail().voucher) {
            // Work can land while a reader's checks run.
            let has_seen_all =
                own.is_some() && !node.terms().isolated && node.terms().access != Access::Read;
            if node.terms().isolated || has_seen_all || node.spec.kind == Kind::Playbook {
                self.vouch(step, Some(voucher), !has_seen_all);
            }
        }
    }

    /// A step of checks alone has run them in place. Its miss has the consequences that its
    /// playbook gives it.
    pub(super) fn note_miss(&mut self, step: Step) {
        if self[step].spec.kind == Kind::Check
            && self[step].terms().checks
            && !self.is_last_check(step)
        {
            self.vouch(step, None, false);
        }
    }

    /// Files have changed under a reader.
    pub(super) fn note_stray(&mut self, step: Step) {
        let repo = self[step].terms().repo.clone();
        if matches!(self.place(step), Place::Repo(_)) {
            self.note_unchecked(&repo);
        }
    }

    /// Files have changed by no step's hand, so a verdict on `checks` no longer stands for them.
    pub(super) fn note_unchecked(&mut self, repo: &Option<String>) {
        if self.vouchers.contains_key(repo) {
            self.owe(repo.clone(), true);
        }
    }

    fn vouch(&mut self, step: Step, voucher: Option<Step>, is_owed: bool) {
        if let Place::Inside(group) = self.place(step) {
            self[group].detail_mut().voucher = voucher;
            return;
        }
        let repo = self[step].terms().repo.clone();
        match voucher {
            Some(voucher) => self.vouchers.insert(repo.clone(), voucher),
            None => self.vouchers.remove(&repo),
        };
        self.owe(repo, is_owed);
    }

    fn owe(&mut self, repo: Option<String>, is_owed: bool) {
        let known = self
            .last_checks()
            .find(|&check| self[check].terms().repo == repo);
        match known {
            // One that has failed stays for a person to answer.
            Some(check) if !is_owed && self[check].phase == Phase::Queued => {
                self.set_phase(check, Phase::Retired)
            }
            _ if !is_owed => {}
            _ => {
                let check = known.unwrap_or_else(|| self.add_last_check(repo));
                self[check].failure = None;
                self[check].verdicts.clear();
                self.set_phase(check, Phase::Queued);
            }
        }
    }

    fn add_last_check(&mut self, repo: Option<String>) -> Step {
        let id = repo
            .as_ref()
            .map_or_else(|| LAST_CHECK.into(), |repo| format!("{LAST_CHECK}[{repo}]"));
        let check = self.push_node(&id, None);
        let spec = &mut self[check].spec;
        spec.kind = Kind::Check;
        spec.terms.access = Access::Command;
        spec.terms.repo = repo;
        self.last_checks.push(check);
        check
    }

    /// Whether the step would act on work that may be unsound: a command would use it, and a gate
    /// show it.
    pub(super) fn relies_on_checks(&self, step: Step) -> bool {
        let node = &self[step];
        let is_next = matches!(
            (node.spec.kind, &node.phase),
            (Kind::Gate, Phase::Due) | (Kind::Command, Phase::Queued)
        );
        is_next && node.id() != MEMORY_GATE && matches!(self.place(step), Place::Repo(_))
    }

    pub(super) fn awaits_last_check(&self, step: Step) -> bool {
        self.indexes.reliant.contains(&step) && self.owed_checks() > 0
    }

    /// A last check waits until something relies on it, so that it runs once for many landings.
    /// After a failure in one of several repos, the delivery of the others does.
    pub(super) fn is_last_check_premature(&self, step: Step) -> bool {
        let may_deliver_a_part = self.has_several_branches() && !self.indexes.blocked.is_empty();
        self.is_last_check(step)
            && !may_deliver_a_part
            && self.indexes.reliant.is_empty()
            && self.unsettled_roots > self.owed_checks() + self.unsettled_finally()
    }

    fn owed_checks(&self) -> usize {
        self.last_checks()
            .filter(|&check| !self[check].phase.is_settled())
            .count()
    }
}
