//! The errors for a playbook or a template that is not found, with what may have been meant.

use super::files::{files_below, files_in, is_toml, stem};
use crate::model::{Problem, nearest};
use std::path::{Path, PathBuf};

/// `file` is `name` with its extension, `folder` is where it was first looked for, and `known` has
/// the playbooks that have a name.
pub fn playbook(name: &str, file: &str, folder: &Path, known: &[String]) -> Problem {
    let own_stem = stem(file.as_ref());
    let files = files_in(folder).into_iter().filter(|path| is_toml(path));
    let nearby: Vec<String> = files
        .map(|path| stem(&path))
        .filter(|near| strsim::osa_distance(near, &own_stem) <= 2)
        .collect();
    let wanted = file.trim_end_matches(".toml");
    let candidates = known.iter().chain(&nearby).map(String::as_str);
    let mut problem = Problem::unknown("playbook", wanted, candidates);
    problem.message = format!("unknown playbook `{name}`");

    // A pack's playbook is often asked for without its pack.
    let bare_names = known
        .iter()
        .map(|known| known.rsplit('/').next().unwrap_or(known));
    if let Some(bare) = nearest(wanted, bare_names)
        && known.iter().all(|known| known != bare)
    {
        let ending = format!("/{bare}");
        let mut in_packs = known.to_vec();
        in_packs.retain(|known| known.ends_with(&ending));
        let alternatives = in_packs.join("` or `");
        return problem.help(format!("did you mean `{alternatives}`?"));
    }
    problem
}

pub fn template(name: &str, folders: &[PathBuf]) -> Problem {
    let mut known = Vec::new();
    for folder in folders {
        for path in files_below(folder) {
            let below = path.strip_prefix(folder).ok().and_then(Path::to_str);
            known.extend(below.map(String::from));
        }
    }
    let names = || known.iter().map(String::as_str);
    let problem = Problem::unknown("template", name, names());
    if nearest(name, names()).is_some() {
        return problem;
    }
    problem.help(format!(
        "create `templates/{name}` beside the playbook, or `.flow/templates/{name}`"
    ))
}
