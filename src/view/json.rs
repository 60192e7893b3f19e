//! A run for scripts. Keys may be added, and none may change.

use super::{files, question, report, words};
use crate::engine::{State, Step, StepState, run_proof};
use crate::model::{Proof, RunStatus};
use crate::store::Run;
use serde_json::{Value as Json, json};

pub fn status(run: &Run, state: &State) -> Json {
    let now = jiff::Timestamp::now();
    let steps: Json = state
        .steps()
        .into_iter()
        .map(|step| (state[step].id().to_owned(), self::step(state, step, now)))
        .collect();
    let mut status = outline(run, state);
    status["files"] = json!(files::of_run(run, state));
    status["steps"] = steps;
    status["questions"] = questions(run, state);
    status
}

/// Returns the status, and the conclusion once the run has ended.
pub fn awaited(run: &Run, state: &State) -> Json {
    let has_ended = state.status != RunStatus::Running;
    let mut awaited = status(run, state);
    awaited["conclusion"] = has_ended.then(|| report::conclusion(run, state)).into();
    awaited
}

fn questions(run: &Run, state: &State) -> Json {
    let describe = |step: Step| {
        let asked = state.question(step)?;
        let shown = question::shown_steps(state, &asked);
        let answers = shown.filter_map(|step| state[step].round.answer.as_ref());
        let files = answers
            .filter(|answer| answer.bytes > 0)
            .map(|answer| run.path(&answer.file).display().to_string());
        Some(json!({
            "step": state[step].id(),
            "text": asked.text,
            "choices": asked.choices,
            "files": files.collect::<Json>(),
            "shown": question::background(run, state, step, &asked),
        }))
    };
    let open: Vec<Step> = match state.status {
        RunStatus::Running | RunStatus::Paused if state.takes_answers() => state.asking().collect(),
        // With nobody to ask, an agent's question fails the run. An answer lets it go on.
        RunStatus::Failed if !state.undone => {
            let has_asked = |&step: &Step| state[step].agents_question().is_some();
            state.blocked().filter(has_asked).collect()
        }
        _ => Vec::new(),
    };
    open.into_iter().filter_map(describe).collect()
}

/// Describes a run for a list, in which a run that cannot be read must not hide the others.
pub fn listed(run: &Run) -> Json {
    match run.state() {
        Ok(state) => outline(run, &state),
        Err(error) => json!({ "id": run.id, "error": format!("{error:#}") }),
    }
}

fn outline(run: &Run, state: &State) -> Json {
    json!({
        "id": run.id,
        "playbook": state.header.playbook,
        "status": state.status,
        "proof": run_proof(state, None).as_ref().map(Proof::json),
        "mode": state.settings.mode,
        "dir": run.dir.to_string_lossy(),
        "began": state.clock.began(),
        "seconds": state.worked_by(jiff::Timestamp::now()).as_secs_f64(),
        "cost": state.spending.cost,
        "cost_complete": state.cost_is_complete(),
        "input_tokens": state.spending.input_tokens,
        "output_tokens": state.spending.output_tokens,
        "rehearsal": state.header.rehearsal,
        "branch": super::branch::json(state),
        "ticket": state.header.ticket,
        "pull_requests": super::branch::pull_requests_json(state),
        "sandbox": state.settings.sandbox.is_some(),
        "undone": state.undone,
        "waiting": state.asking().map(|step| state[step].id()).collect::<Json>(),
    })
}

fn step(state: &State, step: Step, now: jiff::Timestamp) -> Json {
    let node: &StepState = &state[step];
    json!({
        "status": state.step_status(step),
        "kind": node.spec.kind,
        "attempts": node.history.attempts.len(),
        "changed": state.changed(step),
        "role": node.terms().role,
        "provider": node.provider(),
        "model": node.model(),
        "worker": node.worker(),
        "repo": node.terms().repo,
        "cost": node.history.spending.cost,
        "turns": node.history.spending.turns,
        "file": node.round.answer.as_ref().filter(|answer| answer.bytes > 0).map(|answer| &answer.file),
        "reason": words::remark(state, step, now),
        "verdicts": node.round.verdicts,
        "picked": state.winner(step).map(|winner| state[winner].item_id()),
    })
}

/// Returns the status, and all else that the report holds.
pub fn report(run: &Run, state: &State) -> Json {
    let mut report = status(run, state);
    let violation = |(step, measure): &(Step, crate::model::Measure)| json!({ "step": state[*step].id(), "paths": measure.strayed, "git": measure.meddled, "patch": measure.strayed_patch.as_ref().or(measure.hidden_patch.as_ref()) });
    report["task"] = state.header.task.clone().into();
    report["agents"] = report::agents(state).into();
    report["violations"] = state.changes.violations().iter().map(violation).collect();
    report["risks"] = report::risks(run, state).into_iter().collect();
    report["warnings"] = state.warnings.clone().into();
    let last_checks = state.last_checks.steps().map(|check| {
        (
            state[check].id().to_owned(),
            json!(state[check].round.verdicts),
        )
    });
    report["last_checks"] = last_checks.collect();
    report["summary"] = report::summary(run, state).into();
    report
}
