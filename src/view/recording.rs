//! A finished run as the keys of a rehearsal.

use crate::engine::{State, Step};
use crate::model::{
    Blob, Change, Event, FileMode, Kind, Measure, Outcome, Record, answer_beside, log_name,
};
use crate::store::{JournalReader, Run};
use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use std::collections::HashMap;

/// What each path becomes. `None` deletes it.
type Edits = IndexMap<String, Option<(String, FileMode)>>;

#[derive(Default)]
struct Recording {
    answers: Vec<String>,
    replies: IndexMap<String, Vec<Json>>,
    judges: IndexMap<String, Vec<Json>>,
    /// Each step's edits since its last reply. Those of an interrupted attempt go with the next.
    edits: HashMap<Step, Edits>,
    /// What each step's worktree held when it was last measured.
    unlanded: HashMap<Step, Vec<Change>>,
}

/// Returns all the keys of the rehearsal but its samples.
pub fn rehearsal(run: &Run) -> Result<Json> {
    let (mut recording, mut outcome, mut reader) =
        (Recording::default(), Ok(()), JournalReader::new(run));
    reader.advance(|state, record| {
        outcome = std::mem::replace(&mut outcome, Ok(()))
            .and_then(|()| recording.hear(run, state, record))
    })?;
    outcome?;
    let state = run.state_from(reader)?;
    let steps: Json = state
        .steps()
        .into_iter()
        .map(|step| (state[step].id(), state.step_status(step).name()))
        .collect();
    Ok(json!({
        "format": 1,
        "task": state.header.task,
        "agents": state.settings.team,
        "answers": recording.answers,
        "inputs": state.header.inputs,
        "replies": recording.replies,
        "judges": recording.judges,
        "expect": { "status": state.status, "changed": state.changes.paths(), "steps": steps },
    }))
}

impl Recording {
    fn hear(&mut self, run: &Run, state: &State, record: &Record) -> Result<()> {
        match &record.event {
            Event::Answered { step, choice, note } if step != crate::model::MEMORY_GATE => {
                self.answers.push(format!(
                    "{step}={choice}{}",
                    note.as_ref()
                        .map(|note| format!(":{note}"))
                        .unwrap_or_default()
                ));
            }
            Event::Measured { step, measure } => {
                if let Some(step) = state
                    .find(step)
                    .filter(|&step| state[step].terms().scope().is_some())
                {
                    self.measure(run, state, step, measure)?;
                }
            }
            Event::Ended {
                step,
                outcome: Outcome::Passed | Outcome::Missed { .. } | Outcome::Failed(_),
                verdicts,
                ..
            } => {
                if let Some(step) = state.find(step) {
                    self.end(run, state, step, verdicts.len())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn measure(&mut self, run: &Run, state: &State, step: Step, measure: &Measure) -> Result<()> {
        let earlier = self
            .unlanded
            .insert(step, state[step].round.work.unlanded.clone())
            .unwrap_or_default();
        let reverted = earlier
            .iter()
            .filter(|old| measure.changes.iter().all(|change| change.path != old.path));
        let edits = self.edits.entry(step).or_default();
        for change in reverted
            .map(Change::reversed)
            .chain(measure.changes.iter().cloned())
            .filter(|_| state[step].spec.kind == Kind::Agent)
        {
            let text = |blob: &Blob| {
                let bytes = std::fs::read(run.blobs().path(blob))
                    .with_context(|| format!("cannot read the run's copy of {}", change.path))?;
                let text = String::from_utf8(bytes)
                    .ok()
                    .filter(|_| blob.mode != FileMode::Link);
                text.map(|text| (text, blob.mode)).with_context(|| {
                    format!(
                        "{} is no text file, and a rehearsal can only write those",
                        change.path
                    )
                })
            };
            edits.insert(
                change.path.clone(),
                change.after.as_ref().map(text).transpose()?,
            );
        }
        for path in &measure.strayed {
            edits
                .entry(path.clone())
                .or_insert(Some(("out of scope\n".into(), FileMode::File)));
        }
        Ok(())
    }

    fn end(&mut self, run: &Run, state: &State, step: Step, verdicts: usize) -> Result<()> {
        let node = &state[step];
        let answer = |part: &str| {
            let path = run.path(&answer_beside(&log_name(
                &state.file_stem(step),
                node.attempt_count(),
                part,
            )));
            match std::fs::read_to_string(&path) {
                // The agent gave no answer, or the criterion has no judge.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
                read => read
                    .map(Some)
                    .with_context(|| format!("cannot read {}", path.display())),
            }
        };
        for number in 1..=verdicts {
            if let Some(verdict) = answer(&format!("judge-{number}.log"))? {
                self.judges
                    .entry(node.id().into())
                    .or_default()
                    .push(json!({ "answer": verdict }));
            }
        }
        if node.spec.kind != Kind::Agent {
            return Ok(());
        }
        if node.phase != crate::engine::Phase::Queued {
            self.unlanded.remove(&step);
        }
        let mut reply = json!({ "answer": answer("log")?.unwrap_or("STATUS: failed".into()) });
        let edits = self.edits.remove(&step).unwrap_or_default();
        for (key, mode) in [("delete", None), ("executable", Some(FileMode::Executable))] {
            let paths: Vec<&String> = edits
                .iter()
                .filter(|(_, edit)| edit.as_ref().map(|edit| edit.1) == mode)
                .map(|(path, _)| path)
                .collect();
            if !paths.is_empty() {
                reply[key] = json!(paths);
            }
        }
        for (path, (text, _)) in edits
            .into_iter()
            .filter_map(|(path, edit)| Some((path, edit?)))
        {
            reply["write"][path] = text.into();
        }
        self.replies
            .entry(node.id().into())
            .or_default()
            .push(reply);
        Ok(())
    }
}
