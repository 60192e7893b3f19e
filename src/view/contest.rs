//! A contest's entrants, side by side.

use super::markdown::{escape, table};
use super::words;
use crate::engine::{Phase, State, Step};
use crate::store::Run;
use crate::workspace::changed_lines;
use jiff::Timestamp;

/// Returns a Markdown table with a row for each entrant, and then why the winner has won.
pub fn standings(run: &Run, state: &State, contest: Step) -> String {
    let headings = [
        "Entrant", "Agent", "Result", "Lines", "Time", "Cost", "Patch",
    ];
    let mut rows = vec![headings.map(String::from).to_vec()];
    for &entrant in &state[contest].children {
        let node = &state[entrant];
        let changes = node
            .history
            .attempts
            .iter()
            .flat_map(|attempt| &attempt.changes);
        let lines = changed_lines(&run.blobs(), &crate::model::net(changes));
        let lines = lines.ok().filter(|_| node.terms().scope().is_some());
        let time =
            words::elapsed(node, state.clock.at_work_until(Timestamp::now())).map(words::duration);
        // A rehearsal's folder is thrown away.
        let patch = node
            .history
            .files
            .patch
            .clone()
            .filter(|_| !state.header.rehearsal);
        rows.push(vec![
            node.item_id().into(),
            agent(state, entrant),
            result(state, entrant).into(),
            lines.map(|lines| lines.to_string()).unwrap_or_default(),
            time.unwrap_or_default(),
            words::step_cost(state, node.history.spending.cost),
            patch.unwrap_or_default(),
        ]);
    }
    let verdict = state.winner(contest).map(|winner| {
        let reason = state[contest].round.contest.reason();
        escape(&format!("\n{} won: {reason}\n", state[winner].id()))
    });
    table(&rows) + &verdict.unwrap_or_default()
}

/// Returns `PROVIDER:MODEL`, or nothing for an entrant that is no agent.
pub fn agent(state: &State, entrant: Step) -> String {
    let node = &state[entrant];
    let parts = [node.provider(), node.model()].into_iter().flatten();
    parts.cloned().collect::<Vec<_>>().join(":")
}

pub fn result(state: &State, entrant: Step) -> &'static str {
    let node = &state[entrant];
    let has_won = state
        .contest_of(entrant)
        .and_then(|contest| state.winner(contest))
        == Some(entrant);
    match node.phase {
        _ if has_won => "won",
        Phase::Finalist => "passed",
        Phase::Skipped(_) if state.has_lost_contest(entrant) => "lost",
        _ => words::status(state, entrant),
    }
}
