//! Which answers a person may edit at a gate.

use super::{Graph, Phase, Step};
use crate::model::{Answer, Kind, MAX_ANSWER};

/// The steps whose answers a gate should offer for editing, if it shows the steps `shown`.
///
/// A text step that only lays out the answer of the step to revise stands for that answer, since
/// later steps go by the answer and not by the text.
pub fn to_offer(graph: &Graph, gate: Step, shown: &[String]) -> Vec<Step> {
    let source = graph
        .revise_target(gate)
        .filter(|&target| graph[target].spec.kind == Kind::Agent);
    let texts = source.map_or_else(Vec::new, |source| texts_between(graph, source, gate));
    let mut steps = Vec::new();
    for step in shown.iter().filter_map(|id| graph.find(id)) {
        if texts.contains(&step) {
            steps.extend(source);
        } else if graph[step].spec.kind == Kind::FanOut {
            steps.extend(graph.members(step));
        } else {
            steps.push(step);
        }
    }
    steps.retain(|&step| has_editable_answer(graph, step));
    steps.sort();
    steps.dedup();
    steps
}

/// The steps whose answers the gate offered when it last asked.
pub fn offered(graph: &Graph, gate: Step) -> impl Iterator<Item = Step> {
    let offered = graph[gate].history.question.editable.iter().copied();
    offered.filter(|&step| has_editable_answer(graph, step))
}

/// The steps between `source` and `gate`, if all of them are texts, which cost nothing to redo.
pub fn texts_between(graph: &Graph, source: Step, gate: Step) -> Vec<Step> {
    let mut between = &graph.downstream(vec![source]) & &graph.upstream(vec![gate]);
    between.retain(|step| ![source, gate].contains(step));
    if between.iter().all(|&it| graph[it].spec.kind == Kind::Text) {
        between.into_iter().collect()
    } else {
        Vec::new()
    }
}

fn has_editable_answer(graph: &Graph, step: Step) -> bool {
    let is_whole = |answer: &Answer| (1..=MAX_ANSWER as u64).contains(&answer.bytes);
    graph[step].phase == Phase::Done && graph[step].round.answer.as_ref().is_some_and(is_whole)
}
