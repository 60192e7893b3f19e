//! The flags that `run` and `resume` share, and the settings that come of them.

use super::ask;
use crate::document::{Dollars, Problem, Scalar};
use crate::engine::{Mode, Overrides, RunLimits, Settings};
use crate::playbook::Plan;
use crate::project::{Config, LimitKeys};
use crate::runner::{Ahead, Prearranged};
use anyhow::{Result, bail};
use serde_json::{Map, Value as Json};

use std::time::Duration;

const PARALLEL: usize = 4;
const MAX_TASKS: usize = 1000;
const SAFE_BELOW: u64 = 4 << 30;
const ABORT_BELOW: u64 = 2 << 30;

#[derive(clap::Args, Clone, Default)]
pub struct Flags {
    /// Give an input
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Replace the team
    #[arg(long, value_name = "ROLES", value_delimiter = ',')]
    pub agents: Option<Vec<String>>,
    /// Use this agent program for every role
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// Use this model for every role
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Run one agent at a time
    #[arg(long)]
    pub safe: bool,
    /// Run at most N steps at once
    #[arg(short = 'j', value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub parallel: Option<u32>,
    /// Start no agent once this many US dollars are spent
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub budget: Option<f64>,
    /// Stop after this much working time, such as "1h 30m"
    #[arg(long, value_name = "TIME", value_parser = |text: &str| Duration::from_json(&text.into()))]
    pub timeout: Option<Duration>,
    /// Answer a gate or a failure ahead. Each is used once, in order
    #[arg(long, value_name = "GATE=CHOICE[:NOTE]")]
    pub answer: Vec<Ahead>,
    /// Approve the optional gates
    #[arg(long)]
    pub yes: bool,
    /// With no terminal, wait at a question for `flow answer`
    #[arg(long)]
    pub wait: bool,
    /// Print the blueprint and the briefs. Start and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the journal's events in place of the report
    #[arg(long)]
    pub json: bool,
    /// Show each agent at work in a tmux pane
    #[arg(long)]
    pub tmux: bool,
    /// Serve the run to the browser
    #[arg(long)]
    pub web: bool,
    /// Keep the agents' conversations for `--team`, and their panes
    #[arg(long)]
    pub keep_team: bool,
}

fn dollars(text: &str) -> Result<f64, Problem> {
    Dollars::from_json(&text.trim_start_matches('$').parse::<f64>().ok().into()).map(|amount| amount.0)
}

impl Flags {
    /// `earlier` are those of the run that is being resumed.
    pub fn settings(&self, earlier: &Overrides, plan: &Plan, config: &Config) -> Result<Settings> {
        let agents = self.agents.as_ref().map(|roles| {
            roles.iter().map(|role| role.trim().to_owned()).filter(|role| !role.is_empty()).collect::<Vec<_>>()
        });
        if let Some(unknown) = agents.iter().flatten().find(|role| plan.role(role).is_none()) {
            bail!(Problem::unknown("role", unknown, plan.keys.roles.names()));
        }
        let overrides = Overrides {
            agents: agents.or_else(|| earlier.agents.clone()),
            provider: self.provider.clone().or_else(|| earlier.provider.clone()),
            model: self.model.clone().or_else(|| earlier.model.clone()),
            safe: self.safe || earlier.safe,
            parallel: self.parallel.map(|slots| slots as usize).or(earlier.parallel),
            budget: self.budget.or(earlier.budget),
            timeout_seconds: self.timeout.map(|timeout| timeout.as_secs_f64()).or(earlier.timeout_seconds),
            keep_team: self.keep_team || earlier.keep_team,
        };
        let tables: Vec<&LimitKeys> =
            [&plan.keys.limits, &config.limits].into_iter().filter_map(|limits| limits.get()).collect();
        let limits = limits(&overrides, &tables);
        let mode = if overrides.safe { Mode::Safe } else { Mode::Normal };
        Ok(Settings { team: plan.team(overrides.agents.as_deref()), overrides, limits, mode })
    }

    /// Each input's value: from `--set`, from `known`, its default, or from the person at the terminal.
    pub fn inputs(&self, plan: &Plan, known: &Map<String, Json>) -> Result<Map<String, Json>> {
        let mut given = Map::new();
        for setting in &self.set {
            let Some((name, text)) = setting.split_once('=') else {
                bail!("`--set {setting}` has no value; write `--set {setting}=VALUE`")
            };
            let input = plan
                .keys
                .inputs
                .named(name)
                .ok_or_else(|| Problem::unknown("input", name, plan.keys.inputs.names()))?;
            given.insert(name.into(), input.parse(name, text)?);
        }
        let mut inputs = Map::new();
        for (name, input) in plan.keys.inputs.entries() {
            let value = match given.get(name).or(known.get(name)).or(input.default.get()) {
                Some(value) => input.accept(name, value.clone())?,
                None if self.dry_run => format!("‹{name}›").into(),
                None => {
                    let about = input.description.get().map(|about| format!(" ({about})")).unwrap_or_default();
                    let choices = if input.choices.is_set() {
                        format!(" [{}]", input.choice_names().join(", "))
                    } else {
                        String::new()
                    };
                    let missing = Problem::new(format!("the playbook needs the input `{name}`{about}"))
                        .help(format!("give it with `--set {name}=VALUE`"));
                    ask::until_valid(&format!("{name}{about}{choices}"), |text| input.parse(name, text))
                        .ok_or(missing)?
                }
            };
            inputs.insert(name.clone(), value);
        }
        Ok(inputs)
    }

    pub fn prearranged(&self, plan: &Plan) -> Result<Prearranged> {
        self.answer.iter().try_for_each(|answer| answer.check(plan))?;
        Ok(Prearranged { answers: self.answer.clone(), yes: self.yes })
    }
}

/// The first of `tables` that gives a limit wins.
pub fn limits(overrides: &Overrides, tables: &[&LimitKeys]) -> RunLimits {
    let tables = || tables.iter();
    RunLimits {
        parallel: overrides
            .parallel
            .or_else(|| tables().find_map(|limits| Some(limits.parallel.get()?.0 as usize)))
            .unwrap_or(PARALLEL),
        // A playbook may come from anywhere, so it can only lower the user's budget.
        budget: overrides
            .budget
            .or_else(|| tables().filter_map(|limits| Some(limits.budget.get()?.0)).reduce(f64::min)),
        timeout_seconds: overrides
            .timeout_seconds
            .or_else(|| tables().find_map(|limits| Some(limits.timeout.get()?.as_secs_f64()))),
        max_tasks: tables().find_map(|limits| Some(limits.max_tasks.get()?.0 as usize)).unwrap_or(MAX_TASKS),
        safe_below: tables().find_map(|limits| Some(limits.safe_below.get()?.0)).unwrap_or(SAFE_BELOW),
        abort_below: tables().find_map(|limits| Some(limits.abort_below.get()?.0)).unwrap_or(ABORT_BELOW),
    }
}
