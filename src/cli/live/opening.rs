//! Prints the summary that each run opens with.

use crate::config::Project;
use crate::model::{Mode, RepoId, RunStatus};
use crate::run::Launch;
use crate::store::Runs;
use crate::text::{printable, some_of};
use crate::view::words::line;
use crate::view::{self, blueprint, progress, table};
use console::style;
use indexmap::IndexSet;

/// Only this many of the latest runs are read to see whether they are paused.
const RECENT_RUNS: usize = 10;

pub fn print(launch: &Launch, project: &Project) {
    let header = &launch.initial_state.header;
    let settings = &launch.initial_state.settings;
    let agents = || {
        launch
            .rows
            .iter()
            .filter(|row| !row.is_off_team)
            .flat_map(|row| &row.agents)
    };
    let providers: IndexSet<&str> = agents()
        .filter_map(|agent| agent.provider.as_deref())
        .collect();
    let team: IndexSet<&str> = agents().filter_map(|agent| agent.role.as_deref()).collect();
    let has_agents = !providers.is_empty();
    let free = launch
        .preflight
        .free_memory
        .map(|free| format!(", {} free", bytesize::ByteSize(free)))
        .unwrap_or_default();
    let pace = if settings.mode == Mode::Safe {
        "one agent".into()
    } else {
        crate::text::count(settings.limits.parallel, "step")
    };
    let checks = match &header.project.checks[..] {
        [] => "none known".into(),
        checks => checks.join("; "),
    };
    let is_set_up = header.rehearsal || project.config_file().exists();
    let repos = some_of(
        [&header.project.name]
            .into_iter()
            .chain(header.repos.keys()),
    );
    let rows = [
        (
            "playbook",
            format!("{} ({})", header.playbook, launch.playbook_reason),
        ),
        (
            "provider",
            if header.rehearsal {
                "none: this is a rehearsal, and the agents are scripted".into()
            } else {
                some_of(providers)
            },
        ),
        (
            "mode",
            format!("{}: {pace} at a time{free}", settings.mode.name()),
        ),
        ("workers", workers(launch)),
        (
            "they also get",
            launch
                .preflight
                .workers
                .as_ref()
                .map(|workers| some_of(&workers.untracked))
                .unwrap_or_default(),
        ),
        ("team", some_of(team)),
        ("repos", repos),
        ("started in", header.project.started_in.clone()),
        ("branch", branch(launch)),
        ("checkout", in_checkout(launch)),
        (
            "checks",
            if is_set_up {
                checks
            } else {
                format!("{checks} (`flow init` lets you set them)")
            },
        ),
        (
            "folder",
            if header.rehearsal {
                String::new()
            } else {
                project.shown(&launch.run.dir)
            },
        ),
        ("also here", other_runs(launch, project)),
    ];
    let rows = rows
        .into_iter()
        .filter(|(name, value)| !value.is_empty() && (has_agents || *name != "team"));
    let rows: Vec<_> = rows
        .map(|(name, value)| {
            vec![
                style(name).dim().for_stderr().to_string(),
                line(&value, 600),
            ]
        })
        .collect();
    view::tell(table::wrap_last(&rows, view::stderr_width()));
    if launch.definition.plan().keys.confirm.is_true() {
        view::tell(format!(
            "\n{}",
            blueprint::table(
                &launch.blueprint(),
                view::stderr_width(),
                &console::Style::new().for_stderr()
            )
        ));
    } else {
        launch
            .notes()
            .iter()
            .for_each(|note| view::tell(format!("note: {}\n", line(note, 400))));
    }
    repo_warnings(launch)
        .iter()
        .chain(&launch.warnings())
        .for_each(|warning| view::tell(progress::warning(warning)));
    view::tell("\n");
}

fn workers(launch: &Launch) -> String {
    let queue = launch.initial_state.settings.overrides.workers.as_ref();
    let described = queue
        .zip(launch.preflight.workers.as_ref())
        .map(|(queue, workers)| {
            format!(
                "the queue `{queue}` at {}, with no team tools",
                workers.address
            )
        });
    described.unwrap_or_default()
}

pub fn print_warnings(launch: &Launch) {
    for warning in launch.warnings() {
        view::tell(view::progress::warning(&warning));
    }
}

pub fn print_dry_run(launch: &Launch) {
    print_warnings(launch);
    view::print(blueprint::table(
        &launch.blueprint(),
        view::stdout_width(),
        &console::Style::new(),
    ));
    for (step, brief) in launch.briefs() {
        let brief =
            brief.unwrap_or_else(|error| format!("‹it cannot be rendered yet: {error:#}›\n"));
        let heading = style(format!("── The brief of {step} ──")).bold();
        view::print(format!("\n{heading}\n\n{}", printable(&brief)));
    }
}

fn branch(launch: &Launch) -> String {
    let Some(branch) = &launch.initial_state.header.branch else {
        return String::new();
    };
    let start = branch.start(&RepoId::Project).cloned().unwrap_or_default();
    let base = start
        .base
        .as_deref()
        .and_then(|full| full.splitn(3, '/').last());
    let newer = launch.preflight.newer_start.as_deref();
    let from = newer.or(base).unwrap_or(view::branch::short(&start.commit));
    format!("{}, from {from}", branch.name)
}

fn in_checkout(launch: &Launch) -> String {
    let left_behind = some_of(&launch.preflight.left_behind);
    if !left_behind.is_empty() {
        return format!("your uncommitted changes stay behind: {left_behind}");
    }
    match &launch.preflight.in_checkout[..] {
        [] => String::new(),
        steps => format!(
            "{} will edit your files in place, with no worktree",
            some_of(steps)
        ),
    }
}

fn repo_warnings(launch: &Launch) -> Vec<String> {
    let repos = &launch.repos;
    let fate = match launch.definition.plan().needs_its_repos() {
        true => "fails",
        false => "is skipped",
    };
    let unreachable = repos
        .unreachable
        .iter()
        .map(|(name, fault)| format!("the repo `{name}` {fault}, so any step in it {fate}"));
    let alone = repos
        .reachable
        .is_empty()
        .then(|| "no other repo can be reached, so the run goes on in this one alone".into());
    let unregistered = (!repos.unregistered.is_empty()).then(|| {
        format!(
            "not registered: {}; `flow init` adds them",
            some_of(&repos.unregistered)
        )
    });
    unreachable
        .chain(alone)
        .chain(unregistered)
        .filter(|_| launch.definition.plan().uses_repos())
        .collect()
}

fn other_runs(launch: &Launch, project: &Project) -> String {
    let runs = Runs::of(&project.root).list();
    let others = runs
        .iter()
        .rev()
        .filter(|run| run.id != launch.run.id)
        .enumerate();
    some_of(others.filter_map(|(age, run)| {
        match run.is_live() {
            true => Some(format!("{} (running)", run.id)),
            false => (age < RECENT_RUNS && run.last_status() == Some(RunStatus::Paused))
                .then(|| format!("{} (paused)", run.id)),
        }
    }))
}
