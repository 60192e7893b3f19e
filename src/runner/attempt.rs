//! One attempt, from its workspace to its verdict.

use super::log::Log;
use super::measure::Alibi;
use super::scene::Site;
use super::trial::Trial;
use super::workplaces::Lease;
use super::{Runner, blocking};
use crate::engine::{Access, Answer, Event, Failure, Halt, Kind, Outcome, Step, Terms, Verdict};
use crate::playbook::{Renderer, StepKeys};
use crate::process::Launcher;
use crate::workspace::Stop;
use anyhow::{Result, bail, ensure};
use minijinja::Value;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

/// Names the files of an attempt, and runs its programs.
pub struct Occasion<'a> {
    pub runner: &'a Runner,
    pub launcher: Launcher,
    pub step: Step,
    pub id: String,
    pub number: u32,
}

pub struct Attempt<'a> {
    pub occasion: &'a Occasion<'a>,
    pub site: Site,
    pub terms: Terms,
    /// The root of its workspace.
    pub dir: PathBuf,
    /// Gives programs the environment of that workspace.
    pub launcher: Launcher,
    pub lease: Option<Rc<Lease>>,
    /// The worktree that it is in: its own, or that of a `playbook` step around it.
    worktree: Option<Rc<Lease>>,
    pub context: Value,
    /// The step's own, after flow's.
    pub env: Vec<(String, String)>,
    /// For each of its commands.
    pub timeout: Option<Duration>,
    pub answer: Option<Answer>,
    pub verdicts: Vec<Verdict>,
}

/// `Err` ends the attempt with that outcome.
pub type Progress = Result<(), Outcome>;

pub struct Ending {
    pub outcome: Outcome,
    pub answer: Option<Answer>,
    pub verdicts: Vec<Verdict>,
}

/// The error of a workspace that cannot be made ready, which costs no attempt.
#[derive(Debug)]
pub struct Unready(pub Failure);

impl std::fmt::Display for Unready {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl<'a> std::ops::Deref for Attempt<'a> {
    type Target = Occasion<'a>;

    fn deref(&self) -> &Occasion<'a> {
        self.occasion
    }
}

impl Runner {
    /// Fails only if the journal cannot be written.
    pub(super) async fn attempt(&self, step: Step, launcher: Launcher) -> Result<()> {
        let (id, number, is_unmeasured) = self.scene(|scene| {
            let node = &scene.state[step];
            (node.id().to_owned(), node.attempt_count(), node.terms().access == Access::Command)
        });
        let occasion = Occasion { runner: self, launcher, step, id: id.clone(), number };
        self.commands.set(self.commands.get() + u64::from(is_unmeasured));
        let ended = occasion.carry_out().await;
        self.commands.set(self.commands.get() + u64::from(is_unmeasured));
        self.activities.borrow_mut().remove(&step);
        self.stage.run.stay_ignored()?;
        let Ending { outcome, answer, verdicts } = match ended {
            Ok(ending) => ending,
            Err(error) => Ending { outcome: occasion.outcome_of(&error)?, answer: None, verdicts: Vec::new() },
        };
        self.record(Event::Ended { step: id, outcome, answer, verdicts })
    }
}

