//! Edits at the gates of a run that this process drives.

use super::early_answer::EarlyAnswers;
use super::edits::{
    answer_of, back_up_before_revision, ensure_still_open, gate_to_pass, is_changed, manual_edits,
    pending_edit_gates, save_answer, save_manual_edit,
};
use crate::disk::remove_all;
use crate::engine::Step;
use crate::folder::digest;
use crate::model::log_name;
use crate::run::live_run::LiveRun;
use crate::store::control::Instruction;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

/// A copy of a step's answer for an editor, so that a bad edit leaves the answer as it is.
pub struct Draft {
    pub path: PathBuf,
    name: String,
    step: Step,
}

impl LiveRun {
    /// Makes a draft of the step's answer. A refused draft is reused until the answer changes.
    pub fn draft(&self, step: Step) -> Result<Draft> {
        let run = self.run();
        self.read(|state| {
            let node = &state[step];
            let file = &answer_of(state, step)?.file;
            let content = run.read(file)?;
            let extension = Path::new(file).extension().unwrap_or("md".as_ref());
            let part = format!("draft-{}.{}", &digest(&content)[..6], extension.display());
            let name = log_name(&state.file_stem(step), node.attempt_count(), &part);
            let path = run.path(&name);
            if !path.exists() {
                run.write(&name, &content)?;
            }
            Ok(Draft { path, name, step })
        })
    }

    /// Makes the draft the step's answer. `asked` is the record of the question that offered it.
    pub fn save_draft(&self, draft: &Draft, gate: Step, asked: u64) -> Result<()> {
        let content = self.run().read(&draft.name)?;
        let event = self.resolve(|resolver| {
            let state = resolver.state;
            ensure!(
                state.question(gate).is_some() && state[gate].history.question.record == asked,
                "`{}` has been answered meanwhile",
                state[gate].id()
            );
            is_changed(state, draft.step, &content)
                .then(|| save_answer(resolver, gate, draft.step, content))
                .transpose()
        })?;
        self.recorder.record_all(event.into_iter().collect())?;
        remove_all(&draft.path)
    }

    /// Saves the edits made by hand. Call this before a person's answer is recorded.
    pub(in crate::run) fn save_edits_before(&self, instruction: &Instruction) -> Result<()> {
        self.read(|state| back_up_before_revision(self.run(), state, instruction))?;
        let Some(gate) = self.read(|state| gate_to_pass(state, instruction)) else {
            return Ok(());
        };
        self.save_manual_edits(gate)?;
        self.read(|state| ensure_still_open(state, gate))
    }

    fn save_manual_edits(&self, gate: Step) -> Result<()> {
        for (step, content) in self.read(|state| manual_edits(self.run(), state, gate))? {
            let event = self.resolve(|resolver| save_manual_edit(resolver, gate, step, content))?;
            self.recorder.record(event)?;
        }
        Ok(())
    }

    /// Saves edits made during a pause. No early answer may pass a gate whose edit is invalid.
    pub(in crate::run) fn save_edits_since_pause(&self, answers: &mut EarlyAnswers) -> Result<()> {
        for gate in self.read(pending_edit_gates) {
            if let Err(error) = self.save_manual_edits(gate) {
                self.recorder.warn(format!("{error:#}"))?;
                answers.withheld.push(self.recorder.id(gate));
            }
        }
        Ok(())
    }
}
