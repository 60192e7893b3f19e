use super::distribution::Distribution;
use super::imports::imported_modules;
use super::requirement::Requirement;
use crate::attempt::dependencies::python::{MANIFESTS, ask_program, python};
use crate::attempt::{Attempt, StepChanges, Workspace};
use crate::disk::read_plain;
use crate::folder::digest;
use crate::model::{STATE, private_folders};
use crate::workspace::Snapshot;
use crate::workspace::worktree::{Installed, Python};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

/// The user's site is only on `sys.path` once something has been installed there.
const SEARCH_PATH: &[&str] = &[
    "python3",
    "-c",
    r#"import site, sys; print(site.getusersitepackages(), *sys.path, sep="\n")"#,
];

/// These list packages too, although flow installs nothing from them.
const OTHER_MANIFESTS: [&str; 3] = ["environment.yml", "environment.yaml", "tox.ini"];

/// The shared Python as the run has found it. It is kept in the run's folder, so that it also holds
/// after a resume.
#[derive(Serialize, Deserialize)]
struct SharedPackages {
    search_path: Vec<PathBuf>,
    names: BTreeSet<String>,
}

/// Notes which packages the shared Python has, unless the run has done so. Call this before an
/// agent or a command starts.
pub async fn note_shared_packages(attempt: &Attempt<'_>, workspace: &Workspace) -> Result<()> {
    if attempt.request.tooling.checks.is_empty() || !has_python_code(workspace) {
        return Ok(());
    }
    // No other step may start to install before the note is complete.
    let _noting = attempt.host.noting_packages.lock().await;
    let name = note_name(attempt);
    if attempt.folder().path(&name).exists() {
        return Ok(());
    }
    let said = ask_program(attempt, SEARCH_PATH).await?;
    let mut search_path: Vec<PathBuf> = said.lines().map(Into::into).collect();
    search_path.retain(|it| it.is_absolute() && !it.starts_with(attempt.checkout_root()));
    let installed = Distribution::all_in(&search_path).into_iter();
    let names = installed.map(|package| package.name).collect();
    let note = serde_json::to_vec(&SharedPackages { search_path, names })?;
    attempt.folder().write(&name, &note)
}

/// Gives a sentence for each package that the run has installed into the shared Python, that a file
/// which it has changed imports, and that no manifest accounts for.
pub async fn undeclared_packages(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    changes: &StepChanges<'_>,
) -> Result<Vec<String>> {
    let before = attempt.terms().checks.then(|| read_note(attempt));
    let Some(before) = before.flatten() else {
        return Ok(Vec::new());
    };
    let mut installed = Distribution::all_in(&before.search_path);
    let is_new = |package: &&Distribution| !before.names.contains(&package.name);
    if !installed.iter().any(|package| is_new(&package)) {
        return Ok(Vec::new());
    }
    let workspaces = attempt.workspaces();
    let checkout = workspaces.snapshot_of(attempt.checkout().await?).await?;
    if matches!(python(attempt, &checkout).await?, Python::Virtualenv(_))
        || Installed::find(attempt.checkout_root(), &checkout).has_virtualenv()
    {
        return Ok(Vec::new());
    }

    // The project itself is no dependency, and its manifests say what it needs now.
    let root = &workspace.runner.root;
    let mut own_trees = private_folders();
    own_trees.extend([root.clone(), attempt.checkout_root().into()]);
    installed.retain(|package| !package.is_from(&own_trees));

    let tree = match &workspace.tracked {
        Some(tracked) => tracked.tree.clone(),
        None => workspaces.destination(&attempt.request.workspace).await?,
    };
    let files = workspaces.snapshot_of(tree).await?;
    let declared = with_what_they_pull_in(listed(attempt, root, &files), &installed);

    let run_changes = attempt.run_changes();
    let mut changed = changes.paths();
    changed.extend(run_changes.iter().map(|change| change.path.as_str()));
    changed.retain(|path| path.ends_with(".py"));
    let imports: Vec<_> = changed
        .into_iter()
        .map(|path| (path, outside_imports(root, path)))
        .collect();

    let mut sentences = BTreeSet::new();
    for package in installed.iter().filter(is_new) {
        let name = &package.name;
        if declared.contains(name) {
            continue;
        }
        let modules = package.modules();
        if let Some((path, _)) = imports.iter().find(|(_, it)| !it.is_disjoint(&modules)) {
            sentences.insert(format!(
                "you installed `{name}`, and no manifest lists it, though {path} imports it"
            ));
        }
    }
    Ok(sentences.into_iter().collect())
}

