//! A playbook's steps for programs that draw graphs.

use crate::engine::Kind;
use crate::runner::Row;
use std::collections::HashMap;

/// From, to, and whether it is a way back.
fn edges(rows: &[Row]) -> Vec<(usize, usize, bool)> {
    let positions: HashMap<&str, usize> =
        rows.iter().zip(0..).map(|(row, position)| (row.spec.id.as_str(), position)).collect();
    let mut edges = Vec::new();
    for (row, position) in rows.iter().zip(0..) {
        let group = row.spec.id.rsplit_once('/').map(|(group, _)| group).filter(|_| row.spec.needs.is_empty());
        let needs = row.spec.needs.iter().map(String::as_str).chain(group);
        edges.extend(needs.filter_map(|need| Some((*positions.get(need)?, position, false))));
        edges.extend(
            row.spec.revise.iter().filter_map(|target| Some((position, *positions.get(target.as_str())?, true))),
        );
    }
    edges
}

/// Holds nothing that either language would read as syntax.
fn label(row: &Row, line_break: &str) -> String {
    let role =
        row.spec.terms.role.iter().map(|role| {
            line_break.to_owned() + &role.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), " ")
        });
    row.spec.id.clone() + &role.collect::<String>()
}

pub fn mermaid(rows: &[Row]) -> String {
    let nodes = rows.iter().zip(0..).map(|(row, position)| match (row.spec.kind, label(row, "<br>")) {
        (Kind::Gate, label) => format!("  s{position}{{\"{label}\"}}\n"),
        (Kind::FanOut | Kind::Playbook, label) => format!("  s{position}[[\"{label}\"]]\n"),
        (_, label) => format!("  s{position}[\"{label}\"]\n"),
    });
    let edges = edges(rows)
        .into_iter()
        .map(|(from, to, back)| format!("  s{from} {} s{to}\n", if back { "-. revise .->" } else { "-->" }));
    ["flowchart TD\n".into()].into_iter().chain(nodes).chain(edges).collect()
}

pub fn dot(rows: &[Row]) -> String {
    let nodes = rows.iter().map(|row| {
        let shape = match row.spec.kind {
            Kind::Gate => "diamond",
            Kind::FanOut | Kind::Playbook => "box3d",
            _ => "box",
        };
        format!("  \"{}\" [label=\"{}\", shape={shape}];\n", row.spec.id, label(row, "\\n"))
    });
    let edges = edges(rows).into_iter().map(|(from, to, back)| {
        format!(
            "  \"{}\" -> \"{}\"{};\n",
            rows[from].spec.id,
            rows[to].spec.id,
            if back { " [label=revise, style=dashed]" } else { "" }
        )
    });
    ["digraph {\n".into()].into_iter().chain(nodes).chain(edges).chain(["}\n".into()]).collect()
}
