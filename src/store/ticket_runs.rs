//! Finds a run by the number of its issue or pull request.

use super::Run;

/// The newest of `runs`, which are oldest first, that `412`, `issue-412` or `pr-431` stands for.
pub fn newest_of<'a>(runs: &'a [Run], word: &str) -> Option<&'a Run> {
    let (kind, number) = word.split_once('-').unwrap_or(("", word));
    let number: u64 = number.parse().ok().filter(|_| !number.starts_with('0'))?;
    if !["", "issue", "pr"].contains(&kind) {
        return None;
    }
    let has_opened = |run: &Run| {
        let state = run.state();
        state.is_ok_and(|state| {
            state
                .branches
                .pull_requests()
                .any(|(_, pull)| pull.number == number)
        })
    };
    runs.iter().rev().find(|run| {
        let header = run.header().unwrap_or_default();
        let ticket = header.ticket.filter(|ticket| ticket.number() == number);
        ticket.is_some_and(|ticket| ticket.label().starts_with(kind))
            || (kind != "issue" && header.branch.is_some() && has_opened(run))
    })
}
