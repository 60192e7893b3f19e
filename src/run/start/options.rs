//! Turns the options that the user gives into the settings, inputs and limits of a run.

use crate::config::{Config, LimitKeys, Project, Trust};
use crate::model::{Mode, Overrides, Problem, RunLimits, Settings};
use crate::playbook::{InputKeys, Plan};
use crate::resolve;
use crate::run::EarlyAnswer;
use crate::run::input::early_answer::EarlyAnswers;
use anyhow::{Result, bail};
use serde_json::{Map, Value as Json};

const DEFAULT_PARALLEL: usize = 4;
const DEFAULT_PARALLEL_WITH_WORKERS: usize = 32;
/// How many fan-out instances and added tasks a run may have, unless `max_tasks` says otherwise.
const DEFAULT_MAX_TASKS: usize = 1000;
const DEFAULT_SAFE_BELOW: u64 = 4 << 30;
const DEFAULT_ABORT_BELOW: u64 = 2 << 30;

/// The options that a new run and a resumed run both take.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub overrides: Overrides,
    /// The values for the playbook's inputs, each written as `NAME=VALUE`.
    pub inputs: Vec<String>,
    pub answers: Vec<EarlyAnswer>,
    /// Whether optional gates get their first choice.
    pub yes: bool,
    /// Whether a resumed run goes on without the workers that it has had.
    pub no_workers: bool,
}

/// The program that starts or resumes a run gives these callbacks, since `run/` itself prints
/// nothing and asks nobody. The default front end has no user, and refuses every question.
pub struct Frontend {
    /// Asks for the value of an input that has none.
    pub ask_for_input: fn(&str, &InputKeys) -> Option<Json>,
    /// Asks whether the user agrees to what the project wants beyond the sandbox.
    pub ask_for_trust: fn(&Trust) -> bool,
    pub ask_for_task: fn() -> Option<String>,
    /// Puts a question whose answer is one of the given choices.
    pub ask_to_choose: fn(&str, &[String]) -> Option<String>,
    /// Reports the number of repos that are about to be fetched.
    pub on_fetch: fn(usize),
    /// Whether the front end can leave runs in the background, as it must if there are several.
    pub can_detach: bool,
}

impl Default for Frontend {
    fn default() -> Self {
        Self {
            ask_for_input: |_, _| None,
            ask_for_trust: |_| false,
            ask_for_task: || None,
            ask_to_choose: |_, _| None,
            on_fetch: |_| {},
            can_detach: false,
        }
    }
}

impl Frontend {
    /// Makes a missing input show as its name, for a run that is only looked at.
    pub fn for_preview(self) -> Self {
        Self {
            ask_for_input: |name, _| Some(format!("‹{name}›").into()),
            ..self
        }
    }
}

impl Options {
    /// If the user has set up a sandbox, refuses a project that reaches past it, unless the user
    /// agrees. Call this before any of the project's commands runs, or any repo is fetched.
    pub(super) fn check_trust(&self, project: &Project, frontend: &Frontend) -> Result<()> {
        if self.overrides.sandbox == Some(false) || !Trust::is_needed(project)? {
            return Ok(());
        }
        let trust = Trust::of(project)?;
        if !trust.pending().is_empty() && (frontend.ask_for_trust)(&trust) {
            trust.agree()?;
        }
        trust.require()
    }

    /// Works out the run's settings. `earlier` holds the overrides of a run that is being resumed.
    pub(super) fn settings(
        &self,
        earlier: &Overrides,
        plan: &Plan,
        config: &Config,
        project: &Project,
    ) -> Result<Settings> {
        let given = self.overrides.clone();
        if let Some(unknown) = given
            .agents
            .iter()
            .flatten()
            .find(|role| plan.role(role).is_none())
        {
            bail!(Problem::unknown("role", unknown, plan.keys.roles.names()));
        }
        let flag = given.sandbox.or(earlier.sandbox);
        let sandbox = resolve::sandbox(flag, &Config::sandbox_tables(project)?, Some(plan));
        let overrides = Overrides {
            // A run stays in the sandbox, whatever the configuration says later.
            sandbox: flag.or(sandbox.is_some().then_some(true)),
            agents: given.agents.or_else(|| earlier.agents.clone()),
            provider: given.provider.or_else(|| earlier.provider.clone()),
            model: given.model.or_else(|| earlier.model.clone()),
            safe: given.safe || earlier.safe,
            parallel: given.parallel.or(earlier.parallel),
            budget: given.budget.or(earlier.budget),
            timeout_seconds: given.timeout_seconds.or(earlier.timeout_seconds),
            keep_team: given.keep_team || earlier.keep_team,
            publish: given.publish || earlier.publish,
            workers: given
                .workers
                .or_else(|| earlier.workers.clone())
                .filter(|_| !self.no_workers),
        };
        let tables: Vec<&LimitKeys> = [&plan.keys.limits, &config.limits]
            .iter()
            .filter_map(|table| table.get())
            .collect();
        Ok(Settings {
            team: plan.team(overrides.agents.as_deref()),
            limits: limits(&overrides, &tables),
            mode: if overrides.safe {
                Mode::Safe
            } else {
                Mode::Normal
            },
            overrides,
            sandbox,
        })
    }

