//! Fetches, pins and removes packs for `add`, `update`, `remove` and `run`.

use super::ask;
use crate::cli::exit::{STOPPED, SUCCESS};
use crate::config::{Config, ConfigEditor, Packs, Pin, Project};
use crate::disk::refuse_links;
use crate::model::Problem;
use crate::playbook::Library;
use crate::playbook::powers::Powers;
use crate::text::{printable, some_of};
use crate::view::{self, progress};
use anyhow::{Result, ensure};
use console::style;

/// Fetches each `(name, URL, ref)` in `wanted`, shows what would change, and pins all or none.
pub fn adopt(
    project: &Project,
    wanted: &[(&str, &str, Option<&str>)],
    is_agreed: bool,
) -> Result<u8> {
    let library = Library::new(project)?;
    let mut draft = ConfigEditor::open(project)?;
    let mut locked = Packs::locked(project)?;
    let before = draft.text();
    let mut changes = String::new();
    for &(name, url, rev) in wanted {
        let pin = Pin::fetch(name, url, rev, project)?;
        draft.set(&["packs", name], "url", Some(url))?;
        draft.set(&["packs", name], "rev", rev)?;
        match locked.0.insert(name.into(), pin.clone()) {
            Some(old) if old == pin => view::tell(format!("{name} is up to date.\n")),
            // If the old commit is gone, all that the new one holds is shown.
            old => {
                changes += &describe(
                    &library,
                    name,
                    old.filter(|old| old.ensure_fetched(name, project).is_ok()),
                    &pin,
                )?
            }
        }
    }
    view::print(&changes);
    if !changes.is_empty() && !is_agreed {
        ensure!(
            ask::is_possible(),
            Problem::new("nothing was changed, since nobody agreed to this").help("add --yes")
        );
        if !ask::confirm("A playbook runs its commands as you. Take this?") {
            return Ok(STOPPED);
        }
    }
    // The two files must agree, so neither is written if one would be refused.
    if draft.text() != before {
        refuse_links(&project.root, &project.config_file())?;
    }
    if !changes.is_empty() {
        locked.save(project)?;
        view::tell("Pinned in .flow/packs.lock. `flow list` has the playbooks.\n");
    }
    if draft.text() != before {
        project.write(&project.config_file(), &draft.text())?;
    }
    Ok(SUCCESS)
}

fn describe(library: &Library, name: &str, old: Option<Pin>, new: &Pin) -> Result<String> {
    let powers = |pin: &Pin| Powers::of(library, &pin.folder(name)?);
    let before = old.as_ref().map(powers).transpose()?.unwrap_or_default();
    let after = powers(new)?;
    let commits: Vec<&str> = old
        .iter()
        .chain([new])
        .map(|pin| &pin.commit[..12])
        .collect();
    let heading = style(printable(&format!(
        "{name}: {} at {}",
        new.url,
        commits.join(" → ")
    )))
    .bold();
    let gone = before
        .lines
        .difference(&after.lines)
        .map(|line| format!("{}\n", style(printable(&format!("- {line}"))).red()));
    let come = after
        .lines
        .difference(&before.lines)
        .map(|line| format!("{}\n", style(printable(&format!("+ {line}"))).green()));
    let files: std::collections::BTreeSet<&String> =
        before.files.keys().chain(after.files.keys()).collect();
    let files = some_of(
        files
            .into_iter()
            .filter(|&file| before.files.get(file) != after.files.get(file)),
    );
    let files = printable(&format!(
        "Files: {}",
        if files.is_empty() {
            "none differs"
        } else {
            &files
        }
    ));
    Ok(format!(
        "{heading}\n{}{files}\n\n",
        gone.chain(come).collect::<String>()
    ))
}

pub fn forget(project: &Project, name: &str) -> Result<()> {
    let mut draft = ConfigEditor::open(project)?;
    let mut locked = Packs::locked(project)?;
    draft.remove(&["packs"], name)?;
    locked.0.shift_remove(name);
    refuse_links(&project.root, &Packs::file(project))?;
    project.write(&project.config_file(), &draft.text())?;
    locked.save(project)?;
    view::tell(format!(
        "Removed the pack {name}. `flow check` finds any playbook that still uses it.\n"
    ));
    Ok(())
}

/// Fetches the locked packs. A failed fetch only warns, since the run may not need that pack.
pub fn fetch_locked(project: &Project, config: &Config) -> Result<()> {
    let locked = Packs::locked(project)?;
    locked.check_against(config)?;
    for (name, pin) in &locked.0 {
        _ = pin
            .ensure_fetched(name, project)
            .inspect_err(|error| view::tell(progress::warning(&format!("{error:#}"))));
    }
    Ok(())
}
