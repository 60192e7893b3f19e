use super::Kit;
use crate::config::{Config, Project};
use crate::folder::digest;
use crate::model::{Event, Kind, Problem, Record, Sandbox};
use crate::playbook::{self, Library, Origin};
use crate::resolve::{Resolver, is_ruled_out};
use crate::run::{EarlyAnswer, Launch, Options};
use crate::store::Run;
use anyhow::{Result, ensure};
use serde_json::{Value as Json, json};

/// A playbook with the flags that each of its trials gets.
pub struct Contender {
    /// As the user wrote it.
    pub name: String,
    /// Its name or path, as a throwaway repo finds it.
    playbook: String,
    flags: Vec<String>,
    /// Its own, and then those of the eval that fit it.
    pub answers: Vec<EarlyAnswer>,
    approves_optional_gates: bool,
    pub(super) sandbox: Option<Sandbox>,
    pub(super) has_workers: bool,
    /// Changes with anything that makes it another contender.
    pub(super) digest: String,
    pub warnings: Vec<String>,
}

impl Contender {
    /// Refuses one that could not get far. `words` are its playbook and its flags, which `options`
    /// stand for. `shared` are the answers that the eval has for all.
    pub fn new(
        project: &Project,
        kit: &Kit,
        name: &str,
        (playbook, flags): (&str, &[String]),
        mut options: Options,
        shared: &[EarlyAnswer],
    ) -> Result<Self> {
        let library = Library::new(project)?;
        let config = Config::load(project)?;
        let source = library.playbook(playbook, None)?;
        let loaded = playbook::load(&library, &config, &source)?;
        ensure!(
            !loaded.plan.uses_repos(),
            "it works in other repos, and a trial has only this one"
        );
        let mut flags = flags.to_vec();
        for answer in shared
            .iter()
            .filter(|answer| answer.check(&loaded.plan).is_ok())
        {
            flags.push(flag(answer));
            options.answers.push(answer.clone());
        }
        options.check_trust(project)?;
        let mut launch = Launch::new(project, loaded, config, "‹task›".into(), &options)?;
        launch.check(|_| true)?;
        let mut warnings = launch.warnings();
        warnings.extend(check_gates(&launch, &options)?);

        let frozen: Json = serde_json::from_str(&library.freeze(&source)?)?;
        let texts: Vec<&Json> = frozen["files"]
            .as_object()
            .into_iter()
            .flat_map(|files| files.values())
            .collect();
        let identity = json!([playbook, flags, texts, kit.settings]);
        let path = match library.origin(&source.path) {
            Origin::Project => source.path.strip_prefix(&project.root)?,
            Origin::Path | Origin::User => &source.path,
            Origin::BuiltIn | Origin::Pack(_) => playbook.as_ref(),
        };
        Ok(Self {
            name: name.into(),
            playbook: path.to_string_lossy().into(),
            flags,
            answers: options.answers,
            approves_optional_gates: options.yes,
            has_workers: options.overrides.workers.is_some(),
            sandbox: launch.outset.settings.sandbox,
            digest: digest(identity.to_string().as_bytes()),
            warnings,
        })
    }

    /// For `flow`, which reads the task from standard input.
    pub(super) fn run_arguments(&self) -> Vec<String> {
        let start = ["run", "--no-branch", "--task-file=-"].map(String::from);
        [
            &start[..],
            &self.flags,
            std::slice::from_ref(&self.playbook),
        ]
        .concat()
    }

    /// A run keeps its flags, but not the answers that it has yet to use.
    pub(super) fn resume_arguments(&self, run: &Run) -> Result<Vec<String>> {
        let mut left = self.answers.clone();
        for line in run.events()?.split(|&byte| byte == b'\n') {
            if let Ok(Record {
                event: Event::Answered { step, .. },
                ..
            }) = serde_json::from_slice(line)
                && let Some(used) = left.iter().position(|answer| answer.step == step)
            {
                left.remove(used);
            }
        }
        let mut arguments = vec!["resume".into()];
        arguments.extend(left.iter().map(flag));
        arguments.extend(self.approves_optional_gates.then(|| "--yes".into()));
        arguments.push(run.id.clone());
        Ok(arguments)
    }
}

fn flag(EarlyAnswer { step, choice, note }: &EarlyAnswer) -> String {
    let note = note.as_ref().map(|note| format!(":{note}"));
    format!("--answer={step}={choice}{}", note.unwrap_or_default())
}

/// Refuses a gate that is sure to go unanswered, and gives a warning for each that may.
fn check_gates(launch: &Launch, options: &Options) -> Result<Vec<String>> {
    let resolver = Resolver::new(&launch.definition, &launch.outset);
    let plans = launch.definition.plan().with_inner();
    let mut warnings = Vec::new();
    for row in launch.rows.iter().filter(|row| row.spec.kind == Kind::Gate) {
        let id = &row.spec.id;
        let mut steps = plans
            .iter()
            .filter_map(|plan| plan.steps.get(row.spec.name()));
        let is_optional = steps.all(|step| step.keys.optional.is_set());
        let is_answered = options.answers.iter().any(|answer| answer.step == *id);
        if is_answered || (options.yes && is_optional) || is_ruled_out(resolver, row) {
            continue;
        }
        let help = format!("answer it ahead, as in `--answer {id}=approve`");
        let mut around = launch
            .rows
            .iter()
            .filter(|outer| id.starts_with(&format!("{}/", outer.spec.id)));
        ensure!(
            row.spec.tentative || around.any(|outer| outer.spec.tentative),
            Problem::new(format!("every trial would stop at the gate `{id}`")).help(help)
        );
        warnings.push(format!(
            "a trial that reaches the gate `{id}` ends there; {help}"
        ));
    }
    Ok(warnings)
}
