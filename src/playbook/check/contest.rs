//! Refuses what does not go with `pick`.

use crate::config::Isolation;
use crate::document::Diagnostics;
use crate::model::{Kind, Pick, Problem};
use crate::playbook::PlannedStep;
use crate::playbook::keys::PlaybookKeys;

pub fn check(step: &PlannedStep, playbook: &PlaybookKeys, diagnostics: &mut Diagnostics) {
    let keys = &step.keys;
    let Some(pick) = keys.pick.located() else {
        return;
    };
    let workspace = playbook.workspace.get();
    let never_isolates = workspace.and_then(|keys| keys.isolation.get()) == Some(&Isolation::Never);
    let may_write = keys.may_write(&playbook.roles);
    let refusals = [
        (
            !keys.for_each.is_set(),
            "`pick` chooses among the instances of a fan-out",
            "add `for_each`, with an item for each entrant",
        ),
        (
            step.kind != Kind::Agent && !may_write,
            "`pick` is for agents, or for a command or a playbook that has `edit`",
            "say what the entrants may change, as in `edit = \"**\"`",
        ),
        (
            step.has_gate(),
            "an entrant of a contest cannot hold a gate",
            "put the gate before or after the step",
        ),
        (
            step.kind == Kind::Agent && !may_write && pick.pick == Pick::Smallest,
            "`smallest` counts changed lines, and this step changes no file",
            "pick with `\"ask\"` or a judge",
        ),
        (
            may_write && never_isolates,
            "`pick` needs a worktree for each entrant, and the playbook has `isolation = \"never\"`",
            "remove one of the two",
        ),
    ];
    if let Some((_, message, help)) = refusals.into_iter().find(|(is_so, ..)| *is_so) {
        diagnostics.error(&pick.span, Problem::new(message).help(help));
    }
    for (key, span) in [("swarm", keys.swarm.span()), ("reuse", keys.reuse.span())] {
        if let Some(span) = span {
            let problem = Problem::new(format!("`{key}` and `pick` exclude each other"));
            let help = "the entrants of a contest see nothing of each other: remove one of the two";
            diagnostics.error(span, problem.help(help));
        }
    }
    if let Some(role) = keys.pick_judge().and_then(|judge| judge.role.located())
        && playbook.roles.named(role).is_none()
    {
        diagnostics.unknown(&role.span, "role", role, playbook.roles.names());
    }
}