pub fn is_out_of_space(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

impl Occasion<'_> {
    /// `logs/STEP.ATTEMPT.PART`
    pub fn file(&self, part: &str) -> String {
        crate::store::log_name(&self.id, self.step, self.number, part)
    }

    pub fn log(&self, part: &str) -> Log {
        Log::afresh(&self.runner.stage.run, self.file(part))
    }

    pub fn flow_env(&self) -> Vec<(String, String)> {
        let run = &self.runner.stage.run;
        let names = ["FLOW_RUN", "FLOW_RUN_DIR", "FLOW_STEP", "FLOW_ATTEMPT"].map(String::from);
        names.into_iter().zip([run.id.clone(), run.owner(), self.id.clone(), self.number.to_string()]).collect()
    }

    /// Tells the views what the step is doing.
    pub fn say(&self, activity: &str) {
        self.runner.activities.borrow_mut().insert(self.step, activity.into());
    }

    /// Long work with files, which is cut short when the attempt is.
    pub async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Stop) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stop = Stop::default();
        let heard = stop.clone();
        let mut work = std::pin::pin!(blocking(move || work(&heard)));
        tokio::select! {
            done = &mut work => return done,
            () = self.launcher.cancelled() => stop.request(),
        }
        work.await
    }

    fn outcome_of(&self, error: &anyhow::Error) -> Result<Outcome> {
        if is_out_of_space(error) {
            self.runner.record(Event::Halted { reason: Halt::Broken(format!("{error:#}")) })?;
        }
        Ok(match error.downcast_ref() {
            Some(Unready(failure)) => Outcome::Unready(failure.clone()),
            None if is_out_of_space(error) || self.launcher.is_cancelled() => Outcome::Interrupted,
            None => Outcome::Failed(Failure::new(format!("{error:#}"))),
        })
    }

    async fn carry_out(&self) -> Result<Ending> {
        let (runner, step) = (self.runner, self.step);
        if runner.state().is_last_check(step) {
            return self.check_landed_tree().await;
        }
        let (site, terms) = runner.scene(|scene| anyhow::Ok((scene.site(step)?, scene.state[step].terms().clone())))?;
        let is_measured = terms.scope().is_some() || site.kind() == Kind::Agent;
        let entered = match is_measured {
            true => self.enter().await.map(|lease| (lease.tree.dir.clone(), Some(lease))),
            false => self.ground_dir().await.map(|dir| (dir, None)),
        };
        let (dir, lease) = entered.map_err(|error| match error.is::<Unready>() {
            true => error,
            false => {
                let failure = Failure::new(format!("{error:#}"));
                error.context(Unready(failure))
            }
        })?;
        let ending = self.work_and_judge(Attempt::new(self, site, terms, dir, lease.clone()), lease.as_deref()).await;
        if let Some(lease) = lease.filter(|_| runner.state()[step].detail().footing.is_none()) {
            runner.give_back(step, lease)?;
        }
        ending
    }

    /// The workspace is measured whatever has gone wrong, so that no change goes unrecorded.
    async fn work_and_judge(&self, mut attempt: Result<Attempt<'_>>, lease: Option<&Lease>) -> Result<Ending> {
        let commands = self.runner.commands.get();
        let worked = match &mut attempt {
            Ok(attempt) => attempt.work().await,
            Err(_) => Ok(Ok(())),
        };
        if let Some(lease) = lease {
            let alibi = attempt.as_ref().map(|attempt| attempt.alibi(commands)).unwrap_or_default();
            self.runner.measure(self.step, lease, alibi).await?;
        }
        let mut attempt = attempt?;
        let outcome = match worked? {
            Ok(()) => attempt.accept().await?.err().unwrap_or(Outcome::Passed),
            Err(outcome) => outcome,
        };
        Ok(Ending { outcome, answer: attempt.answer, verdicts: attempt.verdicts })
    }
}

impl<'a> Attempt<'a> {
    pub fn new(
        occasion: &'a Occasion<'a>,
        site: Site,
        terms: Terms,
        dir: PathBuf,
        lease: Option<Rc<Lease>>,
    ) -> Result<Self> {
        let runner = occasion.runner;
        let context = runner.scene(|scene| scene.context_if_needed(&site, terms.repo.as_deref(), Some(&dir)))?;
        let (keys, renderer) = (&site.step.keys, runner.stage.renderer(&context));
        let variables = |keys: &StepKeys, renderer: Renderer| -> Result<Vec<_>> {
            keys.env.entries().map(|(name, value)| Ok((name.clone(), renderer.setting(value)?))).collect()
        };
        let outer =
            runner.scene(|scene| scene.inherited(&site, |keys, renderer| variables(keys, renderer).map(Some)))?;
        let env =
            [occasion.flow_env(), outer.into_iter().rev().flatten().collect(), variables(keys, renderer)?].concat();
        let timeout = runner.scene(|scene| scene.timeout(&site, renderer))?;
        let own = lease.clone().filter(|lease| lease.footing.worktree.is_some());
        let worktree = own.or_else(|| runner.worktree_around(occasion.step));
        let launcher = occasion.launcher.with(worktree.as_ref().map(|lease| lease.environment()).unwrap_or_default());
        Ok(Self {
            occasion,
            site,
            terms,
            dir,
            launcher,
            lease,
            worktree,
            context,
            env,
            timeout,
            answer: None,
            verdicts: Vec::new(),
        })
    }

    /// Where its agent, its command and its own criteria start.
    pub fn start_dir(&self) -> PathBuf {
        self.terms.dir.as_ref().map_or_else(|| self.dir.clone(), |dir| self.dir.join(dir))
    }

