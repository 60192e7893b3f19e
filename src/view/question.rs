//! What a person is shown before answering.

use super::markdown::escape;
use super::{contest, proof};
use crate::engine::{Phase, State, Step};
use crate::model::{Kind, Question, StepStatus, Verdict, choice};
use crate::secrets::Secrets;
use crate::store::Run;
use crate::text::{printable, some_of, without_colours};

const MAX_LINES: usize = 400;
const KEEP_ADVICE: &str = "The work misses only checks that fail without it too, and `keep` takes it as \
    it is. To spare later runs such a check, leave it out of `checks` under `[project]` in the \
    configuration.";
const KEEP_FLAGGED_ADVICE: &str = "`keep` lets the flagged files into the commit as they \
    are, so look at them with `flow diff RUN STEP` first. To spare later runs this question, add them to \
    `allow` under `[workspace]` in the configuration.";
const KEEP_STRICT_ADVICE: &str = "The criterion `tests` is strict, so only you can allow this. `keep` \
    takes the work as it is, so look at it with `flow diff RUN STEP` first.";

/// Returns, in Markdown, the answers that a gate shows and what else bears on the question.
pub fn background(run: &Run, state: &State, step: Step, question: &Question) -> String {
    background_up_to(MAX_LINES, run, state, step, question)
}

/// Works like [`background`], and cuts each answer after so many lines.
pub fn background_up_to(
    max_lines: usize,
    run: &Run,
    state: &State,
    step: Step,
    question: &Question,
) -> String {
    let shown = shown_steps(state, question);
    let node = &state[step];
    let mut parts = Vec::new();
    if node.spec.kind == Kind::Gate {
        parts.extend(proof::paragraph(state, Some(step)));
    }
    parts.extend(shown.filter_map(|step| answer(run, state, step, max_lines)));
    if node.spec.kind == Kind::Gate {
        let open = unanswered(state);
        parts.extend((!open.is_empty()).then(|| format!("## Open questions\n\n{open}")));
    }
    // The question itself only has the end of a long answer.
    let is_cut = |question: &str| question.starts_with('…');
    if node.agents_question().is_some_and(is_cut) {
        parts.extend(answer(run, state, step, max_lines));
    }
    if node.is_open_contest() {
        parts.push(format!(
            "## Entrants\n\n{}",
            contest::standings(run, state, step)
        ));
    }
    if node.round.failure.is_some() {
        if question.choices.contains(&choice::KEEP.into()) {
            parts.extend(keep_advice(&node.round.verdicts));
        }
        match state.plan_behind(step) {
            _ if node.agents_question().is_none() => {
                parts.extend(node.terms().hint.iter().map(|hint| format!("Hint: {hint}")));
            }
            Some(plan) => parts.push(escape(&format!(
                "If the plan cannot work, `revise` gives the agent's reasons to {}.",
                state[plan].id()
            ))),
            None => {}
        }
    }
    let strays = state.changes.violations().iter().filter(|(step, measure)| {
        state[*step].terms().scope().is_none() && !measure.strayed.is_empty()
    });
    parts.extend(
        strays
            .filter(|_| node.round.failure.is_none())
            .map(|(step, measure)| {
                escape(&format!(
                    "Warning: {} changed while {} was at work, though it is no writer.",
                    some_of(&measure.strayed),
                    state[*step].id()
                ))
            }),
    );
    parts.join("\n\n")
}

/// Returns, in Markdown, the agents' questions that nobody has answered.
pub fn unanswered(state: &State) -> String {
    let quote = |(step, question): (Step, &str)| {
        let lines = printable(&Secrets::of_environment().mask(&without_colours(question)));
        let lines = lines.lines().map(|line| format!("> {}\n", escape(line)));
        format!(
            "{} asks:\n\n{}",
            escape(state[step].id()),
            String::from_iter(lines)
        )
    };
    Vec::from_iter(state.unanswered().map(quote)).join("\n")
}

/// Returns the steps whose answers the question shows. A fan-out stands for its instances.
pub fn shown_steps(state: &State, question: &Question) -> impl Iterator<Item = Step> {
    let shown = question.show.iter().filter_map(|id| state.find(id));
    shown.flat_map(|step| {
        if state[step].spec.kind == Kind::FanOut {
            state.members(step)
        } else {
            vec![step]
        }
    })
}

/// Says what `keep` would let through. Work may miss in several such ways at once.
fn keep_advice(verdicts: &[Verdict]) -> Vec<String> {
    let mut advice = Vec::new();
    let mut proofs = verdicts.iter().filter_map(|it| it.proof.as_deref());
    if let Some(proof) = proofs.find(|proof| proof.needs_person) {
        advice.push(proof::words(Some(proof), &[]));
        advice.push(KEEP_STRICT_ADVICE.into());
    }
    if verdicts.iter().any(|verdict| !verdict.flagged.is_empty()) {
        advice.push(KEEP_FLAGGED_ADVICE.into());
    }
    if advice.is_empty() {
        advice.push(KEEP_ADVICE.into());
    }
    advice
}

fn answer(run: &Run, state: &State, step: Step, max_lines: usize) -> Option<String> {
    let node = &state[step];
    let text = run
        .text(node.round.answer.as_ref())
        .unwrap_or_else(|error| format!("{error:#}"));
    let mut lines = text.trim().lines();
    let mut shown = lines
        .by_ref()
        .take(max_lines)
        .collect::<Vec<_>>()
        .join("\n");
    if node.spec.kind == Kind::Command && !shown.is_empty() {
        shown = textwrap::indent(&shown, "    ");
    }
    if let (more @ 1.., Some(answer)) = (lines.count(), &node.round.answer) {
        shown += &format!(
            "\n\n… and {more} more lines, in {}",
            run.path(&answer.file).display()
        );
    }
    let status = state.step_status(step);
    let heading = if status == StepStatus::Done || node.phase == Phase::Finalist {
        node.id().into()
    } else {
        format!("{} ({})", node.id(), status.name())
    };
    (!shown.is_empty() || status == StepStatus::Failed)
        .then(|| format!("## {}\n\n{shown}", escape(&heading)))
}
