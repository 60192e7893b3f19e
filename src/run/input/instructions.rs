//! Turns what people ask of a run into events: an answer, a message or a stop.

use super::edits::{definition_of_idle_run, save_edit, save_edits_before};
use crate::engine::{State, Step, USER};
use crate::model::{Event, Halt, Kind, Problem, RunStatus};
use crate::resolve::Resolver;
use crate::run::recover::{end_crashed_process, end_leftover_processes};
use crate::run::workers::cancel_on_workers;
use crate::run::{EarlyAnswer, block_on};
use crate::store::control::{self, Instruction};
use crate::store::{Journal, Run};
use crate::text::some_of;
use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;

pub const MAX_MESSAGE: usize = 64 * 1024;

/// Sends an instruction to the run's owner, or else journals it. Gives whether there was an owner.
pub fn send_instruction(run: &Run, instruction: Instruction) -> Result<bool> {
    if control::send(run, &instruction)?.is_some() {
        return Ok(true);
    }
    let _lock = run.lock()?;
    let mut journal = Journal::open(run)?;
    let status = journal.state.status;
    let is_stop = matches!(instruction, Instruction::Stop);
    ensure!(
        status != RunStatus::Succeeded && !journal.state.undone,
        "run {} has ended",
        run.id
    );
    ensure!(
        !is_stop || matches!(status, RunStatus::Paused | RunStatus::Running),
        "run {} is not running: its status is {}",
        run.id,
        status.name()
    );
    // Otherwise the next record would count the time since the crash as work.
    if status == RunStatus::Running {
        journal.record(end_crashed_process(run)?)?;
    }
    if let Instruction::Edit(edit) = instruction {
        let definition = definition_of_idle_run(run, &journal.state)?;
        journal.record(save_edit(Resolver::new(&definition, &journal.state), edit)?)?;
        return Ok(false);
    }
    let event = event_for(&journal.state, instruction.clone())?;
    save_edits_before(run, &mut journal, &instruction)?;
    journal.record(event)?;
    if is_stop {
        end_leftover_processes(run)?;
        let activities = journal.state.open_activities();
        if let Some(message) = block_on(async { Ok(cancel_on_workers(&activities).await) })? {
            journal.record(Event::Warned { message })?;
        }
        journal.record(Event::Finished {
            status: RunStatus::Stopped,
        })?;
        run.end_git_clean_protection(RunStatus::Stopped)?;
    }
    Ok(false)
}

pub fn find_step(state: &State, id: &str) -> Result<Step, Problem> {
    let known = || state.steps().into_iter().map(|step| state[step].id());
    state
        .find(id)
        .ok_or_else(|| Problem::unknown("step", id, known()))
}

pub fn event_for(state: &State, instruction: Instruction) -> Result<Event> {
    match instruction {
        Instruction::Answer {
            step,
            choice,
            note,
            asked,
        } => answer_event(state, &EarlyAnswer { step, choice, note }, asked),
        Instruction::Stop => Ok(Event::Halted {
            reason: Halt::Stopped,
        }),
        Instruction::Tell { step, text } => message_event(state, USER, &step, &text),
        Instruction::Team { .. } | Instruction::Edit(_) | Instruction::Ping => {
            bail!("the run has ended")
        }
    }
}

pub fn message_event(state: &State, from: &str, to: &str, text: &str) -> Result<Event> {
    let node = &state[find_step(state, to)?];
    ensure!(
        node.spec.kind == Kind::Agent,
        "`{to}` is no single agent, so nobody would read it"
    );
    ensure!(
        !node.phase.is_settled(),
        "`{to}` has ended, so nobody would read it"
    );
    ensure!(!text.trim().is_empty(), "the message is empty");
    ensure!(
        text.len() <= MAX_MESSAGE,
        "the message is over the limit of {}; name a file instead",
        ByteSize(MAX_MESSAGE as u64)
    );
    Ok(Event::Messaged {
        from: from.into(),
        to: to.into(),
        text: text.into(),
    })
}

/// Makes the answer's event. With `asked`, it only answers the question that this record put.
fn answer_event(state: &State, answer: &EarlyAnswer, asked: Option<u64>) -> Result<Event> {
    let step = find_step(state, &answer.step)?;
    ensure!(
        !state.finally.is_closing(),
        "the run is ending; answer once its `finally` steps have run"
    );
    let question = state
        .question(step)
        .ok_or_else(|| no_open_question(state, step))?;
    ensure!(
        asked.is_none_or(|asked| asked == state[step].history.question.record),
        "`{}` has asked again since; read the new question first",
        answer.step
    );
    Ok(answer.event_for(state, step, &question)?)
}

fn no_open_question(state: &State, step: Step) -> anyhow::Error {
    let id = state[step].id();
    let open = some_of(
        state
            .asking()
            .chain(state.blocked())
            .map(|step| state[step].id()),
    );
    match &state[step].round.person.choice {
        Some(choice) => {
            anyhow!("`{id}` has no open question, since it has been answered with `{choice}`")
        }
        None if open.is_empty() => {
            anyhow!("`{id}` has no open question, and nor has any other step")
        }
        None => anyhow!("`{id}` has no open question; open now: {open}"),
    }
}
