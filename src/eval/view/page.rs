//! One HTML file that needs nothing else, and has no script.

use super::plot::plot;
use super::words::{self, escaped};
use crate::eval::score::Scores;
use crate::eval::{Grade, TrialResult};
use indexmap::IndexMap;

const STYLE: &str = include_str!("page.css");

pub fn page(scores: &Scores) -> String {
    let title = format!("Eval: {}", escaped(&scores.eval));
    let cells = |row: Vec<String>| row.iter().map(|cell| escaped(cell)).collect();
    let summary = table(words::table(scores).into_iter().map(cells).collect());
    let mut comparisons = list(scores.comparisons.iter().map(words::comparison));
    if !scores.comparisons.is_empty() {
        comparisons = format!(
            "<h2>Comparisons</h2>\n{comparisons}\n<p class=\"aside\">Each p-value is from an exact sign test, \
             and is adjusted for the number of comparisons.</p>"
        );
    }
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
<h1>{title}</h1>
{summary}
{notes}
<h2>Resolved against cost</h2>
<div class="wide">{plot}</div>
<p class="aside">A bar is a 95% interval. A point is hollow if some of its cost is unknown.</p>
{comparisons}
<h2>Cases</h2>
{cases}
<p class="aside">✓ resolved, ✗ unresolved, ! unresolved though its run succeeded, ? a fault. Each leads to its logs.</p>
</html>
"#,
        notes = list(words::notes(scores).into_iter()),
        plot = plot(&scores.contenders),
        cases = cases(scores),
    )
}

fn list(items: impl Iterator<Item = String>) -> String {
    let item = |text: String| {
        let text = escaped(&text);
        let parts = text.split('`').enumerate();
        let marked = parts.map(|(index, part)| match index % 2 {
            1 => format!("<b>{part}</b>"),
            _ => part.into(),
        });
        format!("<li>{}</li>", marked.collect::<String>())
    };
    format!("<ul>{}</ul>", items.map(item).collect::<String>())
}

/// The cells are HTML, and the first row is the head.
fn table(rows: Vec<Vec<String>>) -> String {
    let mut html = String::new();
    for (index, row) in rows.iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        let cells = row.iter().map(|cell| format!("<{tag}>{cell}</{tag}>"));
        html += &format!("<tr>{}</tr>\n", cells.collect::<String>());
    }
    format!("<div class=\"wide\"><table>\n{html}</table></div>")
}

fn cases(scores: &Scores) -> String {
    let names = scores.contenders.iter().map(|score| escaped(&score.name));
    let mut rows = vec![std::iter::once("Case".into()).chain(names).collect()];
    let mut by_case: IndexMap<&str, Vec<String>> = IndexMap::new();
    for round in scores.trials.chunks(scores.contenders.len()) {
        let cells = by_case.entry(&round[0].case).or_default();
        cells.resize(round.len(), String::new());
        for (cell, trial) in cells.iter_mut().zip(round) {
            *cell += &mark(trial);
        }
    }
    for (case, cells) in by_case {
        rows.push([vec![escaped(case)], cells].concat());
    }
    table(rows)
}

fn mark(trial: &TrialResult) -> String {
    let (class, sign) = match trial.grade {
        Grade::Resolved => ("good", "✓"),
        Grade::Unresolved if trial.is_false_claim() => ("bad", "!"),
        Grade::Unresolved => ("bad", "✗"),
        _ => ("aside", "?"),
    };
    format!(
        r#"<a class="{class}" href="./{}/" title="{}">{sign}</a>"#,
        escaped(&trial.evidence),
        escaped(trial.reason.as_deref().unwrap_or(trial.grade.words()))
    )
}
