//! Takes in an answer that a person has edited at a gate, through `edit` or by hand.
//!
//! The step's file is replaced before the journal hears of it. After a crash between the two it
//! differs from its digest, and so is taken in as an edit by hand.

use crate::config::Project;
use crate::engine::{State, Step, editable};
use crate::folder::{RunFolder, digest};
use crate::model::{Answer, EDITED, Event, choice, log_name};
use crate::resolve::{self, Definition, Resolver};
use crate::run::stored_playbook::stored_definition;
use crate::store::control::{Edit, Instruction};
use crate::store::{Journal, Run};
use anyhow::{Context, Result, bail, ensure};

/// Saves edits made by hand in a run that no process owns. Call this before recording an answer.
pub fn save_edits_before(
    run: &Run,
    journal: &mut Journal,
    instruction: &Instruction,
) -> Result<()> {
    back_up_before_revision(run, &journal.state, instruction)?;
    let Some(gate) = gate_to_pass(&journal.state, instruction) else {
        return Ok(());
    };
    let edited = manual_edits(run, &journal.state, gate)?;
    if edited.is_empty() {
        return Ok(());
    }
    let definition = definition_of_idle_run(run, &journal.state)?;
    for (step, content) in edited {
        let resolver = Resolver::new(&definition, &journal.state);
        journal.record(save_manual_edit(resolver, gate, step, content)?)?;
    }
    ensure_still_open(&journal.state, gate)
}

/// Loads the definition of a run that no process owns, in whichever project it is.
pub fn definition_of_idle_run(run: &Run, state: &State) -> Result<Definition> {
    let project = Project::here()?.another(run.project());
    stored_definition(&project, run, &state.sources)
}

/// Saves an edit, unless it would overwrite another edit that the person has not seen.
pub fn save_edit(resolver: Resolver, edit: Edit) -> Result<Event> {
    let state = resolver.state;
    let is_open = |&gate: &Step| {
        state.question(gate).is_some() && state[gate].history.question.record == edit.asked
    };
    let gate = state.find(&edit.gate).filter(is_open);
    let gate = gate.with_context(|| format!("`{}` has been answered meanwhile", edit.gate))?;
    let step = offered(state, gate).find(|&step| state[step].id() == edit.step);
    let step = step
        .with_context(|| format!("`{}` does not offer `{}` for editing", edit.gate, edit.step))?;
    let folder = &resolver.definition.folder;
    ensure!(
        digest(&folder.read(&answer_of(state, step)?.file)?) == edit.digest,
        "the answer of `{}` has changed since you began; copy your text, and edit it again",
        edit.step
    );
    save_answer(resolver, gate, step, edit.text.into_bytes())
}

/// Keeps a copy of each edit by hand that a redo is about to write over. The agent is shown it.
pub fn back_up_manual_edits(folder: &RunFolder, state: &State) -> Result<()> {
    for step in pending_edit_gates(state)
        .into_iter()
        .flat_map(|gate| offered(state, gate))
    {
        // What cannot be read cannot be kept, and a redo is the way to get it back.
        if let Ok(content) = folder.read(&answer_of(state, step)?.file)
            && is_changed(state, step, &content)
        {
            folder.write(&edited_copy(state, step), &content)?;
        }
    }
    Ok(())
}

pub fn back_up_before_revision(
    folder: &RunFolder,
    state: &State,
    instruction: &Instruction,
) -> Result<()> {
    match instruction {
        Instruction::Answer { choice, .. } if choice == choice::REVISE => {
            back_up_manual_edits(folder, state)
        }
        _ => Ok(()),
    }
}

fn edited_copy(state: &State, step: Step) -> String {
    log_name(&state.file_stem(step), state[step].attempt_count(), EDITED)
}

/// Lists the gates that have offered an answer for editing, and have not been passed.
pub fn pending_edit_gates(state: &State) -> Vec<Step> {
    let is_pending =
        |gate: &Step| !state[*gate].phase.is_settled() && offered(state, *gate).next().is_some();
    state.all_steps().filter(is_pending).collect()
}

/// Lists the steps whose answers the gate has offered, except those redone since it asked.
fn offered(state: &State, gate: Step) -> impl Iterator<Item = Step> {
    editable::offered(state, gate).filter(|&step| state[step].round.person.answer_digest.is_some())
}

/// Gives the gate that the instruction would let the run past, if there is one.
pub fn gate_to_pass(state: &State, instruction: &Instruction) -> Option<Step> {
    let Instruction::Answer { step, choice, .. } = instruction else {
        return None;
    };
    let gate = state.find(step)?;
    let passes = state.question(gate)?.choices.contains(choice) && choice::passes_gate(choice);
    (passes && state[gate].round.failure.is_none()).then_some(gate)
}

pub fn ensure_still_open(state: &State, gate: Step) -> Result<()> {
    ensure!(
        state.question(gate).is_some(),
        "your edit is taken in, and changes what `{}` shows; \
         answer once it has asked again, which a paused run does on `flow resume`",
        state[gate].id()
    );
    Ok(())
}

pub fn answer_of(state: &State, step: Step) -> Result<&Answer> {
    let answer = state[step].round.answer.as_ref();
    answer.with_context(|| format!("`{}` has no answer to edit", state[step].id()))
}

pub fn is_changed(state: &State, step: Step, content: &[u8]) -> bool {
    state[step].round.person.answer_digest != Some(digest(content))
}

pub fn manual_edits(folder: &RunFolder, state: &State, gate: Step) -> Result<Vec<(Step, Vec<u8>)>> {
    let mut edited = Vec::new();
    for step in offered(state, gate) {
        let content = folder.read(&answer_of(state, step)?.file)?;
        if is_changed(state, step, &content) {
            edited.push((step, content));
        }
    }
    Ok(edited)
}

pub fn save_manual_edit(
    resolver: Resolver,
    gate: Step,
    step: Step,
    content: Vec<u8>,
) -> Result<Event> {
    let state = resolver.state;
    let path = resolver
        .definition
        .folder
        .path(&answer_of(state, step)?.file);
    save_answer(resolver, gate, step, content).with_context(|| {
        let gate = state[gate].id();
        format!(
            "`{gate}` cannot be passed until {} is mended",
            path.display()
        )
    })
}

/// Checks the text and saves it as the step's answer.
pub fn save_answer(resolver: Resolver, gate: Step, step: Step, content: Vec<u8>) -> Result<Event> {
    let state = resolver.state;
    let node = &state[step];
    let Ok(text) = String::from_utf8(content) else {
        bail!("the edited answer is not UTF-8");
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    ensure!(!text.trim().is_empty(), "the edited answer is empty");
    resolve::check_edited(resolver, step, &text)?;

    let folder = &resolver.definition.folder;
    let file = answer_of(state, step)?.file.clone();
    folder.write(&edited_copy(state, step), text.as_bytes())?;
    folder.write_synced(&file, text.as_bytes())?;
    let layouts = editable::texts_between(state, step, gate).into_iter();
    Ok(Event::Edited {
        step: node.id().into(),
        answer: Answer {
            file,
            bytes: text.len() as u64,
        },
        digest: digest(text.as_bytes()),
        redo: layouts.map(|layout| state[layout].id().into()).collect(),
    })
}
