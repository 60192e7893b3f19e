//! Sets a rehearsal up in a folder that is thrown away.

use super::flags::Flags;
use super::launch::Launch;
use super::{SUCCESS, ask, opening, session};
use crate::document::Problem;
use crate::playbook::rehearsal::{Rehearsal, SampleKeys};
use crate::playbook::{Library, Loaded};
use crate::project::{Config, Facts, Project};
use crate::runner::{Ahead, Prearranged};
use crate::workspace::{Git, Temporary};
use anyhow::{Context, Result};
use serde_json::Map;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

/// How long a scripted agent seems to work when a person is watching.
const PACE: Duration = Duration::from_millis(900);

pub struct Theatre {
    pub project: Project,
    pub launch: Launch,
    pub answers: Vec<Ahead>,
    pub folder: Temporary,
}

pub fn for_a_person(
    library: &Library,
    loaded: Loaded,
    sources: &str,
    task: Option<String>,
    flags: &Flags,
    why: &str,
) -> Result<u8> {
    let (name, source) = (&loaded.plan.name, &loaded.plan.source);
    let missing = Problem::new(format!("`{name}` has no rehearsal"))
        .help(format!("write rehearsals/{name}.toml beside {}", source.name));
    let rehearsal = Rehearsal::load(library, Rehearsal::files(library, source).first().ok_or(missing)?)?;
    let mut prearranged: Prearranged = flags.prearranged(&loaded.plan)?;
    let pace = if ask::is_possible() { PACE } else { Duration::ZERO };
    let Theatre { project, mut launch, answers, folder: _folder } =
        Theatre::new(library, loaded, &rehearsal, task, flags, pace)?;
    if flags.dry_run {
        launch.print_dry_run();
        return Ok(SUCCESS);
    }
    if !ask::is_possible() && !flags.wait {
        prearranged.answers.extend(answers);
    }
    let owned = launch.begin(&project, sources)?;
    opening::print(&launch, &project, why);
    session::attend(launch.into_stage(), owned, flags, async |_| Ok(prearranged))
}

impl Theatre {
    pub fn new(
        library: &Library,
        loaded: Loaded,
        rehearsal: &Rehearsal,
        task: Option<String>,
        flags: &Flags,
        pace: Duration,
    ) -> Result<Self> {
        let keys = &rehearsal.keys;
        let folder = Temporary::new("rehearsal")?;
        let parent = folder.path().canonicalize()?;
        let set_up = |name: &str, sample: &SampleKeys| {
            let root = parent.join(name);
            rehearsal.lay_out(sample, library, &root)?;
            commit_all(&root)?;
            let found = Facts::gather(&root, None);
            anyhow::Ok(Facts {
                name: name.into(),
                checks: sample.checks.values().unwrap_or(found.checks),
                skills: Vec::new(),
                ..found
            })
        };
        let name = keys.sample.get().and_then(|sample| sample.rsplit('/').next()).unwrap_or("project");
        let facts = set_up(name, &rehearsal.project())?;
        let repos = keys
            .repos
            .entries()
            .map(|(name, sample)| Ok((name.clone(), set_up(name, sample)?)))
            .collect::<Result<_>>()?;

        let plan = &loaded.plan;
        let mut inputs = Map::new();
        for (name, value) in keys.inputs.entries() {
            let known =
                plan.keys.inputs.named(name).ok_or_else(|| Problem::unknown("input", name, plan.keys.inputs.names()));
            inputs.insert(
                name.clone(),
                known.and_then(|input| input.accept(name, value.value.clone())).with_context(|| value.span.place())?,
            );
        }
        let read = |answer: &crate::document::Located<String>| {
            answer
                .parse::<Ahead>()
                .and_then(|ahead| ahead.check(plan).map(|()| ahead))
                .with_context(|| answer.span.place())
        };
        let answers = keys.answers.items().iter().map(read).collect::<Result<_>>()?;
        let flags = Flags { agents: flags.agents.clone().or_else(|| keys.agents.values()), ..flags.clone() };
        let (inputs, task) =
            (flags.inputs(plan, &inputs)?, task.or_else(|| keys.task.get().cloned()).unwrap_or_default());

        let project = Project::at(facts.root.clone(), None);
        let mut launch = Launch::new(&project, loaded, Config::default(), task, inputs, &flags)?;
        let (header, limits) = (&mut launch.outset.header, &mut launch.outset.settings.limits);
        (header.project, header.repos, header.rehearsal) = (facts, repos, true);
        (limits.safe_below, limits.abort_below) = (0, 0);
        launch.stage.providers.script(Rc::new(crate::provider::scripted::Script { pace, ..rehearsal.script() }));
        Ok(Self { project, launch: launch.foresee(), answers, folder })
    }
}

/// The user's own git settings, such as signing and hooks, have no part in it.
fn commit_all(root: &Path) -> Result<()> {
    let git = Git::at(root).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    // A git before 2.32 has no such variable.
    let git = git.env("HOME", "/dev/null").env("XDG_CONFIG_HOME", "/dev/null");
    git.bytes(&["init", "--quiet", "--template="])?;
    git.bytes(&["symbolic-ref", "HEAD", "refs/heads/main"])?;
    git.bytes(&["add", "--all"])?;
    let identity = ["-c", "user.name=flow", "-c", "user.email=flow@localhost", "-c", "maintenance.auto=false"];
    git.bytes(&[&identity[..], &["commit", "--quiet", "--allow-empty", "--message=The sample project"]].concat())
        .map(drop)
}
