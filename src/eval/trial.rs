//! One contender on one case. Whatever a crash cuts short here, the next eval takes up.

use super::case::Case;
use super::kit::files_below;
use super::recipe::Recipe;
use super::results::FORMAT;
use super::shell::{Shell, logged};
use super::throwaway::Throwaway;
use super::trial_folder::{self, Label, RECIPE, REPO};
use super::{Contender, Grade, Kit, Places, TrialResult, ending};
use crate::config::{Config, Project, Trust};
use crate::disk::remove_all;
use crate::engine::State;
use crate::folder::digest;
use crate::git::Git;
use crate::model::{LOCK, SCRATCH, STATE};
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
pub struct Setting<'a> {
    pub places: &'a Places,
    pub config: &'a Config,
    pub kit: Arc<Kit>,
    /// For each install and check.
    pub timeout: Duration,
}

pub struct Trial<'a> {
    pub case: &'a Case,
    pub contender: &'a Contender,
    pub repeat: u32,
    pub key: String,
    folder: PathBuf,
    repo: Throwaway,
}

impl<'a> Trial<'a> {
    /// `trials` is the folder for their repos.
    pub fn new(
        case: &'a Case,
        contender: &'a Contender,
        repeat: u32,
        places: &Places,
        trials: &Path,
    ) -> Self {
        let identity = json!([case, contender.digest, repeat]).to_string();
        let key = digest(identity.as_bytes())[..16].to_owned();
        let folder = trials.join(&key);
        let repo = Throwaway {
            root: folder.join(REPO).join(places.repo_name()),
            source: Git::at(&places.checkout),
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

    /// Any later run in its repo is one that a step has started.
    fn run(&self) -> Option<Run> {
        Runs::of(&self.repo.root).list().into_iter().next()
    }

    /// What an unfinished one is known to have cost.
    pub fn cost_so_far(&self) -> f64 {
        let state = self.run().and_then(|run| run.state().ok());
        state.and_then(|state| state.spending.cost).unwrap_or(0.0)
    }

    /// `None` if its run has yet to end, as when it waits for a quota. `tries` counts its earlier
    /// results.
    pub async fn carry_out(
        &self,
        setting: &Setting<'_>,
        launcher: &Launcher,
        tries: usize,
    ) -> Result<Option<TrialResult>> {
        let mut result = self.blank_result(tries);
        let evidence = setting.places.results.join(&result.evidence);
        let recipe = self.recipe().filter(|_| self.run().is_some());
        if recipe.is_none() {
            self.remove().await?;
            remove_all(&evidence)?;
            self.label(setting.places).write(&self.folder)?;
            self.repo.create(&self.case.base, &setting.kit).await?;
        }
        let sandbox = self.contender.sandbox.as_ref();
        let for_shell = match self.contender.has_workers {
            true => &launcher.without_temporal(),
            false => launcher,
        };
        let shell = Shell::new(for_shell, &self.repo.root, sandbox, setting.timeout)?;
        let install_log = evidence.join("install.log");
        result.exposed = shell
            .can_read(&setting.places.checkout, &install_log)
            .await?;
        let recipe = match recipe {
            Some(recipe) => recipe,
            None => match self.install(&shell, setting.config, &install_log).await? {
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
            Ok(state) if ending::is_over(&state) => state,
            Ok(_) => return Ok(None),
            Err(error) => {
                result.cost_complete = false;
                return Ok(Some(graded(result, Grade::RunFault, format!("{error:#}"))));
            }
        };
        keep_evidence(&run, &evidence.join("run"))?;
        result.status = Some(state.status);
        result.cost = state.spending.cost;
        result.cost_complete = state.cost_is_complete();
        result.seconds = state.clock.worked().as_secs_f64();
        if let Some((grade, reason)) = ending::fault(&state) {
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

    fn label(&self, places: &Places) -> Label {
        Label {
            eval: places.clone(),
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
        shell: &Shell,
        config: &Config,
        log: &Path,
    ) -> Result<Result<Recipe, String>> {
        let recipe = match Recipe::install(shell, config, log).await? {
            Ok(recipe) => recipe,
            Err(miss) => return Ok(Err(miss.to_string())),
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
            Some(run) if run.state().is_ok_and(|state| !ending::is_over(&state)) => {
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
        let exit = logged(launcher, &name, job, input, None, log).await;
        trust.iter().try_for_each(Trust::revoke)?;
        exit
    }

    /// Why the case is not resolved. `None` if it is.
    async fn check(
        &self,
        shell: &Shell,
        recipe: &Recipe,
        state: &State,
        log: &Path,
    ) -> Result<Option<String>> {
        if let Some(miss) = recipe.follow(shell, state.changes.paths(), log).await? {
            return Ok(Some(format!("with the run's manifests, {miss}")));
        }
        self.repo.take_tests(self.case).await?;
        let checks = self.case.check.as_ref().unwrap_or(&recipe.checks);
        Ok(shell.run(checks, log).await?.map(|miss| miss.to_string()))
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

/// The journal, logs, answers and patches. The agents' homes may hold a login.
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
