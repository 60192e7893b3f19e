use super::ProjectFiles;
use crate::config::{Config, Project};
use crate::folder::digest;
use crate::model::{Event, Kind, Problem, Record, Sandbox};
use crate::playbook::{self, Library, Origin};
use crate::resolve::is_ruled_out;
use crate::run::{
    BranchChoice, EarlyAnswer, Frontend, Launch, Options, RunDescription, TASK_PLACEHOLDER, prepare,
};
use crate::store::Run;
use anyhow::{Result, ensure};
use serde_json::{Value as Json, json};

/// A playbook with the flags that each of its trials gets.
pub struct Contender {
    /// The playbook and flags as the user wrote them.
    pub name: String,
    /// The run that each trial starts, with the case's task in place of the placeholder. It has
    /// the contender's own answers, and then the eval's answers that fit its playbook.
    pub description: RunDescription,
    pub(super) sandbox: Option<Sandbox>,
    pub(super) has_workers: bool,
    /// A digest of the playbook, its flags and the configuration, which ties results to this
    /// contender.
    pub(super) digest: String,
    pub warnings: Vec<String>,
}

impl Contender {
    /// Refuses a contender that could not get far. `flags` are the words that `description` was
    /// parsed from, which go into the digest. `shared` are the answers that the eval has for all.
    pub fn new(
        project: &Project,
        project_files: &ProjectFiles,
        name: &str,
        mut description: RunDescription,
        mut flags: Vec<String>,
        shared: &[EarlyAnswer],
        frontend: &Frontend,
    ) -> Result<Self> {
        let playbook = &description.playbook.clone().unwrap_or_default();
        let library = Library::new(project)?;
        let config = Config::load(project)?;
        let source = library.playbook(playbook, None)?;
        let loaded = playbook::load(&library, &config, &source)?;
        ensure!(
            !loaded.plan.uses_repos(),
            "it works in other repos, and a trial has only this one"
        );
        let fits = |answer: &&EarlyAnswer| answer.check(&loaded.plan).is_ok();
        for answer in shared.iter().filter(fits) {
            flags.push(flag(answer));
            description.options.answers.push(answer.clone());
        }
        description.task = Some(TASK_PLACEHOLDER.into());
        description.branch = BranchChoice::Checkout;
        let runs = prepare(project, config, &description, frontend)?;
        let launch = runs[0].launch();
        let mut warnings = launch.warnings();
        warnings.extend(check_gates(launch, &description.options)?);

        let frozen: Json = serde_json::from_str(&library.freeze(&source)?)?;
        let files = frozen["files"].as_object().into_iter();
        let texts: Vec<&Json> = files.flat_map(|files| files.values()).collect();
        let identity = json!([playbook, flags, texts, project_files.settings]);
        let path = match library.origin(&source.path) {
            Origin::Project => source.path.strip_prefix(&project.root)?,
            Origin::Path | Origin::User => &source.path,
            Origin::BuiltIn | Origin::Pack(_) => playbook.as_ref(),
        };
        description.playbook = Some(path.to_string_lossy().into());
        Ok(Self {
            name: name.into(),
            has_workers: description.options.overrides.workers.is_some(),
            description,
            sandbox: launch.initial_state.settings.sandbox.clone(),
            digest: digest(identity.to_string().as_bytes()),
            warnings,
        })
    }

    /// The arguments that resume a trial's run. A run keeps its flags, but not its unused answers.
    pub(super) fn resume_arguments(&self, run: &Run) -> Result<Vec<String>> {
        let mut left = self.description.options.answers.clone();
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
        arguments.extend(self.description.options.yes.then(|| "--yes".into()));
        arguments.push(run.id.clone());
        Ok(arguments)
    }
}

fn flag(answer: &EarlyAnswer) -> String {
    format!("--answer={answer}")
}

/// Refuses a gate that is sure to go unanswered, and gives a warning for each that may.
fn check_gates(launch: &Launch, options: &Options) -> Result<Vec<String>> {
    let resolver = launch.resolver();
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
