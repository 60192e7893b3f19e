//! The words that the terminal and the page share.

use crate::eval::score::{Claims, Comparison, Score, Scores};
use crate::text::{cost, count, dollars};
use crate::view::table::align;
use crate::view::words::{duration, line};
use std::time::Duration;

const NONE: &str = "–";

pub fn text(scores: &Scores) -> String {
    let safe = |row: Vec<String>| row.iter().map(|cell| line(cell, 100)).collect();
    let rows: Vec<Vec<String>> = table(scores).into_iter().map(safe).collect();
    let lines = |texts: Vec<String>| -> String {
        texts.iter().map(|text| line(text, 1000) + "\n").collect()
    };
    let parts = [
        align(&rows, None),
        lines(scores.comparisons.iter().map(comparison).collect()),
        lines(notes(scores)),
    ];
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("\n")
}

/// The table of scores, whose first row is the head.
pub(super) fn table(scores: &Scores) -> Vec<Vec<String>> {
    let has_proofs = scores.trials.iter().any(|trial| trial.proof.is_some());
    let by_proof: &[&str] = match has_proofs {
        true => &["When proven", "When unproven"],
        false => &[],
    };
    let head = [
        &[
            "Contender",
            "Resolved",
            "Rate",
            "95% interval",
            "False claims",
        ],
        by_proof,
        &["Cost per resolved", "Mean time", "Faults"],
    ];
    let rows = scores.contenders.iter().map(|score| row(score, has_proofs));
    std::iter::once(head.concat().into_iter().map(String::from).collect())
        .chain(rows)
        .collect()
}

fn row(score: &Score, has_proofs: bool) -> Vec<String> {
    let or_none = |text: Option<String>| text.unwrap_or_else(|| NONE.into());
    let interval = score
        .interval
        .map(|[low, high]| format!("{} to {}", percent(low), percent(high)));
    let price = cost(score.cost_per_resolved, score.cost_complete).filter(|_| score.resolved > 0);
    let time = score
        .mean_seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let faults = [
        (score.faults.provider, "provider"),
        (score.faults.install, "install"),
        (score.faults.run, "run"),
    ];
    let faults = faults.iter().filter(|(number, _)| *number > 0);
    let faults = faults.map(|(number, kind)| format!("{number} {kind}"));
    let share = |of: &Claims| match of.claims {
        0 => NONE.into(),
        claims => format!("{} of {claims}", of.false_claims),
    };
    let mut cells = vec![
        score.name.clone(),
        format!("{} of {}", score.resolved, score.tried),
        or_none(score.rate.map(percent)),
        or_none(interval),
        format!("{} of {}", score.false_claims, score.claims),
    ];
    if has_proofs {
        cells.extend([&score.proven, &score.unproven].map(share));
    }
    cells.extend([
        or_none(price),
        or_none(time.map(duration)),
        or_none(faults.reduce(|all, next| format!("{all}, {next}"))),
    ]);
    cells
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub(super) fn comparison(pair: &Comparison) -> String {
    let Comparison {
        first,
        second,
        wins,
        losses,
        ties,
        ..
    } = pair;
    let verdict = match &pair.better {
        Some(better) => format!("`{better}` resolves more"),
        None => "no clear difference".into(),
    };
    let p = match pair.p_adjusted {
        p if p < 0.001 => "p < 0.001".into(),
        p => format!("p = {p:.3}"),
    };
    format!(
        "`{first}` against `{second}`: {verdict} (better in {}, worse in {losses}, level in {ties}; {p})",
        count(*wins, "case")
    )
}

pub(super) fn notes(scores: &Scores) -> Vec<String> {
    let spent = match (scores.cost, scores.cost_complete) {
        (Some(known), true) => format!("The trials cost {}.", dollars(known)),
        (Some(known), false) => format!("The trials cost at least {}.", dollars(known)),
        (None, _) => "The cost of the trials is unknown.".into(),
    };
    [vec![spent], scores.notes.clone()].concat()
}

/// Escapes text for use in an HTML element or a quoted attribute.
pub(super) fn escaped(text: &str) -> String {
    let text = crate::text::printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