    /// Each input's value: the given one, or else the `known` one, its default, or what the user
    /// says.
    pub(super) fn input_values(
        &self,
        plan: &Plan,
        known: &Map<String, Json>,
        frontend: &Frontend,
    ) -> Result<Map<String, Json>> {
        let declared = &plan.keys.inputs;
        let mut given = Map::new();
        for setting in &self.inputs {
            let Some((name, text)) = setting.split_once('=') else {
                bail!("`--set {setting}` has no value; write `--set {setting}=VALUE`")
            };
            let input = declared
                .named(name)
                .ok_or_else(|| Problem::unknown("input", name, declared.names()))?;
            given.insert(name.into(), input.parse(name, text)?);
        }

        let mut values = Map::new();
        for (name, input) in declared.entries() {
            let value = match given.get(name).or(known.get(name)).or(input.default.get()) {
                Some(value) => input.accept(name, value.clone())?,
                None => {
                    (frontend.ask_for_input)(name, input).ok_or_else(|| missing(name, input))?
                }
            };
            values.insert(name.clone(), value);
        }
        Ok(values)
    }

    pub(super) fn early_answers(&self, plan: &Plan) -> Result<EarlyAnswers, Problem> {
        self.answers
            .iter()
            .try_for_each(|answer| answer.check(plan))?;
        Ok(EarlyAnswers {
            answers: self.answers.clone(),
            yes: self.yes,
            withheld: Vec::new(),
        })
    }
}

fn missing(name: &str, input: &InputKeys) -> Problem {
    let about = input
        .description
        .get()
        .map(|about| format!(" ({about})"))
        .unwrap_or_default();
    Problem::new(format!("the playbook needs the input `{name}`{about}"))
        .help(format!("give it with `--set {name}=VALUE`"))
}

/// Works out the limits. A flag wins, and then the first of `tables` that sets the limit.
pub fn limits(overrides: &Overrides, tables: &[&LimitKeys]) -> RunLimits {
    let tables = || tables.iter();
    let parallel = tables().find_map(|limits| Some(limits.parallel.get()?.0 as usize));
    // A playbook may come from anywhere, so it can only lower the user's budget.
    let budget = tables()
        .filter_map(|limits| Some(limits.budget.get()?.0))
        .reduce(f64::min);
    let timeout = tables().find_map(|limits| Some(limits.timeout.get()?.as_secs_f64()));
    let max_tasks = tables().find_map(|limits| Some(limits.max_tasks.get()?.0 as usize));
    let safe_below = tables().find_map(|limits| Some(limits.safe_below.get()?.0));
    let abort_below = tables().find_map(|limits| Some(limits.abort_below.get()?.0));
    RunLimits {
        parallel: overrides
            .parallel
            .or(parallel)
            .unwrap_or(match overrides.workers {
                Some(_) => DEFAULT_PARALLEL_WITH_WORKERS,
                None => DEFAULT_PARALLEL,
            }),
        budget: overrides.budget.or(budget),
        timeout_seconds: overrides.timeout_seconds.or(timeout),
        max_tasks: max_tasks.unwrap_or(DEFAULT_MAX_TASKS),
        safe_below: safe_below.unwrap_or(DEFAULT_SAFE_BELOW),
        abort_below: abort_below.unwrap_or(DEFAULT_ABORT_BELOW),
    }
}
