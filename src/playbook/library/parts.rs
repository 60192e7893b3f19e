//! Finds the files that a playbook names: templates, schemas and subagents.

use super::files::{BUILT_IN, stem, tidy};
use super::{Library, Origin};
use crate::model::{Problem, Source, nearest};
use anyhow::{Result, bail, ensure};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

impl Library {
    /// The folders in which the templates of `playbook` are looked up. flow's own have no playbook.
    fn template_folders(&self, playbook: Option<&Source>) -> Vec<PathBuf> {
        let pack = playbook.and_then(|playbook| self.roots.pack(&playbook.path));
        let overriding = self
            .homes()
            .filter(|(origin, _)| *origin != Origin::BuiltIn);
        let overriding = overriding.map(|(_, home)| {
            home.join("templates")
                .join(pack.map_or("", |(pack, _)| pack))
        });
        let beside = playbook
            .into_iter()
            .flat_map(|playbook| playbook.path.ancestors().skip(1).take(2));
        let beside = beside.filter(|home| pack.is_none_or(|(_, folder)| home.starts_with(folder)));
        overriding
            .chain(
                beside
                    .chain([Path::new(BUILT_IN)])
                    .map(|home| home.join("templates")),
            )
            .collect()
    }

    /// Passes over the files in `including`, so that an override can extend what it overrides.
    pub fn template(
        &self,
        name: &str,
        playbook: Option<&Source>,
        including: &[PathBuf],
    ) -> Result<Rc<Source>> {
        let leaves = || {
            Problem::new(format!("`{name}` leaves the templates folder"))
                .help("keep the file under `templates/`, and name it from there")
        };
        ensure!(
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
            leaves()
        );
        let folders = self.template_folders(playbook);
        let mut is_circular = false;
        for folder in &folders {
            let path = tidy(&folder.join(name));
            if including.contains(&path) {
                is_circular = true;
                continue;
            }
            if !self.frozen
                && let (Ok(real), Ok(inside)) = (path.canonicalize(), folder.canonicalize())
            {
                ensure!(real.starts_with(inside), leaves());
            }
            if let Some(source) = self.read(&path)? {
                return Ok(source);
            }
        }
        ensure!(
            !is_circular,
            Problem::new(format!("template `{name}` includes itself")).help("break the circle")
        );
        let names_in = |folder: &PathBuf| {
            let files = self.files_below(folder).into_iter();
            files
                .filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned()))
                .collect::<Vec<_>>()
        };
        let known: Vec<String> = folders.iter().flat_map(names_in).collect();
        let problem = Problem::unknown("template", name, known.iter().map(String::as_str));
        bail!(
            if nearest(name, known.iter().map(String::as_str)).is_some() {
                problem
            } else {
                problem.help(format!(
                    "create `templates/{name}` beside the playbook, or `.flow/templates/{name}`"
                ))
            }
        )
    }

    /// Like a template, but it may also lie beside the playbook.
    pub fn schema(&self, name: &str, playbook: &Source) -> Result<Rc<Source>> {
        self.template(name, Some(playbook), &[])
            .or_else(|missing| self.read(&self.beside(playbook, name)?)?.ok_or(missing))
    }

    /// The files that may declare the subagent `name`, likeliest first.
    pub fn subagent_files(&self, name: &str) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for folder in &self.roots.subagents {
            let kept = || {
                self.read
                    .borrow()
                    .keys()
                    .filter(|path| path.starts_with(folder))
                    .cloned()
                    .collect()
            };
            let mut below: Vec<PathBuf> = if self.frozen {
                kept()
            } else {
                self.files_below(folder)
            };
            below.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
            below.sort_by_key(|path| stem(path) != name);
            files.extend(below);
        }
        files
    }
}
