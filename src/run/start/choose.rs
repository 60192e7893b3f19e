//! Chooses the playbook of a new run, by its name or by the words of the task.

use super::options::Frontend;
use crate::config::Project;
use crate::model::{Problem, Source};
use crate::playbook::{Library, detect};
use anyhow::{Result, bail};
use std::rc::Rc;

/// Returns the playbook called `name`, or else the one that fits `task`, with the reason to show.
pub fn choose_playbook(
    library: &Library,
    project: &Project,
    name: Option<&str>,
    task: Option<&str>,
    frontend: &Frontend,
) -> Result<(Rc<Source>, String)> {
    match (name, task) {
        (Some(name), _) => {
            let source = library.playbook(name, None)?;
            let reason = library.origin(&source.path).describe(&source);
            Ok((source, reason))
        }
        (None, Some(task)) => {
            let (name, reason) = detect_playbook(project, task, frontend)?;
            Ok((library.named(&name)?, reason))
        }
        (None, None) => {
            let help = "give a playbook, a task or both, \
                        as in `flow run feature \"add CSV export\"`; `flow list` has the playbooks";
            bail!(Problem::new("there is nothing to run").help(help))
        }
    }
}

/// Returns the name of the playbook whose keywords fit `task` best, with the reason to show. If no
/// single playbook fits best, the user is asked, since flow never guesses.
pub fn detect_playbook(
    project: &Project,
    task: &str,
    frontend: &Frontend,
) -> Result<(String, String)> {
    // A run stores every file that its library has read, so the ranking gets a library of its own.
    let ranked = detect::rank(&Library::new(project)?, task)?;
    let leaders = detect::leaders(&ranked);
    let names: Vec<String> = leaders
        .iter()
        .map(|leader| leader.playbook.clone())
        .collect();
    let trouble = match leaders {
        [one] if one.score > 0 => {
            return Ok((
                one.playbook.clone(),
                format!("matched: {}", one.keywords.join(", ")),
            ));
        }
        [first, ..] if first.score > 0 => {
            let tied: Vec<String> = leaders
                .iter()
                .map(|leader| format!("{} ({})", leader.playbook, leader.keywords.join(", ")))
                .collect();
            format!(
                "the task fits several playbooks equally: {}",
                tied.join(", ")
            )
        }
        _ => "no playbook's keywords match the task".into(),
    };
    let picked = (frontend.ask_to_choose)(&format!("Which playbook, as {trouble}?"), &names);
    let help = format!(
        "name one, as in `flow run PLAYBOOK \"TASK\"`: {}",
        names.join(", ")
    );
    Ok((
        picked.ok_or(Problem::new(trouble).help(help))?,
        "your pick".into(),
    ))
}