    pub fn trial(&self) -> Trial<'a> {
        Trial {
            occasion: self.occasion,
            repo: self.terms.repo.clone(),
            root: self.dir.clone(),
            launcher: self.launcher.clone(),
            worktree: self.worktree.clone(),
            env: self.env.clone(),
            // An agent's work may well make a check hang.
            timeout: self.timeout.or((self.site.kind() == Kind::Agent).then_some(super::cast::TIMEOUT)),
        }
    }

    pub fn renderer(&self) -> Renderer<'_> {
        self.runner.stage.renderer(&self.context)
    }

    async fn work(&mut self) -> Result<Progress> {
        if let Some(dir) = &self.terms.dir {
            ensure!(self.start_dir().is_dir(), "there is no folder {dir} to start in; mend the step's `dir`");
            let is_inside = self.start_dir().canonicalize()?.starts_with(self.dir.canonicalize()?);
            ensure!(is_inside, "{dir} is a link that leads out of the workspace; mend the step's `dir`");
        }
        // Earlier work may have added a dependency. If that cannot be installed, it is the agent's to mend.
        if let Some(lease) = self.worktree.as_ref().filter(|_| self.site.kind() == Kind::Agent && self.number > 1)
            && !self.runner.state()[self.step].detail().unjudged
            && let Err(error) = self.keep_up(&self.terms.repo, lease).await
            && !error.is::<Unready>()
        {
            return Err(error);
        }
        let text = match self.site.kind() {
            Kind::Agent => return self.ask_agent().await,
            Kind::Command => return self.run_command().await,
            Kind::Text => self.site.step.prompt().render(self.renderer())?,
            Kind::Playbook => self.runner.scene(|scene| scene.summary(Some(self.step)))?,
            Kind::Check | Kind::Gate | Kind::FanOut => return Ok(Ok(())),
        };
        let mut file = Log::afresh(&self.runner.stage.run, self.answer_name()?);
        if !text.is_empty() {
            file.write(text.as_bytes())?;
        }
        self.answer = Some(Answer { bytes: file.bytes, file: file.name });
        Ok(Ok(()))
    }

    /// A name that is written out stands for each instance, and each use of an inner playbook.
    pub fn answer_name(&self) -> Result<String> {
        let (site, output) = (&self.site, &self.site.step.keys.output);
        let stem = |id: &str| crate::store::file_stem(id, self.step.number());
        let given = if site.is_added() { None } else { self.renderer().one(output)? };
        let Some(name) = given.map(|name| name.0) else {
            let name = format!("{}.md", stem(&site.id));
            return Ok(if crate::store::is_reserved(&name) { format!("{}.answer.md", site.id) } else { name });
        };
        let is_computed = output.get().is_some_and(|output| output.fixed().is_none());
        let name = match (site.item.as_ref().filter(|_| !is_computed), name.rsplit_once('.')) {
            (Some(item), Some((base, extension))) => format!("{base}{}.{extension}", stem(&format!("[{}]", item.id))),
            (Some(item), None) => name + &stem(&format!("[{}]", item.id)),
            (None, _) => name,
        };
        let name = stem(&site.level.prefix) + &name;
        let state = self.runner.state();
        let is_taken = |other: &Step| {
            *other != self.step && state[*other].answer.as_ref().is_some_and(|answer| answer.file == name)
        };
        match state.history().take_while(|_| is_computed).find(is_taken) {
            Some(other) => bail!(
                "step `{}` has already saved its answer as `{name}`; give each its own `output`",
                state[other].id()
            ),
            None => Ok(name),
        }
    }

    /// In the user's tree, git's state may also change by the user's hand or by another step's command.
    fn alibi(&self, commands_before: u64) -> Alibi {
        let runner = self.runner;
        runner.scene(|scene| {
            let beside_command = runner.commands.get() != commands_before
                || scene.state.live().any(|step| scene.state[step].terms().access == Access::Command);
            let cast = scene.cast(&self.site, self.renderer()).ok().filter(|_| self.site.kind() == Kind::Agent);
            let has_shell = cast.as_ref().is_some_and(|cast| cast.tools.contains(&crate::provider::Tool::Shell));
            let is_held = !has_shell && cast.is_some_and(|cast| scene.abilities(cast.provider.as_deref()).tools);
            let is_lone_reader = !beside_command && self.terms.scope().is_none();
            Alibi {
                git: !self.terms.isolated && (beside_command || is_held),
                files: is_lone_reader && is_held,
                is_only_suspect: is_lone_reader && has_shell,
            }
        })
    }
}
