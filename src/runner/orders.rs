//! What people and team members ask of a live run.

use super::{Ahead, Runner};
use crate::document::Problem;
use crate::engine::{Event, Halt, Kind, RunStatus, State, Step, USER};
use crate::store::control::{self, MAX_ORDER, Order, Response};
use crate::store::{Journal, Run};
use crate::text::{excerpt, some_of};
use anyhow::{Result, bail, ensure};
use std::rc::Rc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const MAX_MESSAGE: usize = 64 * 1024;

pub fn find_step(state: &State, id: &str) -> Result<Step, Problem> {
    state.find(id).ok_or_else(|| Problem::unknown("step", id, state.steps().into_iter().map(|step| state[step].id())))
}

/// With `asked`, the answer is for the question that this record put, and no later one.
fn answer_event(state: &State, answer: &Ahead, asked: Option<u64>) -> Result<Event> {
    let step = find_step(state, &answer.step)?;
    let Some(question) = state.question(step) else {
        if let Some(choice) = &state[step].detail().choice {
            bail!("`{}` has no open question, since it has been answered with `{choice}`", answer.step);
        }
        let open = some_of(state.asking().chain(state.blocked()).map(|step| state[step].id()));
        bail!(
            "`{}` has no open question; {}",
            answer.step,
            if open.is_empty() { "none is open".into() } else { format!("open now: {open}") }
        );
    };
    ensure!(
        asked.is_none_or(|asked| asked == state[step].detail().asked),
        "`{}` has asked again since; read the new question first",
        answer.step
    );
    let unknown = || {
        Problem::unknown(
            &format!("`{}` choice", answer.step),
            &answer.choice,
            question.choices.iter().map(String::as_str),
        )
    };
    let (choice, note) = answer.fitted(&question.choices).ok_or_else(unknown)?;
    Ok(Event::Answered { step: answer.step.clone(), choice, note })
}

pub fn message_event(state: &State, from: &str, to: &str, text: &str) -> Result<Event> {
    let node = &state[find_step(state, to)?];
    ensure!(node.spec.kind == Kind::Agent, "`{to}` is no single agent, so nobody would read it");
    ensure!(!node.phase.is_settled(), "`{to}` has ended, so nobody would read it");
    ensure!(!text.trim().is_empty(), "the message is empty");
    ensure!(
        text.len() <= MAX_MESSAGE,
        "the message is over the limit of {}; name a file instead",
        bytesize::ByteSize(MAX_MESSAGE as u64)
    );
    Ok(Event::Messaged { from: from.into(), to: to.into(), text: text.into() })
}

fn event_for(state: &State, order: Order) -> Result<Event> {
    match order {
        Order::Answer { step, choice, note, asked } => answer_event(state, &Ahead { step, choice, note }, asked),
        Order::Stop => Ok(Event::Halted { reason: Halt::Stopped }),
        Order::Tell { step, text } => message_event(state, USER, &step, &text),
        Order::Team { .. } => bail!("the run has ended"),
    }
}

/// Gives an order to the run's owner, or else keeps it in the journal. Whether there was an owner.
pub fn deliver(run: &Run, order: Order) -> Result<bool> {
    if control::send(run, &order)?.is_some() {
        return Ok(true);
    }
    let _lock = run.lock()?;
    let mut journal = Journal::open(run)?;
    let (is_stop, status) = (matches!(order, Order::Stop), journal.state.status);
    ensure!(status != RunStatus::Succeeded && !journal.state.undone, "run {} has ended", run.id);
    ensure!(
        !is_stop || matches!(status, RunStatus::Paused | RunStatus::Running),
        "run {} is not running: its status is {}",
        run.id,
        status.name()
    );
    journal.record(event_for(&journal.state, order)?)?;
    if is_stop {
        super::upkeep::end_survivors(run)?;
        journal.record(Event::Finished { status: RunStatus::Stopped })?;
        run.unshield(RunStatus::Stopped)?;
    }
    Ok(false)
}

impl Runner {
    pub fn obey(&self, order: Order) -> Result<String> {
        if let Order::Team { step, call } = order {
            return self.serve_member(&step, call);
        }
        let event = event_for(&self.state(), order)?;
        self.record(event).map(|()| String::new())
    }

    /// A step that has not ended still gets its messages, with its next attempt.
    pub(super) fn warn_of_unread_messages(&self) -> Result<()> {
        let mut warnings = Vec::new();
        let state = self.state();
        for step in state.history().filter(|&step| state[step].phase.is_settled()) {
            for message in state.unread(step).filter(|message| message.from == USER) {
                let text = excerpt(&message.text, 200);
                warnings.push(format!("{} ended without reading your message: {text}", state[step].id()));
            }
        }
        drop(state);
        warnings.into_iter().try_for_each(|warning| self.warn(warning))
    }

    pub(super) async fn listen(self: Rc<Self>, listener: UnixListener) {
        loop {
            // An error passes, as when too many files are open, and the caller waits its turn meanwhile.
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let runner = self.clone();
            // It only fails if the caller has gone, and then there is nobody to tell.
            tokio::task::spawn_local(async move { _ = runner.hear(socket).await });
        }
    }

    async fn hear(&self, mut socket: UnixStream) -> Result<()> {
        let mut line = String::new();
        BufReader::new(&mut socket).take(MAX_ORDER).read_line(&mut line).await?;
        let order = serde_json::from_str(&line)
            .map_err(|_| anyhow::anyhow!("the order is unknown to the flow that owns this run"));
        let response: Response = order.and_then(|order| self.obey(order)).map_err(|error| format!("{error:#}"));
        // A write that needs no waiting goes out before the run can end on this order.
        Ok(socket.write_all((serde_json::to_string(&response)? + "\n").as_bytes()).await?)
    }
}
