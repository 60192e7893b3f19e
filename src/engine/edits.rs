//! The answers that a person may edit at a gate.

use super::{Phase, State, Step};
use crate::model::{Answer, Editable, Kind, MAX_ANSWER};
use anyhow::{Result, ensure};

impl State {
    /// The steps whose answers a gate that shows `shown` offers for editing.
    ///
    /// A text that only lays out the answer of the step to revise stands for that answer, since
    /// later steps go by the answer and not by the text.
    pub fn editable_among(&self, gate: Step, shown: &[String]) -> Vec<Step> {
        let source = self
            .revise_target(gate)
            .filter(|&target| self[target].spec.kind == Kind::Agent);
        let layouts = source.map_or_else(Vec::new, |source| self.layouts(source, gate));
        let mut steps = Vec::new();
        for step in shown.iter().filter_map(|id| self.find(id)) {
            if layouts.contains(&step) {
                steps.extend(source);
            } else if self[step].spec.kind == Kind::FanOut {
                steps.extend(self.members(step));
            } else {
                steps.push(step);
            }
        }
        steps.retain(|&step| self.has_editable_answer(step));
        steps.sort();
        steps.dedup();
        steps
    }

    /// Those that the gate offered when it last asked.
    pub fn editable(&self, gate: Step) -> impl Iterator<Item = Step> {
        let offered = self[gate].detail().editable.iter().copied();
        offered.filter(|&step| self.has_editable_answer(step))
    }

    fn has_editable_answer(&self, step: Step) -> bool {
        let is_whole = |answer: &Answer| (1..=MAX_ANSWER as u64).contains(&answer.bytes);
        self[step].phase == Phase::Done && self[step].answer.as_ref().is_some_and(is_whole)
    }

    /// The steps between `source` and `gate`, if all of them are texts, which cost nothing to redo.
    pub fn layouts(&self, source: Step, gate: Step) -> Vec<Step> {
        let between = &self.downstream(vec![source]) & &self.upstream(vec![gate]);
        let between = between
            .into_iter()
            .filter(|step| ![source, gate].contains(step));
        let steps: Vec<Step> = between.collect();
        if steps.iter().all(|&step| self[step].spec.kind == Kind::Text) {
            steps
        } else {
            Vec::new()
        }
    }

    /// A gate that asks anew must still notice an edit from before, so the first digest stays.
    pub(super) fn offer_for_editing(&mut self, gate: Step, offered: &[Editable]) {
        let mut steps = Vec::new();
        for Editable { step, digest } in offered {
            if let Some(step) = self.find(step) {
                let known = &mut self[step].detail_mut().digest;
                known.get_or_insert_with(|| digest.clone());
                steps.push(step);
            }
        }
        self[gate].detail_mut().editable = steps;
    }

    pub(super) fn edit(
        &mut self,
        step: Step,
        answer: &Answer,
        digest: &str,
        redo: &[String],
    ) -> Result<()> {
        ensure!(
            self[step].phase == Phase::Done,
            "the step has no answer to edit"
        );
        self[step].answer = Some(answer.clone());
        let detail = self[step].detail_mut();
        detail.digest = Some(digest.into());
        detail.is_edited = true;
        self.resets += 1;
        let stale = redo.iter().filter_map(|id| self.find(id)).collect();
        self.reset(stale, false);
        Ok(())
    }
}
