//! One attempt, from its workspace to its verdict.

use super::Runner;
use super::log::Log;
use super::scene::Site;
use super::workplaces::Lease;
use crate::engine::{Access, Answer, Event, Failure, Halt, Kind, Outcome, Step, Terms, Verdict};
use crate::playbook::{Renderer, StepKeys};
use crate::process::Launcher;
use anyhow::{Result, bail};
use minijinja::Value;
use std::io::ErrorKind;
use std::path::PathBuf;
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
    pub dir: PathBuf,
    pub lease: Option<&'a Lease>,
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
        let (outcome, answer, verdicts) = match ended {
            Ok(ended) => ended,
            Err(error) if is_out_of_space(&error) => {
                self.record(Event::Halted { reason: Halt::Broken(format!("{error:#}")) })?;
                (Outcome::Interrupted, None, Vec::new())
            }
            Err(_) if occasion.launcher.is_cancelled() => (Outcome::Interrupted, None, Vec::new()),
            Err(error) => (Outcome::Failed(Failure::new(format!("{error:#}"))), None, Vec::new()),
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

    async fn carry_out(&self) -> Result<(Outcome, Option<Answer>, Vec<Verdict>)> {
        let (runner, step) = (self.runner, self.step);
        let (site, terms) = runner.scene(|scene| anyhow::Ok((scene.site(step)?, scene.state[step].terms().clone())))?;
        let is_measured = terms.scope().is_some() || site.kind() == Kind::Agent;
        let lease = if is_measured { Some(self.enter().await?) } else { None };
        let dir = match &lease {
            Some(lease) => lease.tree.dir.clone(),
            None => self.ground_dir().await?,
        };
        let commands = runner.commands.get();
        let mut attempt = Attempt::new(self, site, terms, dir, lease.as_deref());
        let worked = match &mut attempt {
            Ok(attempt) => attempt.work().await,
            Err(_) => Ok(Ok(())),
        };
        if let Some(lease) = &lease {
            let is_blameless = attempt.as_ref().is_ok_and(|attempt| attempt.cannot_have_used_git(commands));
            runner.measure(step, lease, is_blameless).await?;
        }
        let mut attempt = attempt?;
        let outcome = match worked? {
            Ok(()) => attempt.accept().await?.err().unwrap_or(Outcome::Passed),
            Err(outcome) => outcome,
        };
        let ended = (outcome, attempt.answer, attempt.verdicts);
        lease.into_iter().for_each(|lease| runner.workplaces.give_back(step, lease));
        Ok(ended)
    }
}

impl<'a> Attempt<'a> {
    fn new(
        occasion: &'a Occasion<'a>,
        site: Site,
        terms: Terms,
        dir: PathBuf,
        lease: Option<&'a Lease>,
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
        Ok(Self { occasion, site, terms, dir, lease, context, env, timeout, answer: None, verdicts: Vec::new() })
    }

    pub fn renderer(&self) -> Renderer<'_> {
        self.runner.stage.renderer(&self.context)
    }

    async fn work(&mut self) -> Result<Progress> {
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
    fn cannot_have_used_git(&self, commands_before: u64) -> bool {
        let runner = self.runner;
        runner.scene(|scene| {
            let beside_command = runner.commands.get() != commands_before
                || scene.state.live().any(|step| scene.state[step].terms().access == Access::Command);
            let has_no_shell = |cast: super::cast::Cast| {
                scene.abilities(cast.provider.as_deref()).tools && !cast.tools.contains(&crate::provider::Tool::Shell)
            };
            !self.terms.isolated
                && (beside_command
                    || (self.site.kind() == Kind::Agent
                        && scene.cast(&self.site, self.renderer()).is_ok_and(has_no_shell)))
        })
    }
}
