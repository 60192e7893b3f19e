use super::test;
use crate::cli::arguments::RunArg;
use crate::config::Project;
use crate::engine::State;
use crate::model::{Change, FOLDER, Facts, Problem, RepoId, RunStatus, net};
use crate::playbook::{Origin, stem};
use crate::store::Run;
use crate::view::{self, recording};
use crate::workspace::Tree;
use anyhow::{Result, bail, ensure};
use serde_json::json;
use std::fs;
use std::path::Path;

const MAX_SAMPLE: u64 = 8 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find(project)?;
    let state = run.state()?;
    ensure!(
        ![RunStatus::Running, RunStatus::Interrupted].contains(&state.status),
        "run {} has not finished",
        run.id
    );
    let (library, playbook) = crate::run::stored_playbook(&run, &state.sources)?;
    if matches!(
        library.origin(&playbook.path),
        Origin::BuiltIn | Origin::Pack(_)
    ) {
        let name = &state.header.playbook;
        bail!(
            Problem::new(format!(
                "a rehearsal lies beside its playbook, and `{name}` is not yours"
            ))
            .help(format!(
                "make one with `flow new NAME --from {name}`, and save a run of that"
            ))
        );
    }
    let rehearsals = playbook.path.with_file_name("rehearsals");
    let own = stem(&playbook.path);
    let name = if rehearsals.join(format!("{own}.toml")).exists() {
        format!("{own}.{}", run.id)
    } else {
        own
    };
    let file = rehearsals.join(format!("{name}.toml"));
    let samples = rehearsals.join(&name);
    ensure!(
        !file.exists() && !samples.exists(),
        "{} exists already; remove it to save the run again",
        project.shown(&samples)
    );

    crate::disk::refuse_links(&project.root, &file)?;

    let mut keys = recording::rehearsal(&run)?;
    fs::create_dir_all(&rehearsals)?;
    let draft = tempfile::tempdir_in(&rehearsals)?;
    let is_used = |repo: &str| {
        state
            .all_steps()
            .any(|step| state[step].terms().repo.name() == Some(repo))
    };
    let others = state
        .header
        .repos
        .iter()
        .filter(|(repo, _)| is_used(repo))
        .map(|(repo, facts)| (RepoId::Named(repo.clone()), facts));
    for (repo, facts) in [(RepoId::Project, &state.header.project)]
        .into_iter()
        .chain(others)
    {
        let (folder, table) = match repo.name() {
            Some(repo) => (
                Path::new("repos").join(crate::text::slug(repo)),
                &mut keys["repos"][repo],
            ),
            None => (facts.name.replace(['/', '.'], "_").into(), &mut keys),
        };
        table["checks"] = json!(facts.checks);
        if copy_as_it_was(
            &run,
            &state,
            &repo,
            facts,
            &rehearsals,
            &draft.path().join(&folder),
        )? {
            table["sample"] = json!(Path::new(&name).join(folder));
        }
    }
    fs::rename(draft.keep(), &samples)?;
    project.write(
        &file,
        &format!(
            "# Saved from a run. Its agents' answers are played back.\n{}",
            toml::to_string_pretty(&keys)?
        ),
    )?;
    view::tell(format!(
        "Saved {}, with a copy of the project beside it. Read both before you commit them.\n",
        project.shown(&file)
    ));
    test::play_all(project, &[playbook.path.display().to_string()])
}

/// Copies a repo's files without the run's changes, and gives whether there were any files.
fn copy_as_it_was(
    run: &Run,
    state: &State,
    repo: &RepoId,
    facts: &Facts,
    rehearsals: &Path,
    to: &Path,
) -> Result<bool> {
    let scratch = crate::disk::Temporary::new("sample")?;
    let snapshot = Tree::open(&facts.root, scratch.path(), run.blobs(), "")?.snapshot()?;
    let mut files: Vec<&str> = snapshot.paths().collect();
    files.retain(|file| {
        !file.starts_with(FOLDER)
            && !facts.root.join(file).starts_with(rehearsals)
            && !facts.root.join(file).is_symlink()
    });
    let size: u64 = files
        .iter()
        .filter_map(|file| facts.root.join(file).metadata().ok())
        .map(|file| file.len())
        .sum();
    ensure!(
        size <= MAX_SAMPLE,
        "{} is over the limit of {} for a rehearsal's sample; save a run in a small sample project",
        facts.name,
        bytesize::ByteSize(MAX_SAMPLE)
    );
    fs::create_dir_all(to)?;
    for file in &files {
        fs::create_dir_all(to.join(file).parent().unwrap_or(to))?;
        fs::copy(facts.root.join(file), to.join(file))?;
    }
    let made = state
        .changes
        .ledger()
        .iter()
        .filter(|delta| delta.repo == *repo)
        .flat_map(|delta| &delta.changes);
    run.blobs().apply(
        to,
        &net(made).iter().map(Change::reversed).collect::<Vec<_>>(),
    )?;
    Ok(fs::read_dir(to)?.next().is_some())
}
