//! Sets a rehearsal up in a folder that is thrown away.

use super::launch::{ClaimedRun, Launch};
use super::options::{Frontend, Options};
use super::stages::ReadyRun;
use crate::config::{Config, Project, Trust, gather_facts};
use crate::disk::Temporary;
use crate::git::Git;
use crate::model::{Facts, Located, Problem};
use crate::playbook::rehearsal::{Rehearsal, SampleKeys};
use crate::playbook::{Library, Loaded, Plan};
use crate::provider::scripted::Script;
use crate::run::EarlyAnswer;
use anyhow::{Context, Result};
use serde_json::{Map, Value as Json};
use std::path::Path;
use std::time::Duration;

/// A run with scripted agents, in a sample project.
pub struct RehearsalRun {
    pub launch: Launch,
    sample: SampleProject,
    /// The rehearsal's own answers to its gates.
    answers: Vec<EarlyAnswer>,
}

/// The project that a rehearsal works in. Its folder is removed when this value is dropped.
pub struct SampleProject {
    pub project: Project,
    _folder: Temporary,
}

impl RehearsalRun {
    /// `pace` is how long a scripted agent seems to work.
    pub fn new(
        library: &Library,
        loaded: Loaded,
        rehearsal: &Rehearsal,
        task: Option<String>,
        mut options: Options,
        frontend: &Frontend,
        pace: Duration,
    ) -> Result<Self> {
        let keys = &rehearsal.keys;
        let folder = Temporary::new("rehearsal")?;
        let parent = folder.path().canonicalize()?;
        let set_up = |name: &str, sample: &SampleKeys| -> Result<Facts> {
            let root = parent.join(name);
            rehearsal.lay_out(sample, library, &root)?;
            commit_all(&root)?;
            let found = gather_facts(&root, None);
            let checks = sample.checks.values().unwrap_or(found.checks);
            Ok(Facts {
                name: name.into(),
                checks,
                skills: Vec::new(),
                ..found
            })
        };
        let name = keys
            .sample
            .get()
            .and_then(|sample| sample.rsplit('/').next())
            .unwrap_or("project");
        let facts = set_up(name, &rehearsal.project())?;
        let repos = keys
            .repos
            .entries()
            .map(|(name, sample)| Ok((name.clone(), set_up(name, sample)?)));
        let repos = repos.collect::<Result<_>>()?;

        let inputs = inputs(rehearsal, &loaded.plan)?;
        let answers = answers(rehearsal, &loaded.plan)?;
        let task = task
            .or_else(|| keys.task.get().cloned())
            .unwrap_or_default();
        options.overrides.agents = options.overrides.agents.or_else(|| keys.agents.values());
        let script = Some(Script {
            pace,
            replies: rehearsal.replies(),
            ..Script::default()
        });
        // A rehearsal's commands are real, so the user's own sandbox holds for them too.
        let here = Project::here()?;
        let is_guarded = Trust::is_needed(&here)?;
        let project = Project::at(facts.root.clone(), here.user.filter(|_| is_guarded));
        let mut launch =
            Launch::without_repos(&project, loaded, Config::default(), task, &options, script)?;

        let initial_state = &mut launch.initial_state;
        initial_state.header.inputs =
            options.input_values(launch.definition.plan(), &inputs, frontend)?;
        initial_state.header.project = facts;
        initial_state.header.repos = repos;
        initial_state.header.rehearsal = true;
        initial_state.settings.limits.safe_below = 0;
        initial_state.settings.limits.abort_below = 0;
        launch.predict_steps();
        Ok(Self {
            launch,
            sample: SampleProject {
                project,
                _folder: folder,
            },
            answers,
        })
    }

    /// Has the rehearsal answer its gates itself, for when no person does.
    pub fn use_own_answers(&mut self) {
        self.launch.answers.answers.append(&mut self.answers);
    }

    /// `sources` is the playbook with its templates, as [`Library::freeze`] gives it. The caller
    /// must keep the sample project until the run has ended.
    pub fn begin(self, sources: String) -> Result<(ClaimedRun, SampleProject)> {
        let claimed = ReadyRun::scripted(self.launch, sources).begin()?;
        Ok((claimed, self.sample))
    }
}

fn inputs(rehearsal: &Rehearsal, plan: &Plan) -> Result<Map<String, Json>> {
    let declared = &plan.keys.inputs;
    let mut inputs = Map::new();
    for (name, value) in rehearsal.keys.inputs.entries() {
        let input = declared
            .named(name)
            .ok_or_else(|| Problem::unknown("input", name, declared.names()));
        let accepted = input.and_then(|input| input.accept(name, value.value.clone()));
        inputs.insert(name.clone(), accepted.with_context(|| value.span.place())?);
    }
    Ok(inputs)
}

fn answers(rehearsal: &Rehearsal, plan: &Plan) -> Result<Vec<EarlyAnswer>> {
    let read = |text: &Located<String>| {
        let answer = text
            .parse::<EarlyAnswer>()
            .and_then(|answer| answer.check(plan).map(|()| answer));
        answer.with_context(|| text.span.place())
    };
    rehearsal.keys.answers.items().iter().map(read).collect()
}

/// Makes `root` a repo of one commit, without the user's git settings such as signing and hooks.
fn commit_all(root: &Path) -> Result<()> {
    let git = Git::at(root)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    // git before 2.32 ignores `GIT_CONFIG_GLOBAL`, so the home folder is hidden too.
    let git = git
        .env("HOME", "/dev/null")
        .env("XDG_CONFIG_HOME", "/dev/null");
    git.bytes(&["init", "--quiet", "--template="])?;
    git.bytes(&["symbolic-ref", "HEAD", "refs/heads/main"])?;
    git.bytes(&["add", "--all"])?;
    let identity = [
        "-c",
        "user.name=flow",
        "-c",
        "user.email=flow@localhost",
        "-c",
        "maintenance.auto=false",
    ];
    git.bytes(
        &[
            &identity[..],
            &[
                "commit",
                "--quiet",
                "--allow-empty",
                "--message=The sample project",
            ],
        ]
        .concat(),
    )
    .map(drop)
}
