//! Answers the team tools, with which the members of a swarm work together.

use super::instructions::{find_step, message_event};
use crate::engine::{Phase, State, Step};
use crate::model::{Event, Kind};
use crate::resolve::{AddedTask, Definition, Resolver, added_task, full_id};
use crate::run::recorder::Recorder;
use crate::store::control::TeamCall;
use crate::text::count;
use anyhow::{Result, ensure};
use serde_json::{Value as Json, json};

/// Serves a call by the member `id`, and gives the reply. That is always a JSON object, since
/// Gemini CLI refuses any other JSON.
pub fn serve(
    recorder: &Recorder,
    definition: &Definition,
    id: &str,
    call: TeamCall,
) -> Result<String> {
    let member = recorder.read(|state| find_step(state, id))?;
    ensure!(
        recorder.read(|state| state[member].phase == Phase::Running),
        "`{id}` is not at work"
    );
    let mut said = match call {
        TeamCall::ListTasks => json!({ "tasks": recorder.read(|state| task_list(state, member)) }),
        TeamCall::SendMessage { to, text } => {
            let event = recorder
                .read(|state| message_event(state, id, &full_id(state, member, &to), &text))?;
            recorder.record(event)?;
            json!({ "sent": true })
        }
        TeamCall::AddTask { item } => {
            let AddedTask { id, event } = recorder
                .read(|state| added_task(Resolver::new(definition, state), member, item))?;
            recorder.record_all(event.into_iter().collect())?;
            json!({ "added": id })
        }
        TeamCall::ReadMessages => json!({ "messages": read_messages(recorder, member)? }),
    };
    if let unread @ 1.. = recorder.read(|state| state[member].history.mailbox.unread().count()) {
        let messages = count(unread, "unread message");
        said["note"] = format!("You have {messages}: call read_messages.").into();
    }
    Ok(serde_json::to_string_pretty(&said)?)
}

fn read_messages(recorder: &Recorder, member: Step) -> Result<Json> {
    let unread: Vec<_> =
        recorder.read(|state| state[member].history.mailbox.unread().cloned().collect());
    if let Some(last) = unread.last() {
        recorder.record(Event::Heard {
            step: recorder.id(member),
            until: last.seq,
        })?;
    }
    Ok(unread
        .iter()
        .map(|message| json!({ "from": message.from, "text": message.text }))
        .collect())
}

fn task_list(state: &State, member: Step) -> Json {
    let describe = |step: Step| {
        let node = &state[step];
        let terms = node.terms();
        let editable = match terms.scope().map(|scope| scope.editable()) {
            None => json!([]),
            Some(None) => json!(["**"]),
            Some(Some(paths)) => json!(paths),
        };
        json!({
            "id": node.id(),
            "you": step == member,
            "role": terms.role,
            "status": state.step_status(step),
            "description": terms.description,
            "needs": node.spec.needs,
            "edit": editable,
        })
    };
    let agents = state
        .steps()
        .into_iter()
        .filter(|&step| state[step].spec.kind == Kind::Agent);
    agents.map(describe).collect()
}
