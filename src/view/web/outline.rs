//! What a list says of a run, which is also the heading of its page.

use crate::engine::{State, run_proof_to_tell};
use crate::model::{RunStatus, choice};
use crate::store::Run;
use crate::text::{excerpt, some_of, without_colours};
use crate::view::{branch, ending_without_commands, run_list, words};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

pub fn outline(run: &Run, state: &State) -> Json {
    let asks = |step| state[step].agents_question().is_some();
    let is_only_asking = state.process.halt.is_none() && state.blocked().all(asks);
    json!({
        "id": run.id,
        "project": run.project().to_string_lossy(),
        "project_name": run_list::project_name(run.project()),
        "status": words::run_status(state),
        "playbook": state.header.playbook,
        "task": words::title(&state.header),
        "totals": words::totals(state, Timestamp::now()).join(" · "),
        "began": state.clock.began().as_millisecond(),
        "branch": state.header.branch.as_ref().map(|branch| &branch.name),
        "has_question": is_only_asking && state.blocked().any(asks),
        "has_ticket": state.header.ticket.is_some(),
        "pull_requests": branch::pull_requests_json(state),
        "cost": words::cost_so_far(state),
        "proof": proof(state),
        "need": need(run, state).map(|need| excerpt(&without_colours(&need), 200)),
    })
}

fn proof(state: &State) -> Option<Json> {
    let proof = run_proof_to_tell(state, None).filter(|_| !state.undone)?;
    Some(json!({ "result": proof.result, "changed_tests": proof.changed_tests.len() }))
}

/// Says why the run waits for a person, if it does. One that a person has ended waits for nobody.
fn need(run: &Run, state: &State) -> Option<String> {
    let asking: Vec<_> = state.asking().collect();
    let mut choices = state.all_steps().map(|it| &state[it].round.person.choice);
    match (state.status, &asking[..]) {
        _ if state.undone => None,
        (RunStatus::Running | RunStatus::Paused, [step]) => Some(state.question(*step)?.text),
        (RunStatus::Running | RunStatus::Paused, [_, ..]) => {
            let ids = asking.iter().map(|&step| state[step].id());
            Some(format!("{} wait for an answer.", some_of(ids)))
        }
        _ if state.has_crashed() => Some("Its process has died.".into()),
        _ if choices.any(|it| it.as_deref() == Some(choice::ABORT)) => None,
        (RunStatus::Paused | RunStatus::Failed, _) => {
            let asks = state
                .blocked()
                .find(|&it| state[it].agents_question().is_some());
            let question = asks.and_then(|step| state.question(step));
            match question
                .map(|it| it.text)
                .or_else(|| ending_without_commands(run, state))?
            {
                cause if cause.is_empty() => Some("It waits to be resumed.".into()),
                cause => Some(cause),
            }
        }
        _ => None,
    }
}
