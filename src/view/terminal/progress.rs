//! A line for each event that a person would want to hear of.

use crate::engine::{Phase, State, Step};
use crate::model::{Event, Failure, Halt, Kind, Outcome, Record, StepStatus};
use crate::store::Run;
use crate::text::{count, printable, some_of};
use crate::view::words::{self, line};
use console::style;

const LONGEST: usize = 600;
const TAIL_BYTES: u64 = 2048;
const TAIL_LINES: usize = 8;

pub struct ProgressLine {
    pub text: String,
    /// Whether the line is printed beside the panel too, which would show it briefly or not at all.
    pub is_notable: bool,
}

/// Makes a line about a step, which is left out where the panel is shown.
fn routine(status: StepStatus, step: &str, text: &str) -> Option<ProgressLine> {
    let (sign, colour) = words::sign(status);
    let sign = colour.for_stderr().apply_to(sign);
    let text = match text {
        "" => format!("{sign} {}\n", line(step, 200)),
        _ => format!("{sign} {}: {}\n", line(step, 200), line(text, LONGEST)),
    };
    Some(ProgressLine {
        text,
        is_notable: false,
    })
}

/// Makes a line about a step, which is printed even where the panel is shown.
fn notable(status: StepStatus, step: &str, text: &str) -> Option<ProgressLine> {
    announce(routine(status, step, text)?.text)
}

fn announce(text: String) -> Option<ProgressLine> {
    Some(ProgressLine {
        text,
        is_notable: true,
    })
}

pub fn warning(message: &str) -> String {
    format!(
        "{} {}\n",
        style("warning:").yellow().bold().for_stderr(),
        line(message, LONGEST)
    )
}

/// Returns the line for `record`, if it has one. `state` is the state just after `record`.
pub fn describe(run: &Run, state: &State, record: &Record) -> Option<ProgressLine> {
    match &record.event {
        Event::Started { step, attempt } => {
            let node = &state[state.find(step)?];
            let who = (node.spec.kind == Kind::Agent).then(|| words::who(node));
            let attempt = (*attempt > 1).then(|| format!("attempt {attempt}"));
            routine(
                StepStatus::Running,
                step,
                &words::join([who, attempt], ", "),
            )
        }
        Event::Prepared { step, .. } | Event::AgentLimitReached { step, .. } => {
            let obstacle = state.obstacle(state.find(step)?, record.at)?;
            routine(StepStatus::Pending, step, &obstacle.to_string())
        }
        Event::Taken { step, worker } => {
            routine(StepStatus::Running, step, &format!("on {worker}"))
        }
        Event::Skipped { step, reason } => {
            routine(StepStatus::Skipped, step, &format!("skipped, as {reason}"))
        }
        Event::Expanded { step, steps, .. } => {
            routine(StepStatus::Running, step, &count(steps.len(), "step"))
        }
        Event::Refused { step, reason } | Event::Collided { step, reason, .. } => {
            notable(StepStatus::Failed, step, reason)
        }
        Event::Ended { step, outcome, .. } => match (state.find(step), outcome.failure()) {
            (Some(found), Some(_))
                if let Some(question) = state[found].agents_question()
                    && state[found].phase == Phase::Blocked =>
            {
                routine(StepStatus::Waiting, step, &format!("asks: {question}"))
            }
            (found, Some(failure)) => Some(failure_line(run, state, step, found, failure, record)),
            (Some(found), None) if state[found].phase == Phase::Finalist => routine(
                StepStatus::Pending,
                step,
                &words::remark(state, found, record.at)?,
            ),
            (Some(found), None) if state[found].is_open_contest() => None,
            (Some(found), None) if state.has_lost_contest(found) => routine(
                StepStatus::Skipped,
                step,
                &words::remark(state, found, record.at)?,
            ),
            (Some(found), None) if *outcome == Outcome::Passed => {
                one_line_answer(run, state, found).or_else(|| done(state, found, record))
            }
            _ => routine(StepStatus::Pending, step, "interrupted"),
        },
        Event::Picked {
            step,
            winner,
            reason,
        } => notable(
            StepStatus::Running,
            step,
            &format!("{winner} wins, as {reason}"),
        ),
        Event::Landed { step } => done(state, state.find(step)?, record),
        Event::Unanswered { step } => notable(
            StepStatus::Failed,
            step,
            "nobody is there to answer its question",
        ),
        Event::Answered { step, choice, .. } => {
            routine(StepStatus::Waiting, step, &format!("answered {choice}"))
        }
        Event::Messaged { from, to, text } => announce(format!(
            "✉ {} to {}: {}\n",
            line(from, 100),
            line(to, 100),
            line(text, 200)
        )),
        Event::Added { task, .. } => notable(
            StepStatus::Pending,
            &task.id,
            &format!("added by {}", task.item.as_ref()?.added.as_ref()?.by),
        ),
        Event::Measured { step, measure }
            if !measure.strayed.is_empty()
                && state[state.find(step)?].terms().scope().is_none() =>
        {
            announce(warning(&format!(
                "{} changed while {step} was at work, though it is no writer",
                some_of(&measure.strayed)
            )))
        }
        Event::Merging { repo, merge, .. } => {
            let text = crate::view::branch::merge(merge) + &words::in_repo(repo);
            notable(StepStatus::Running, "branch", &text)
        }
        Event::MergeChecked { repo, check } => {
            let text = crate::view::branch::merge_check(check) + &words::in_repo(repo);
            match check.has_passed {
                true => notable(StepStatus::Done, "merge", &text),
                false => announce(warning(&text)),
            }
        }
        Event::Returned {
            step: Some(step),
            failure,
            ..
        } => {
            let name = format!("back to {step}");
            Some(failure_line(run, state, &name, None, failure, record))
        }
        Event::Dismissed { reason } => notable(StepStatus::Skipped, "all steps", reason),
        Event::Committed { repo, commit, .. } => {
            let name = &state.header.branch.as_ref()?.name;
            let commit = crate::view::branch::short(commit);
            let text = format!("{commit} on {name}{}", words::in_repo(repo));
            notable(StepStatus::Done, "commit", &text)
        }
        Event::Pushed { repo, remote, .. } => {
            let text = format!("to {remote}{}", words::in_repo(repo));
            notable(StepStatus::Done, "push", &text)
        }
        Event::Proposed { pull_request, .. } => {
            notable(StepStatus::Done, "pull request", &pull_request.url)
        }
        Event::Halted {
            reason: Halt::Refused(failure),
        } => Some(failure_line(run, state, "branch", None, failure, record)),
        Event::Undelivered { repo, failure } => {
            let name = format!("branch{}", words::in_repo(repo));
            Some(failure_line(run, state, &name, None, failure, record))
        }
        Event::Warned { message } => announce(warning(message)),
        Event::ModeChanged { mode } => announce(warning(&format!(
            "memory is short, so the run goes on in {} mode",
            mode.name()
        ))),
        Event::Halted {
            reason: Halt::Interrupted,
        } if !state.is_force_quit() => {
            announce("Stopping. Press Ctrl-C again to end the steps at once.\n".into())
        }
        Event::Edited { step, .. } => {
            notable(StepStatus::Done, step, "your edit is its answer now")
        }
        Event::Restoring { steps } if !steps.is_empty() => announce(printable(&format!(
            "Redoing {} first, since a `finally` step has run.\n",
            some_of(steps)
        ))),
        _ => None,
    }
}

