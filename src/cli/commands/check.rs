use crate::cli::arguments::complete;
use crate::cli::exit::{REFUSED, SUCCESS};
use crate::cli::terminal::print_json;
use crate::config::{Config, Project};
use crate::document::Diagnostics;
use crate::model::Source;
use crate::playbook::rehearsal::Rehearsal;
use crate::playbook::{self, Library, Origin};
use crate::text::{count, printable};
use crate::view;
use anyhow::{Context, Result};
use serde_json::json;
use std::rc::Rc;

#[derive(clap::Args)]
pub struct Args {
    /// What to check [default: all that the project has]
    #[arg(value_name = "PLAYBOOK", add = complete::playbooks())]
    playbooks: Vec<String>,
    /// Print the diagnostics as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let mut diagnostics = Diagnostics::default();
    let checked = check(&args, project, &mut diagnostics);
    let is_sound = checked.is_ok() && diagnostics.errors() == 0;
    if args.json {
        let mut list = diagnostics.to_json();
        if let Err(error) = &checked {
            list.push(json!({
                "severity": "error",
                "message": format!("{error:#}"),
                "file": null,
                "line": null,
                "column": null,
                "help": null,
            }));
        }
        let playbooks = checked.unwrap_or_default();
        print_json(&json!({ "ok": is_sound, "playbooks": playbooks, "diagnostics": list }));
    } else {
        view::tell(diagnostics.render());
        let verdict = match diagnostics.warnings().len() {
            0 => "sound".into(),
            warnings => format!("valid, with {}", count(warnings, "warning")),
        };
        match (&checked?[..], diagnostics.errors()) {
            ([one], 0) => view::print(format!("{} is {verdict}\n", printable(one))),
            (all, 0) => view::print(format!("{} are {verdict}\n", count(all.len(), "playbook"))),
            (_, errors) => view::tell(format!("{}\n", count(errors, "error"))),
        }
    }
    Ok(if is_sound { SUCCESS } else { REFUSED })
}

/// Checks the chosen playbooks and their rehearsals, and gives the names of the playbooks' files.
fn check(args: &Args, project: &Project, diagnostics: &mut Diagnostics) -> Result<Vec<String>> {
    let library = Library::new(project)?;
    let config = Config::check(project, diagnostics)?;
    if diagnostics.errors() == 0 {
        crate::config::Packs::locked(project)?.check_against(&config)?;
    }
    crate::watch::WatchSettings::check(&config, &library, diagnostics);
    let sources = chosen(&library, project, &args.playbooks)?;
    for source in &sources {
        playbook::check(&library, &config, source, diagnostics);
        for path in Rehearsal::files(&library, source)
            .iter()
            .filter(|path| library.origin(path) != Origin::BuiltIn)
        {
            Rehearsal::check(&library, path, diagnostics)?;
        }
    }
    Ok(sources.iter().map(|source| source.name.clone()).collect())
}

/// Gives the named playbooks or, with no names, all in the library and in a pack's `playbooks/`.
pub fn chosen(library: &Library, project: &Project, names: &[String]) -> Result<Vec<Rc<Source>>> {
    if !names.is_empty() {
        // In a pack's repo, its own playbook is meant, and not a built-in one of that name.
        let find = |name: &String| {
            let found = library.playbook(name, None);
            if found.as_ref().is_ok_and(|found| {
                !matches!(library.origin(&found.path), Origin::User | Origin::BuiltIn)
            }) {
                return found;
            }
            let own = project
                .root
                .join("playbooks")
                .join(format!("{}.toml", name.trim_end_matches(".toml")));
            library.read(&own)?.map_or(found, Ok)
        };
        return names.iter().map(find).collect();
    }
    library.check_fetched(None)?;
    library.check_readable()?;
    let own = library
        .files_in(&project.root.join("playbooks"))
        .into_iter()
        .filter(|path| playbook::is_toml(path));
    let paths = own.chain(library.playbooks().into_iter().map(|(_, path)| path));
    paths
        .map(|path| {
            library
                .read(&path)?
                .with_context(|| format!("cannot read {}", path.display()))
        })
        .collect()
}
