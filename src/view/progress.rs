//! A line for each event that a person would want to hear of.

use super::words::{self, line};
use crate::engine::{Phase, State, Step};
use crate::model::{Event, Failure, Halt, Kind, Outcome, Record, StepStatus};
use crate::store::Run;
use crate::text::{count, printable, some_of};
use console::style;

const LONGEST: usize = 600;
const TAIL_BYTES: u64 = 2048;
const TAIL_LINES: usize = 8;

pub struct News {
    pub text: String,
    /// Whether the panel would not show it, or not for long.
    pub is_notable: bool,
}

fn news(status: StepStatus, step: &str, text: &str, is_notable: bool) -> Option<News> {
    let (sign, colour) = words::sign(status);
    let text = format!(
        "{} {}{}\n",
        colour.for_stderr().apply_to(sign),
        line(step, 200),
        if text.is_empty() {
            String::new()
        } else {
            format!(": {}", line(text, LONGEST))
        }
    );
    Some(News { text, is_notable })
}

pub fn warning(message: &str) -> String {
    format!(
        "{} {}\n",
        style("warning:").yellow().bold().for_stderr(),
        line(message, LONGEST)
    )
}

/// `state` is the one just after `record`.
pub fn describe(run: &Run, state: &State, record: &Record) -> Option<News> {
    let notable = |text: String| {
        Some(News {
            text,
            is_notable: true,
        })
    };
    match &record.event {
        Event::Started { step, attempt } => {
            let node = &state[state.find(step)?];
            let who = (node.spec.kind == Kind::Agent).then(|| words::who(node));
            let attempt = (*attempt > 1).then(|| format!("attempt {attempt}"));
            news(
                StepStatus::Running,
                step,
                &[who, attempt]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(", "),
                false,
            )
        }
        Event::Prepared { step, .. } | Event::Crowded { step, .. } => {
            let obstacle = state.obstacle(state.find(step)?, record.at)?;
            news(StepStatus::Pending, step, &obstacle.to_string(), false)
        }
        Event::Taken { step, worker } => {
            news(StepStatus::Running, step, &format!("on {worker}"), false)
        }
        Event::Skipped { step, reason } => news(
            StepStatus::Skipped,
            step,
            &format!("skipped, as {reason}"),
            false,
        ),
        Event::Expanded { step, steps, .. } => news(
            StepStatus::Running,
            step,
            &count(steps.len(), "step"),
            false,
        ),
        Event::Refused { step, reason } | Event::Collided { step, reason, .. } => {
            news(StepStatus::Failed, step, reason, true)
        }
        Event::Ended { step, outcome, .. } => match (state.find(step), outcome.failure()) {
            (found, Some(failure)) => Some(setback(run, state, step, found, failure, record)),
            (Some(found), None) if state[found].phase == Phase::Finalist => news(
                StepStatus::Pending,
                step,
                &words::remark(state, found, record.at)?,
                false,
            ),
            (Some(found), None) if state[found].is_open_contest() => None,
            (Some(found), None) if state.has_lost_contest(found) => news(
                StepStatus::Skipped,
                step,
                &words::remark(state, found, record.at)?,
                false,
            ),
            (Some(found), None) if *outcome == Outcome::Passed => {
                one_line_answer(run, state, found).or_else(|| done(state, found, record))
            }
            _ => news(StepStatus::Pending, step, "interrupted", false),
        },
        Event::Picked {
            step,
            winner,
            reason,
        } => news(
            StepStatus::Running,
            step,
            &format!("{winner} wins, as {reason}"),
            true,
        ),
        Event::Landed { step } => done(state, state.find(step)?, record),
        Event::Answered { step, choice, .. } => news(
            StepStatus::Waiting,
            step,
            &format!("answered {choice}"),
            false,
        ),
        Event::Messaged { from, to, text } => notable(format!(
            "✉ {} to {}: {}\n",
            line(from, 100),
            line(to, 100),
            line(text, 200)
        )),
        Event::Added { task, .. } => news(
            StepStatus::Pending,
            &task.id,
            &format!("added by {}", task.item.as_ref()?.added.as_ref()?.by),
            true,
        ),
        Event::Measured { step, measure }
            if !measure.strayed.is_empty()
                && state[state.find(step)?].terms().scope().is_none() =>
        {
            notable(warning(&format!(
                "{} changed while {step} was at work, though it is no writer",
                some_of(&measure.strayed)
            )))
        }
        Event::Committed { repo, commit, .. } => {
            let name = &state.header.branch.as_ref()?.name;
            let commit = super::branch::short(commit);
            let text = format!("{commit} on {name}{}", words::in_repo(repo));
            news(StepStatus::Done, "commit", &text, true)
        }
        Event::Pushed { repo, remote, .. } => {
            let text = format!("to {remote}{}", words::in_repo(repo));
            news(StepStatus::Done, "push", &text, true)
        }
        Event::Proposed { pull_request, .. } => {
            news(StepStatus::Done, "pull request", &pull_request.url, true)
        }
        Event::Halted {
            reason: Halt::Refused(failure),
        } => Some(setback(run, state, "branch", None, failure, record)),
        Event::Undelivered { repo, failure } => {
            let name = format!("branch{}", words::in_repo(repo));
            Some(setback(run, state, &name, None, failure, record))
        }
        Event::Warned { message } => notable(warning(message)),
        Event::ModeChanged { mode } => notable(warning(&format!(
            "memory is short, so the run goes on in {} mode",
            mode.name()
        ))),
        Event::Halted {
            reason: Halt::Interrupted,
        } if !state.is_force_quit() => {
            notable("Stopping. Press Ctrl-C again to end the steps at once.\n".into())
        }
        Event::Edited { step, .. } => {
            news(StepStatus::Done, step, "your edit is its answer now", true)
        }
        Event::Restoring { steps } if !steps.is_empty() => notable(printable(&format!(
            "Redoing {} first, since a `finally` step has run.\n",
            some_of(steps)
        ))),
        _ => None,
    }
}

/// A text step that says one line says it to the user.
fn one_line_answer(run: &Run, state: &State, step: Step) -> Option<News> {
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
    news(StepStatus::Done, node.id(), &text, true)
}

fn done(state: &State, step: Step, record: &Record) -> Option<News> {
    let node = &state[step];
    let changed = Some(state.changed(step).len())
        .filter(|&files| files > 0)
        .map(|files| format!("{} changed", count(files, "file")));
    let parts = [
        words::elapsed(node, record.at).map(words::duration),
        Some(words::step_cost(state, &node.history.spending)),
        changed,
    ];
    let parts: Vec<String> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    news(StepStatus::Done, node.id(), &parts.join(", "), false)
        .filter(|_| matches!(node.phase, Phase::Done | Phase::Open))
}

fn setback(
    run: &Run,
    state: &State,
    id: &str,
    step: Option<Step>,
    failure: &Failure,
    record: &Record,
) -> News {
    let sequel = step.and_then(|step| match state[step].phase {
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
    let mut text = news(StepStatus::Failed, id, &failure.reason, true)
        .map(|news| news.text)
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
    text.extend(sequel.map(|sequel| format!("  {sequel}\n")));
    News {
        text,
        is_notable: true,
    }
}