/// If a text step's answer is a single line, the user is shown that line.
fn one_line_answer(run: &Run, state: &State, step: Step) -> Option<ProgressLine> {
    let node = &state[step];
    let is_short = |answer: &&crate::model::Answer| (1..LONGEST as u64).contains(&answer.bytes);
    let answer = node
        .round
        .answer
        .as_ref()
        .filter(is_short)
        .filter(|_| node.spec.kind == Kind::Text && node.spec.item.is_none())?;
    let text = run
        .text(Some(answer))
        .ok()
        .filter(|text| text.trim().lines().count() == 1 && !text.starts_with(['{', '[']))?;
    notable(StepStatus::Done, node.id(), &text)
}

fn done(state: &State, step: Step, record: &Record) -> Option<ProgressLine> {
    let node = &state[step];
    let changed = Some(state.changed(step).len())
        .filter(|&files| files > 0)
        .map(|files| format!("{} changed", count(files, "file")));
    let parts = [
        words::elapsed(node, record.at).map(words::duration),
        Some(words::step_cost(state, node.history.spending.cost)),
        changed,
    ];
    let parts: Vec<String> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    routine(StepStatus::Done, node.id(), &parts.join(", "))
        .filter(|_| matches!(node.phase, Phase::Done | Phase::Open))
}

fn failure_line(
    run: &Run,
    state: &State,
    id: &str,
    step: Option<Step>,
    failure: &Failure,
    record: &Record,
) -> ProgressLine {
    let next = step.and_then(|step| match state[step].phase {
        Phase::Sleeping { .. } => {
            words::remark(state, step, record.at).map(|remark| format!("It {remark}."))
        }
        Phase::Queued if let Some(fallback) = &failure.fallback => Some(format!(
            "{} takes over.",
            printable(&fallback.to.to_string())
        )),
        Phase::Due if state[step].is_open_contest() => Some("A person is asked to pick.".into()),
        Phase::Tolerated if state.contest_of(step).is_some() => Some("It cannot win.".into()),
        Phase::Queued => Some("It goes back for rework.".into()),
        Phase::Pending | Phase::Due | Phase::Missed => Some("The work is sent back.".into()),
        Phase::Tolerated => Some("The run goes on without it.".into()),
        _ => None,
    });
    let mut text = notable(StepStatus::Failed, id, &failure.reason)
        .map(|line| line.text)
        .unwrap_or_default();
    let tail = printable(
        &failure
            .log
            .as_ref()
            .filter(|log| log.ends_with(".log"))
            .map(|log| run.tail(log, TAIL_BYTES))
            .unwrap_or_default(),
    );
    let lines: Vec<&str> = tail.trim_end().lines().collect();
    for shown in &lines[lines.len().saturating_sub(TAIL_LINES)..] {
        text += &format!(
            "  {} {}\n",
            style("│").dim().for_stderr(),
            console::truncate_str(shown, 200, "…")
        );
    }
    text.extend(next.map(|next| format!("  {next}\n")));
    ProgressLine {
        text,
        is_notable: true,
    }
}
