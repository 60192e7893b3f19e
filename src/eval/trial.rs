//! A trial is one contender on one case. The next eval takes up whatever a crash cuts short here.

use super::case::Case;
use super::project_files::files_below;
use super::recipe::Recipe;
use super::results::FORMAT;
use super::shell::{RepoShell, run_logged};
use super::throwaway::ThrowawayRepo;
use super::trial_folder::{self, RECIPE, REPO, TrialLabel};
use super::{Contender, EvalPaths, Grade, ProjectFiles, TrialResult};
use crate::config::{Config, Project, Trust};
use crate::disk::remove_all;
use crate::engine::{State, StepState, run_proof};
use crate::folder::digest;
use crate::git::Git;
use crate::model::FailureCause::{AnswerTooLong, ContextOverflow, OutOfTime, OutOfTurns};
use crate::model::{Halt, Kind, LOCK, MEMORY_GATE, Outcome, RunStatus, SCRATCH, STATE};
use crate::process::{Exit, Job, Launcher, own_program};
use crate::store::{Run, Runs};
use crate::workspace::blocking;
use anyhow::{Context, Result};
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// What all the trials of an eval share.
pub struct TrialContext<'a> {
    pub paths: &'a EvalPaths,
    pub config: &'a Config,
    pub project_files: Arc<ProjectFiles>,
    /// The time limit of each install and check.
    pub timeout: Duration,
}

pub struct Trial<'a> {
    pub case: &'a Case,
    pub contender: &'a Contender,
    pub repeat: u32,
    pub key: String,
    folder: PathBuf,
    repo: ThrowawayRepo,
}

