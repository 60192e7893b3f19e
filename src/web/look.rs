//! The routes that only read.

use super::site::{Selector, Site, shown_step};
use super::{comments, start};
use crate::engine::{State, Step};
use crate::model::{RunStatus, log_name, parts_of};
use crate::store::Run;
use crate::view::web::changes::ChangesOf;
use crate::view::web::inbox::Filter;
use crate::view::web::log::Range;
use crate::view::web::{self, attempt, changes, html, inbox, log, saved};
use crate::view::{report, run_list};
use anyhow::{Result, bail};
use serde_json::{Value as Json, json};
use std::path::PathBuf;

pub fn look(
    site: &Site,
    view: &str,
    selector: &Selector,
    filter: &Filter,
    range: Range,
) -> Result<Json> {
    match view {
        "projects" => {
            let describe = |root: &PathBuf| json!({ "root": root.to_string_lossy(), "name": run_list::project_name(root) });
            Ok(site.roots()?.iter().map(describe).collect())
        }
        "waiting" => Ok(inbox::waiting(&site.entries(&site.roots()?))),
        "inbox" => {
            let roots = match selector.project {
                Some(_) => vec![site.project(selector)?.root],
                None => site.roots()?,
            };
            Ok(inbox::list(&site.entries(&roots), filter))
        }
        "playbooks" => start::playbooks(&site.project(selector)?),
        "inputs" => start::inputs(&site.project(selector)?, &selector.playbook),
        "comments" => comments::unread(&site.run(selector)?),
        "same_ticket" => {
            let run = site.run(selector)?;
            let entries = site.entries(&[site.project(selector)?.root]);
            Ok(inbox::of_same_ticket(&entries, &run))
        }
        _ => look_at_run(site, view, selector, range),
    }
}

fn look_at_run(site: &Site, view: &str, selector: &Selector, range: Range) -> Result<Json> {
    let run = &site.run(selector)?;
    let state = &run.state()?;
    let step = || shown_step(state, selector.step.as_deref().unwrap_or_default());
    let number = selector.attempt.unwrap_or(0);
    match view {
        "run" => {
            let mut described = web::run::run(run, state);
            described["ends_server"] = site.ends_with(run).into();
            if site.ends_with(run) && state.status == RunStatus::Running {
                site.set_copy_due(true);
            }
            Ok(described)
        }
        "attempt" => Ok(attempt::attempt(run, state, step()?, number, &run.logs())),
        "brief" => Ok(attempt::brief(run, state, step()?, number)),
        "log" => Ok(log::piece(
            run,
            &find_log(run, state, step()?, selector),
            range,
        )),
        "changes" => {
            let whose = match (&selector.step, selector.attempt) {
                (None, _) => ChangesOf::Run,
                (Some(_), None) => ChangesOf::Step(step()?),
                (Some(_), Some(number)) => ChangesOf::Attempt(step()?, number),
            };
            changes::changes(run, state, whose, selector.file.as_deref())
        }
        "draft" => attempt::draft(run, state, step()?),
        "report" => Ok(html(&report::markdown(run, state)).into()),
        "copy" => saved::copy(run, state).inspect(|_| site.set_copy_due(false)),
        _ => bail!("there is no such view"),
    }
}

/// Gives the name of the selected log, or an empty name if nothing has been written to it.
fn find_log(run: &Run, state: &State, step: Step, selector: &Selector) -> String {
    let number = selector.attempt.unwrap_or(0);
    let prefix = log_name(&state.file_stem(step), number, "");
    let files = run.logs();
    let mut parts = parts_of(&prefix, &files).into_iter();
    let found = parts.find(|(part, _)| *part == selector.log);
    found.map(|(_, name)| name.clone()).unwrap_or_default()
}
