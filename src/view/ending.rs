use super::words;
use crate::engine::{Phase, State, Step};
use crate::model::{FailureCause, Halt, RunStatus, choice};
use crate::store::Run;
use crate::text::{dollars, excerpt, shell_word, some_of};

/// Why a run has stopped, and the command that would continue it.
struct Ending {
    cause: String,
    advice: String,
}

/// Says why the run has stopped, and which command would continue it.
pub fn ending(run: &Run, state: &State) -> Option<String> {
    let Ending { cause, advice } = explain(run, state, &format!("`flow resume {}`", run.id))?;
    Some(with_unrun_steps(state, format!("{cause} {advice}")))
}

/// Says the same for a page, which has buttons in the place of the commands.
pub fn ending_without_commands(run: &Run, state: &State) -> Option<String> {
    let cause = explain(run, state, "resume the run")?.cause;
    Some(with_unrun_steps(state, cause))
}

fn with_unrun_steps(state: &State, text: String) -> String {
    let mut text = text.trim().to_owned();
    if state.status != RunStatus::Paused {
        text.extend(unrun_finally_steps(state));
    }
    text
}

/// Returns a sentence for each `finally` step that has not run, although it may have work to do.
fn unrun_finally_steps(state: &State) -> Vec<String> {
    let due = state.finally.due(state);
    let explain = |step: Step| {
        let id = state[step].id();
        if due.contains(&step) {
            return Some(format!(" {id} has not run; `flow clean` offers to run it."));
        }
        let blocker = &state[state.finally.blocker(state, step)?];
        let lack = if blocker.spec.gated {
            "been approved"
        } else {
            "started"
        };
        Some(format!(
            " {id} has not run, since {} has not {lack}.",
            blocker.id()
        ))
    };
    let is_pending = |step: &Step| state[*step].phase == Phase::Pending;
    state
        .finally
        .steps()
        .filter(is_pending)
        .filter_map(explain)
        .collect()
}

/// Returns `STEP=CHOICE`, quoted for a shell, for the first failed step that offers `choice`.
fn offer(state: &State, choice: &str) -> Option<String> {
    let has_choice = |&step: &Step| {
        let question = state.question(step);
        question.is_some_and(|question| question.choices.contains(&choice.into()))
    };
    let step = state.blocked().find(has_choice)?;
    Some(shell_word(&format!("{}={choice}", state[step].id())))
}

/// `resume` is the phrase for going on with the run.
fn explain(run: &Run, state: &State, resume: &str) -> Option<Ending> {
    let (id, limits) = (&run.id, &state.settings.limits);
    let failed = some_of(state.blocked().map(|step| state[step].id()));
    let gate = state
        .asking()
        .next()
        .and_then(|step| Some((&state[step], state.question(step)?)));
    let (cause, advice) = match (&state.process.halt, state.status) {
        _ if state.undone => {
            let patch = words::folder(run, state).join(crate::model::UNDONE_PATCH);
            let cause = format!(
                "The run's changes have been undone. They are kept in {}.",
                patch.display()
            );
            (cause, String::new())
        }
        (_, RunStatus::Running | RunStatus::Succeeded) => return None,
        _ if state.header.rehearsal => return None,
        (Some(Halt::OutOfTime), _) => (
            "The run is out of time.".into(),
            format!("Go on with `flow resume {id} --timeout TIME`, which counts from its start."),
        ),
        (Some(Halt::Broken(cause)), _) => (
            format!("flow had to stop: {cause}. Put that right, then {resume}."),
            String::new(),
        ),
        (Some(Halt::Refused(failure)), _) => {
            let log = failure.log.as_ref().map(|log| format!(" See {log}."));
            let is_in_tree = failure.cause == Some(FailureCause::Merge);
            let tree = state.branches.tree_folders().next().filter(|_| is_in_tree);
            let place = tree.map_or(String::new(), |it| format!(" in {}", it.display()));
            let cause = format!(
                "flow had to stop: {}.{} Put that right{place}, then {resume}.",
                failure.reason,
                log.unwrap_or_default()
            );
            (cause, String::new())
        }
        (_, RunStatus::Stopped) => (
            "The run was stopped.".into(),
            format!("{resume} goes on with it."),
        ),
        (_, RunStatus::Interrupted) => (
            "The run was interrupted.".into(),
            format!("{resume} goes on with it."),
        ),
        _ if state.blocked().any(|step| state.last_checks.contains(step)) => (
            "The checks fail on the tree that the work landed in.".into(),
            format!("Mend that, and {resume} checks again; `flow undo {id}` takes the work out."),
        ),
        _ if let Some(step) = state
            .blocked()
            .find(|&it| state[it].agents_question().is_some()) =>
        {
            let step = state[step].id();
            let answer = shell_word(&format!("{step}=answer:YOUR ANSWER"));
            (
                format!("{step} has a question."),
                format!("Go on with `flow resume {id} --answer {answer}`."),
            )
        }
        _ if !failed.is_empty() => {
            let skip = offer(state, choice::SKIP)
                .map(|answer| format!("; add `--answer {answer}` to go on without that step"))
                .unwrap_or_default();
            let keep = offer(state, choice::KEEP)
                .map(|answer| format!(", or `--answer {answer}` to take its work as it is"))
                .unwrap_or_default();
            (
                format!("{failed} failed."),
                format!("{resume} tries again{skip}{keep}."),
            )
        }
        _ if state.is_out_of_budget() => (
            format!("The budget of {} is spent.", dollars(limits.budget?)),
            format!("Go on with `flow resume {id} --budget USD`."),
        ),
        _ if let Some((node, question)) = gate => (
            format!(
                "The run waits at {}: {}",
                node.id(),
                excerpt(&question.text, 300)
            ),
            format!(
                "Answer with `flow resume {id} --answer {}`. The choices are {}.",
                shell_word(&format!("{}={}", node.id(), question.choices.first()?)),
                question.choices.join(", "),
            ),
        ),
        _ if let Some((until, _)) = state.wakes_at() => (
            format!(
                "A provider's quota is used up until {}.",
                words::moment(until)
            ),
            format!("Then, {resume}."),
        ),
        _ => (String::new(), format!("{resume} goes on with the run.")),
    };
    Some(Ending { cause, advice })
}