impl<'a> Trial<'a> {
    /// `trials` is the folder that holds the repos of the eval's trials.
    pub fn new(
        case: &'a Case,
        contender: &'a Contender,
        repeat: u32,
        paths: &EvalPaths,
        trials: &Path,
    ) -> Self {
        let identity = json!([case, contender.digest, repeat]).to_string();
        let key = digest(identity.as_bytes())[..16].to_owned();
        let folder = trials.join(&key);
        let repo = ThrowawayRepo {
            root: folder.join(REPO).join(paths.repo_name()),
            source: Git::at(&paths.checkout),
        };
        Self {
            case,
            contender,
            repeat,
            key,
            folder,
            repo,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.folder.exists()
    }

    /// The trial's run, which is the first in its repo. Any later run there was started by a step.
    fn run(&self) -> Option<Run> {
        Runs::of(&self.repo.root).list().into_iter().next()
    }

    /// What an unfinished trial is known to have cost.
    pub fn cost_so_far(&self) -> f64 {
        let state = self.run().and_then(|run| run.state().ok());
        state.and_then(|state| state.spending.cost).unwrap_or(0.0)
    }

    /// Carries out the trial, and gives `None` if its run has yet to end, as when it waits for a
    /// quota. `tries` counts the trial's earlier results.
    pub async fn carry_out(
        &self,
        context: &TrialContext<'_>,
        launcher: &Launcher,
        tries: usize,
    ) -> Result<Option<TrialResult>> {
        let mut result = self.blank_result(tries);
        let evidence = context.paths.results.join(&result.evidence);
        let recipe = self.recipe().filter(|_| self.run().is_some());
        if recipe.is_none() {
            self.remove().await?;
            remove_all(&evidence)?;
            self.label(context.paths).write(&self.folder)?;
            self.repo
                .create(&self.case.base, &context.project_files)
                .await?;
        }
        let sandbox = self.contender.sandbox.as_ref();
        let for_shell = match self.contender.has_workers {
            true => &launcher.without_temporal(),
            false => launcher,
        };
        let shell = RepoShell::new(for_shell, &self.repo.root, sandbox, context.timeout)?;
        let install_log = evidence.join("install.log");
        result.exposed = shell
            .can_read(&context.paths.checkout, &install_log)
            .await?;
        let recipe = match recipe {
            Some(recipe) => recipe,
            None => match self.install(&shell, context.config, &install_log).await? {
                Ok(recipe) => recipe,
                Err(reason) => return Ok(Some(graded(result, Grade::InstallFault, reason))),
            },
        };

        let exit = self.drive(launcher, &evidence.join("flow.log")).await?;
        let Some(run) = self.run() else {
            let reason = format!("flow began no run, and {exit}");
            return Ok(Some(graded(result, Grade::RunFault, reason)));
        };
        let state = match run.state() {
            Ok(state) if is_over(&state) => state,
            Ok(_) => return Ok(None),
            Err(error) => {
                result.cost_complete = false;
                return Ok(Some(graded(result, Grade::RunFault, format!("{error:#}"))));
            }
        };
        keep_evidence(&run, &evidence.join("run"))?;
        result.status = Some(state.status);
        result.proof = run_proof(&state, None).map(|proof| proof.result);
        result.cost = state.spending.cost;
        result.cost_complete = state.cost_is_complete();
        result.seconds = state.clock.worked().as_secs_f64();
        if let Some((grade, reason)) = fault(&state) {
            return Ok(Some(graded(result, grade, reason)));
        }
        result.reason = self
            .check(&shell, &recipe, &state, &evidence.join("check.log"))
            .await?;
        if result.reason.is_none() {
            result.grade = Grade::Resolved;
        }
        result.ended = jiff::Timestamp::now();
        Ok(Some(result))
    }

    fn label(&self, paths: &EvalPaths) -> TrialLabel {
        TrialLabel {
            eval: paths.clone(),
            case: self.case.id.clone(),
            contender: self.contender.name.clone(),
            repeat: self.repeat,
            began: jiff::Timestamp::now(),
        }
    }

    fn blank_result(&self, tries: usize) -> TrialResult {
        let case: String = self.case.id.chars().take(40).collect();
        TrialResult {
            format: FORMAT,
            key: self.key.clone(),
            case: self.case.id.clone(),
            contender: self.contender.name.clone(),
            repeat: self.repeat,
            grade: Grade::Unresolved,
            reason: None,
            status: None,
            proof: None,
            cost: None,
            cost_complete: true,
            seconds: 0.0,
            exposed: true,
            evidence: format!("trials/{case}.{}.{}", self.key, tries + 1),
            ended: jiff::Timestamp::now(),
        }
    }

    fn recipe(&self) -> Option<Recipe> {
        serde_json::from_slice(&fs::read(self.folder.join(RECIPE)).ok()?).ok()
    }

    async fn install(
        &self,
        shell: &RepoShell,
        config: &Config,
        log: &Path,
    ) -> Result<Result<Recipe, String>> {
        let recipe = match Recipe::install(shell, config, log).await? {
            Ok(recipe) => recipe,
            Err(failed) => return Ok(Err(failed.to_string())),
        };
        if self.case.check.is_none() && recipe.checks.is_empty() {
            return Ok(Err(
                "no check was found in the base; give the case a `check`".into(),
            ));
        }
        let path = self.folder.join(RECIPE);
        fs::write(&path, serde_json::to_vec(&recipe)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Ok(recipe))
    }

    /// Starts the run, or resumes one that was cut short.
    async fn drive(&self, launcher: &Launcher, log: &Path) -> Result<Exit> {
        let (args, input) = match self.run() {
            None => (
                self.contender.description.arguments(false),
                self.case.task.as_str(),
            ),
            Some(run) if run.state().is_ok_and(|state| !is_over(&state)) => {
                (self.contender.resume_arguments(&run)?, "")
            }
            Some(_) => return Ok(Exit::Code(0)),
        };
        let name = format!("flow {}", args.join(" "));
        let job = Job {
            program: own_program()?.get_program().to_string_lossy().into(),
            args,
            dir: self.repo.root.clone(),
            env: Vec::new(),
        };
        // The trial's configuration is the checkout's, which the user has agreed to already.
        let project = Project::here()?.another(&self.repo.root);
        let trust = Trust::is_needed(&project)?.then(|| Trust::of(&project));
        let trust = trust.transpose()?;
        trust.iter().try_for_each(Trust::agree)?;
        let exit = run_logged(launcher, &name, job, input, None, log).await;
        trust.iter().try_for_each(Trust::revoke)?;
        exit
    }

    /// Runs the hidden tests, and gives the reason if the case is not resolved.
    async fn check(
        &self,
        shell: &RepoShell,
        recipe: &Recipe,
        state: &State,
        log: &Path,
    ) -> Result<Option<String>> {
        if let Some(failed) = recipe
            .reinstall_if_needed(shell, state.changes.paths(), log)
            .await?
        {
            return Ok(Some(format!("with the run's manifests, {failed}")));
        }
        self.repo.restore_tests(self.case).await?;
        let checks = self.case.check.as_ref().unwrap_or(&recipe.checks);
        let failed = shell.run(checks, log).await?;
        Ok(failed.map(|failed| failed.to_string()))
    }

    pub async fn remove(&self) -> Result<()> {
        let folder = self.folder.clone();
        blocking(move || trial_folder::remove(&folder)).await
    }
}

fn graded(result: TrialResult, grade: Grade, reason: String) -> TrialResult {
    TrialResult {
        grade,
        reason: Some(reason),
        ended: jiff::Timestamp::now(),
        ..result
    }
}

/// Copies the run's journal, logs, answers and patches. The agents' homes may hold a login, so they
/// are left out.
fn keep_evidence(run: &Run, to: &Path) -> Result<()> {
    let left_out = [".git", "blobs", LOCK, SCRATCH, STATE].map(Path::new);
    for path in files_below(&run.dir, PathBuf::new(), &|path| !left_out.contains(&path))? {
        let copy = to.join(&path);
        remove_all(&copy)?;
        fs::create_dir_all(copy.parent().unwrap_or(to))
            .and_then(|()| fs::copy(run.dir.join(&path), &copy))
            .with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(())
}

/// Whether a trial's run has ended for good. A run that waits for a quota or for memory can go on
/// later, but nobody will answer one that waits at a gate.
fn is_over(state: &State) -> bool {
    match state.status {
        RunStatus::Succeeded | RunStatus::Failed | RunStatus::Stopped => true,
        RunStatus::Paused => state.asking().any(|gate| state[gate].id() != MEMORY_GATE),
        RunStatus::Running | RunStatus::Interrupted => false,
    }
}

/// Why the run failed, if that was not the contender's doing.
fn fault(state: &State) -> Option<(Grade, String)> {
    if state.status != RunStatus::Failed {
        return None;
    }
    if let Some(Halt::Broken(reason)) = &state.process.halt {
        return Some((Grade::RunFault, reason.clone()));
    }
    state.blocked().find_map(|step| fault_of(&state[step]))
}

fn fault_of(step: &StepState) -> Option<(Grade, String)> {
    let (_, outcome) = step.history.attempts.last()?.ended.as_ref()?;
    let failure = outcome.failure()?;
    if let Some(OutOfTurns | OutOfTime | AnswerTooLong | ContextOverflow) = failure.cause {
        return None;
    }
    let gave_no_answer = step.spec.kind == Kind::Agent && step.round.answer.is_none();
    let grade = match outcome {
        Outcome::Unready(_) => Grade::InstallFault,
        Outcome::Fault(_) | Outcome::Quota { .. } if step.spec.kind != Kind::Command => {
            Grade::ProviderFault
        }
        Outcome::Failed(_) if gave_no_answer => Grade::ProviderFault,
        _ => return None,
    };
    Some((grade, failure.reason.clone()))
}
