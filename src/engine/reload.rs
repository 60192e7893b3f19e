//! A reload, and the note with which a person has steps redone.

use super::follow_up::FollowUp;
use super::{Feedback, State, Step};
use crate::model::Spec;
use anyhow::Result;

impl State {
    pub(super) fn plan(
        &mut self,
        specs: &[Spec],
        redo: &[String],
        note: Option<&String>,
    ) -> Result<()> {
        let mut redone: Vec<Step> = redo.iter().filter_map(|id| self.find(id)).collect();
        let mut conversations = Vec::new();
        if note.is_some() {
            // A note on a contest is about its winner's work.
            for contest in redone.clone() {
                if let Some(winner) = self.winner(contest) {
                    self.redo_winner(contest, winner, Feedback::default(), true);
                    redone.retain(|&step| step != contest);
                }
            }
            for &step in &redone {
                let provider = self[step].provider().cloned();
                conversations.push((step, provider, self.take_conversation(step)));
            }
        }
        self.reset(redone, true);
        self.adopt(None, specs)?;
        self.forget_fallbacks();

        for (step, provider, session) in conversations {
            // One program cannot carry on another's conversation.
            let now = self[step].provider();
            if now.is_none() || now == provider.as_ref() {
                self[step].detail_mut().session = session;
            }
        }
        // The reload may have brought the step in.
        let steps: Vec<Step> = redo.iter().filter_map(|id| self.find(id)).collect();
        if let Some(note) = note {
            for &step in &steps {
                self[step].detail_mut().feedback = Some(Feedback::default());
            }
            let note = note.clone();
            self.follow_up = Some(FollowUp { note, steps });
        } else if let Some(follow_up) = &mut self.follow_up {
            follow_up.steps.retain(|step| !steps.contains(step));
        }
        self.follow_up
            .take_if(|follow_up| follow_up.steps.is_empty());
        Ok(())
    }

    /// The note of the latest follow-up, if that was for this step.
    pub fn follow_up_note(&self, step: Step) -> Option<&String> {
        let follow_up = self.follow_up.as_ref()?;
        follow_up.steps.contains(&step).then_some(&follow_up.note)
    }
}
