//! A playbook's steps for programs that draw graphs.

use crate::model::{BlueprintStep, Kind};
use std::collections::HashMap;

/// Returns each edge's two positions in `steps`, and whether it is the way back of a `revise`.
fn edges(steps: &[BlueprintStep]) -> Vec<(usize, usize, bool)> {
    let positions: HashMap<&str, usize> = steps
        .iter()
        .zip(0..)
        .map(|(step, position)| (step.spec.id.as_str(), position))
        .collect();
    let mut edges = Vec::new();
    for (step, position) in steps.iter().zip(0..) {
        let group = step
            .spec
            .id
            .rsplit_once('/')
            .map(|(group, _)| group)
            .filter(|_| step.spec.needs.is_empty());
        let needs = step.spec.needs.iter().map(String::as_str).chain(group);
        edges.extend(needs.filter_map(|need| Some((*positions.get(need)?, position, false))));
        edges.extend(
            step.spec
                .revise
                .iter()
                .filter_map(|target| Some((position, *positions.get(target.as_str())?, true))),
        );
    }
    edges
}

/// The label holds nothing that Mermaid or DOT would read as syntax.
fn label(step: &BlueprintStep, line_break: &str) -> String {
    let role = step.spec.terms.role.iter().map(|role| {
        line_break.to_owned()
            + &role.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), " ")
    });
    step.spec.id.clone() + &role.collect::<String>()
}

pub fn mermaid(steps: &[BlueprintStep]) -> String {
    let nodes =
        steps.iter().zip(0..).map(
            |(step, position)| match (step.spec.kind, label(step, "<br>")) {
                (Kind::Gate, label) => format!("  s{position}{{\"{label}\"}}\n"),
                (Kind::FanOut | Kind::Playbook, label) => format!("  s{position}[[\"{label}\"]]\n"),
                (_, label) => format!("  s{position}[\"{label}\"]\n"),
            },
        );
    let edges = edges(steps).into_iter().map(|(from, to, back)| {
        let arrow = if back { "-. revise .->" } else { "-->" };
        format!("  s{from} {arrow} s{to}\n")
    });
    format!("flowchart TD\n{}", String::from_iter(nodes.chain(edges)))
}

pub fn dot(steps: &[BlueprintStep]) -> String {
    let nodes = steps.iter().map(|step| {
        let shape = match step.spec.kind {
            Kind::Gate => "diamond",
            Kind::FanOut | Kind::Playbook => "box3d",
            _ => "box",
        };
        format!(
            "  \"{}\" [label=\"{}\", shape={shape}];\n",
            step.spec.id,
            label(step, "\\n")
        )
    });
    let edges = edges(steps).into_iter().map(|(from, to, back)| {
        format!(
            "  \"{}\" -> \"{}\"{};\n",
            steps[from].spec.id,
            steps[to].spec.id,
            if back {
                " [label=revise, style=dashed]"
            } else {
                ""
            }
        )
    });
    format!("digraph {{\n{}}}\n", String::from_iter(nodes.chain(edges)))
}