fn note_name(attempt: &Attempt) -> String {
    let repo = digest(attempt.repo().name().unwrap_or_default().as_bytes());
    format!("{STATE}/python-{}.json", &repo[..12])
}

fn read_note(attempt: &Attempt) -> Option<SharedPackages> {
    let note = attempt.folder().read(&note_name(attempt)).ok()?;
    serde_json::from_slice(&note).ok()
}

/// A command whose changes are not measured has no list of files, and making one would slow it.
fn has_python_code(workspace: &Workspace) -> bool {
    match workspace.tracked.as_ref().and_then(|it| it.base.as_ref()) {
        Some(base) => {
            let mut paths = base.snapshot.paths();
            paths.any(|path| path.ends_with(".py") || MANIFESTS.contains(&path))
        }
        None => MANIFESTS
            .iter()
            .any(|name| workspace.runner.root.join(name).exists()),
    }
}

fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_list = name.ends_with(".txt") || name.ends_with(".in");
    (is_list && path.contains("requirements"))
        || MANIFESTS.contains(&name)
        || OTHER_MANIFESTS.contains(&name)
}

/// Gives what the manifests ask for. A package that `install` or `setup` names counts too, since a
/// fresh clone gets it.
fn listed(attempt: &Attempt, root: &Path, files: &Snapshot) -> Vec<Requirement> {
    let mut listed = Vec::new();
    for path in files.paths().filter(|path| is_manifest(path)) {
        let text = read_plain(&root.join(path)).unwrap_or_default();
        listed.extend(Requirement::all_in(&text));
    }
    let request = attempt.request;
    let commands = request
        .tooling
        .install
        .iter()
        .chain(&request.worktree.setup);
    let words = commands.flat_map(|command| command.split([' ', '\n', '"', '\'']));
    listed.extend(words.flat_map(Requirement::parse));
    listed
}

/// Gives the names of the `pending` packages, and of all that these need in turn.
fn with_what_they_pull_in(
    mut pending: Vec<Requirement>,
    installed: &[Distribution],
) -> HashSet<String> {
    let mut seen = HashSet::new();
    while let Some(wanted) = pending.pop() {
        if seen.insert(wanted.clone()) {
            let packages = installed.iter().filter(|it| it.name == wanted.name);
            pending.extend(packages.flat_map(|it| it.requirements(wanted.extra.as_deref())));
        }
    }
    seen.into_iter().map(|wanted| wanted.name).collect()
}

/// Gives the modules that the file at `path` imports, except for the project's own.
fn outside_imports(root: &Path, path: &str) -> BTreeSet<String> {
    let file = root.join(path);
    let mut modules = imported_modules(&read_plain(&file).unwrap_or_default());
    let mut homes = vec![root.to_owned(), root.join("src")];
    // A file inside a package does not find its neighbours by their bare names.
    if !file.with_file_name("__init__.py").exists() {
        homes.extend(file.parent().map(Into::into));
    }
    modules.retain(|module| {
        let top = module.split('.').next().unwrap_or(module);
        let files = [format!("{top}.py"), format!("{top}/__init__.py")];
        !homes
            .iter()
            .any(|home| files.iter().any(|file| home.join(file).exists()))
    });
    modules
}
