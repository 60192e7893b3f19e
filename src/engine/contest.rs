//! A fan-out with `pick`: its entrants wait as finalists until one is picked, and only that one
//! goes on.

use super::{Feedback, Phase, State, Step};
use crate::model::{Failure, Halt, Pick, choice};
use anyhow::{Context, Result};

impl State {
    /// The contest that a step is an entrant of.
    pub fn contest_of(&self, step: Step) -> Option<Step> {
        let parent = self[step].parent;
        parent.filter(|&parent| self[parent].spec.pick.is_some())
    }

    pub fn winner(&self, contest: Step) -> Option<Step> {
        self[contest].detail().winner
    }

    /// The step whose answer and changes count as this one's: a contest's winner, or itself.
    pub fn standing_for(&self, step: Step) -> Step {
        self.winner(step).unwrap_or(step)
    }

    /// The children whose work is the step's. Of a contest, that is the winner alone.
    pub fn members(&self, step: Step) -> Vec<Step> {
        match self[step].spec.pick {
            Some(_) => self.winner(step).into_iter().collect(),
            None => self[step].children.clone(),
        }
    }

    /// The entrants that have met their criteria, while none is picked.
    pub fn finalists(&self, contest: Step) -> Vec<Step> {
        let entrants = self[contest].children.iter().copied();
        entrants
            .filter(|&entrant| self[entrant].phase == Phase::Finalist)
            .collect()
    }

    /// Whether it is, or is inside, an entrant that another has beaten.
    pub fn has_lost(&self, step: Step) -> bool {
        let mut around = std::iter::once(step).chain(self.ancestors(step));
        around.any(|entrant| {
            let winner = self
                .contest_of(entrant)
                .and_then(|contest| self.winner(contest));
            winner.is_some_and(|winner| winner != entrant)
        })
    }

    /// Whether it is an entrant of a contest that has no winner yet.
    pub(super) fn is_contending(&self, step: Step) -> bool {
        self.contest_of(step)
            .is_some_and(|contest| self.winner(contest).is_none())
    }

    /// Whether a writer must wait for one that has the turn. Entrants work side by side, and keep
    /// every other writer out, so that all of them start from the same tree.
    pub(super) fn must_take_turns(&self, step: Step, holder: Step) -> bool {
        let (ours, theirs) = (self[step].terms(), self[holder].terms());
        let are_writers = ours.scope().is_some() && theirs.scope().is_some();
        if are_writers && (self.is_contending(step) || self.is_contending(holder)) {
            return self[step].parent != self[holder].parent;
        }
        ours.conflict_with(theirs)
    }

    /// An entrant has met its criteria.
    pub(super) fn qualify(&mut self, entrant: Step, contest: Step) {
        let node = &self[entrant];
        if node.terms().scope().is_some() && node.detail().kept.is_empty() {
            return self.fail(
                entrant,
                Failure::new("it changed nothing, so it cannot win"),
            );
        }
        self.set_phase(entrant, Phase::Finalist);
        if self[contest].spec.pick == Some(Pick::First) {
            return self.crown(contest, entrant, "it was the first to meet the criteria");
        }
        self.close_if_complete(contest);
    }

    /// Moves a contest on to its pick, if every entrant has ended and some can win.
    pub(super) fn close_entries(&mut self, contest: Step) {
        match self.finalists(contest)[..] {
            ref all if all.is_empty() || all.len() < self[contest].unsettled_children => {}
            [only] if self[contest].spec.pick != Some(Pick::Ask) => {
                self.crown(contest, only, "no other met the criteria")
            }
            _ => self.set_phase(contest, Phase::Due),
        }
    }

    /// A judge's pick counts once its attempt has ended.
    pub(super) fn pick(&mut self, contest: Step, winner: &str, reason: &str) -> Result<()> {
        let is_judge = self.indexes.live.contains(&contest);
        // A redo may have made the judge's work pointless.
        if is_judge && self[contest].phase != Phase::Running {
            return Ok(());
        }
        let mut finalists = self.finalists(contest).into_iter();
        let winner = finalists.find(|&finalist| self[finalist].id() == winner);
        let winner = winner.context("that step cannot win")?;
        if is_judge {
            self[contest].detail_mut().judged = Some((winner, reason.into()));
        } else {
            self.crown(contest, winner, reason);
        }
        Ok(())
    }

    pub(super) fn end_judging(&mut self, contest: Step) {
        match self[contest].detail_mut().judged.take() {
            Some((winner, reason)) => self.crown(contest, winner, &reason),
            None => self.fail(contest, Failure::new("the judge gave no readable verdict")),
        }
    }

    /// A pick that could not be made is put to a person, once. Gives whether it will be.
    pub(super) fn ask_instead(&mut self, contest: Step, failure: &Failure) -> bool {
        let may_ask =
            self[contest].detail().unpicked.is_none() && !self.finalists(contest).is_empty();
        if may_ask {
            self[contest].detail_mut().unpicked = Some(failure.reason.clone());
            self.set_phase(contest, Phase::Due);
        }
        may_ask
    }

    pub(super) fn answer_pick(&mut self, contest: Step, picked: &str, note: Option<String>) {
        let is_picked = |&finalist: &Step| self[finalist].item_id() == picked;
        let winner = self.finalists(contest).into_iter().find(is_picked);
        match winner.filter(|_| picked != choice::STOP) {
            Some(winner) => {
                self[contest].detail_mut().note = note;
                self.crown(contest, winner, "a person picked it");
            }
            None => {
                self.halt.get_or_insert(Halt::Stopped);
                self.set_phase(contest, Phase::Due);
            }
        }
    }

    fn crown(&mut self, contest: Step, winner: Step, reason: &str) {
        let id = self[winner].item_id().to_owned();
        let lost = format!("{id} was picked");
        let detail = self[contest].detail_mut();
        detail.winner = Some(winner);
        detail.choice = Some(id);
        detail.reason_of_pick = reason.into();
        self.set_phase(contest, Phase::Open);

        let mut rivals = self[contest].children.clone();
        rivals.retain(|&rival| rival != winner);
        for step in self.with_descendants(rivals) {
            if !self[step].phase.is_settled() {
                self.set_phase(step, Phase::Skipped(lost.clone()));
            }
        }
        self.accept(winner);
    }

    /// The winner's work comes back to it, and the contest is not held again.
    pub(super) fn redo_winner(
        &mut self,
        contest: Step,
        winner: Step,
        feedback: Feedback,
        by_person: bool,
    ) {
        self[contest].failure = None;
        self.set_phase(contest, Phase::Open);
        self.reset(self[contest].dependents.clone(), by_person);
        self.redo(winner, feedback, by_person);
    }
}
