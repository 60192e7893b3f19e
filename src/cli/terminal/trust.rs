//! Shows what a project asks for beyond the sandbox, and has the user agree to it.

use super::ask;
use crate::config::{GrantKind, Project, Trust};
use crate::text::printable;
use crate::view;
use anyhow::Result;

pub const QUESTION: &str = "Do you trust this project with that?";

/// Describes what the user has not agreed to yet. Nothing is cut short, so that nothing is hidden.
pub fn describe(trust: &Trust) -> String {
    let mut text = "This project asks for more than the sandbox allows:\n".to_owned();
    for grant in trust.pending() {
        let effect = match grant.kind {
            GrantKind::Notify | GrantKind::Forge => "runs outside the sandbox",
            GrantKind::Repo => "is opened to its steps",
            GrantKind::Provider => "gets the logins, hosts and folders that it names",
        };
        let value = textwrap::indent(&grant.value, "      ");
        text += &format!("  {} {effect}:\n{value}\n", grant.key);
    }
    printable(&text)
}

/// Asks whether the user trusts the project. With nobody to ask, the answer is no.
pub fn ask_for(trust: &Trust) -> bool {
    if ask::is_possible() {
        view::tell(describe(trust));
    }
    ask::confirm(QUESTION)
}

/// Whether flow may try these commands in the checkout, where no sandbox confines them. A check can
/// run any file of the repo, so the user's answer holds for this time only.
pub fn may_try(project: &Project, commands: &[String]) -> Result<bool> {
    if commands.is_empty() || !Trust::is_needed(project)? {
        return Ok(true);
    }
    if ask::is_possible() {
        let listed = textwrap::indent(&commands.join("\n"), "    ");
        view::tell(printable(&format!(
            "These commands run the project's code outside your sandbox:\n{listed}\n"
        )));
    }
    Ok(ask::confirm("Run them?"))
}
