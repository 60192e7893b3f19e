//! The flags that `run` and `resume` share.

use crate::cli::terminal::{ask, trust};
use crate::model::{DEFAULT_QUEUE, Dollars, Overrides, Problem, Scalar};
use crate::playbook::InputKeys;
use crate::run::{EarlyAnswer, Frontend, Options};
use crate::text::count;
use crate::view;
use serde_json::Value as Json;
use std::time::Duration;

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
    /// Have the kernel hold every agent, check and command to its workspace
    #[arg(long)]
    pub sandbox: bool,
    /// Run without the sandbox, whatever asks for it
    #[arg(long, conflicts_with = "sandbox")]
    pub no_sandbox: bool,
    /// Send the attempts that have a worktree to workers, through Temporal
    #[arg(long)]
    pub workers: bool,
    /// The workers' task queue [default: flow]
    #[arg(long, value_name = "NAME", requires = "workers", value_parser = queue_name)]
    pub queue: Option<String>,
    /// Go on without the workers that the run has had
    #[arg(long, conflicts_with = "workers")]
    pub no_workers: bool,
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
    pub answer: Vec<EarlyAnswer>,
    /// Approve the optional gates
    #[arg(long)]
    pub yes: bool,
    /// With no terminal, wait at a question for `flow answer`
    #[arg(long)]
    pub wait: bool,
    /// Print the run's id and return. The run goes on in the background, and waits at questions
    #[arg(long, conflicts_with_all = ["json", "tmux", "web"])]
    pub detach: bool,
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

pub fn dollars(text: &str) -> Result<f64, Problem> {
    Dollars::from_json(&text.trim_start_matches('$').parse::<f64>().ok().into())
        .map(|amount| amount.0)
}

pub fn queue_name(text: &str) -> Result<String, Problem> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=100).contains(&text.len()) && text.chars().all(is_plain) {
        return Ok(text.into());
    }
    Err(Problem::new("that is no name for a queue")
        .help("give up to 100 letters, digits, `-`, `_` and `.`"))
}

impl Flags {
    pub fn options(&self) -> Options {
        let roles = |roles: &Vec<String>| {
            roles
                .iter()
                .map(|role| role.trim().to_owned())
                .filter(|role| !role.is_empty())
                .collect()
        };
        Options {
            overrides: Overrides {
                agents: self.agents.as_ref().map(roles),
                provider: self.provider.clone(),
                model: self.model.clone(),
                safe: self.safe,
                parallel: self.parallel.map(|slots| slots as usize),
                budget: self.budget,
                timeout_seconds: self.timeout.map(|timeout| timeout.as_secs_f64()),
                keep_team: self.keep_team,
                publish: false,
                sandbox: (self.sandbox || self.no_sandbox).then_some(self.sandbox),
                workers: self
                    .workers
                    .then(|| self.queue.as_deref().unwrap_or(DEFAULT_QUEUE).into()),
            },
            inputs: self.set.clone(),
            answers: self.answer.clone(),
            yes: self.yes,
            no_workers: self.no_workers,
        }
    }

    /// Returns a front end that asks its questions in the terminal.
    pub fn frontend(&self) -> Frontend {
        let frontend = Frontend {
            ask_for_input,
            ask_for_trust: trust::ask_for,
            ask_for_task: || ask::until_valid("The task", |task| Ok(task.into())),
            ask_to_choose: ask::choose,
            on_fetch: |repos| view::tell(format!("Fetching {}\n", count(repos, "repo"))),
            can_detach: !(self.json || self.tmux || self.web),
        };
        if self.dry_run {
            frontend.for_preview()
        } else {
            frontend
        }
    }
}

fn ask_for_input(name: &str, input: &InputKeys) -> Option<Json> {
    let mut question = name.to_owned();
    if let Some(about) = input.description.get() {
        question += &format!(" ({about})");
    }
    if input.choices.is_set() {
        question += &format!(" [{}]", input.choice_names().join(", "));
    }
    ask::until_valid(&question, |text| input.parse(name, text))
}
