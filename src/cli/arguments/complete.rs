//! Lists the values that a shell offers to complete an argument.

use crate::config::Project;
use crate::playbook::Library;
use crate::store::Runs;
use clap_complete::{ArgValueCandidates, CompletionCandidate};

fn candidates(names: fn(&Project) -> Vec<String>) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        Project::here()
            .iter()
            .flat_map(names)
            .map(CompletionCandidate::new)
            .collect()
    })
}

pub fn playbooks() -> ArgValueCandidates {
    candidates(|project| {
        let Ok(library) = Library::new(project) else {
            return Vec::new();
        };
        let files = library
            .files_in(&project.cwd)
            .into_iter()
            .filter(|path| crate::playbook::is_toml(path))
            .map(|path| project.shown(&path));
        library
            .playbooks()
            .into_iter()
            .map(|(name, _)| name)
            .chain(files)
            .collect()
    })
}

pub fn runs() -> ArgValueCandidates {
    candidates(|project| {
        Runs::of(&project.root)
            .list()
            .into_iter()
            .rev()
            .map(|run| run.id)
            .collect()
    })
}
