//! The tables of docs/providers.md, which have their columns in the same order.

use crate::docs::page;
use crate::support::Agent;

/// Whether the row that starts with `row` says yes for this program.
pub fn documented(agent: Agent, row: &str) -> bool {
    let cells = column(&format!("`{}`", agent.name()));
    let found = cells.iter().find(|(title, _)| title.starts_with(row));
    let (_, cell) = found.unwrap_or_else(|| panic!("docs/providers.md has no row {row:?}"));
    cell.starts_with("yes")
}

/// The title and the cell of each row under this heading.
pub fn column(heading: &str) -> Vec<(String, String)> {
    let mut position = None;
    let mut rows = Vec::new();
    for line in page("docs/providers.md").lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        if !line.starts_with('|') {
            position = None;
        } else if line.starts_with("| |") {
            position = cells.iter().position(|cell| *cell == heading);
        } else if let Some(position) = position.filter(|_| !line.starts_with("|--")) {
            rows.push((cells[1].into(), cells[position].into()));
        }
    }
    rows
}
