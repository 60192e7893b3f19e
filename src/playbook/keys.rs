//! Every key of the language. The comments here are what editors show.

use super::setting::{Expression, OutputName, Subfolder};
use crate::config::{Format, LimitKeys, ProviderKeys, WorkspaceKeys};
use crate::document::{Diagnostics, List, Named, Read, Value, table};
use crate::model::{
    Command, Count, Criterion, OnFailure, Pattern, Problem, Prose, Regex, RepoPath, Setting, Test,
    Tool,
};
use serde_json::Value as Json;
use std::time::Duration;

table! {
    PlaybookKeys {
        /// The version of the language. Default: 1.
        format: Format,
        /// One line for `flow list`.
        description: String,
        /// The playbook that this one changes.
        extends: String,
        /// The roles of the default team. Default: all.
        agents: List<String>,
        /// Show the blueprint and ask before anything runs.
        confirm: bool,
        /// Template for the report's conclusion.
        summary: String,
        /// Values given with `--set NAME=VALUE`.
        inputs: Named<InputKeys>,
        /// How `flow run "TASK"` picks this playbook.
        detect: DetectKeys,
        /// Limits of the run.
        limits: LimitKeys,
        /// Where writers work.
        workspace: WorkspaceKeys,
        /// Agent programs, by name.
        providers: Named<ProviderKeys>,
        /// Who the agents are.
        roles: Named<RoleKeys>,
        /// What is to be done.
        steps: Named<StepKeys>,
    }
}

table! {
    InputKeys {
        /// Shown when the input is asked for.
        description: String,
        /// Its value unless one is given. Also sets its type. Without one it is a required string.
        default: Json,
        /// The values that it may take.
        choices: List<Json>,
    }
}

table! {
    DetectKeys {
        /// Words and phrases of the tasks that this playbook is for.
        keywords: List<String>,
    }
}

table! {
    RoleKeys {
        /// The duty shown in the blueprint and the brief.
        description: String,
        /// Standing instructions.
        prompt: String,
        /// A file under `templates/` with the standing instructions.
        template: String,
        /// The agent program.
        provider: Setting<String>,
        /// `opus`, `sonnet`, `haiku`, or a model of the provider's.
        model: Setting<String>,
        /// Any of `read`, `edit`, `shell`, `web` and `mcp:NAME`. Default: `read`.
        tools: List<Setting<Tool>>,
        /// Turns in one attempt. Default: 30.
        max_turns: Setting<Count<1>>,
        /// Time limit of the agent in one attempt. Default: 30 minutes.
        timeout: Setting<Duration>,
        /// A Claude Code subagent that supplies what the role does not give.
        agent: String,
        /// Stay on the team whatever `agents` says.
        always: bool,
    }
}

table! {
    StepKeys {
        /// The role of the agent that does the step.
        role: Setting<String>,
        /// A command: a string for `sh`, or a list that runs with no shell.
        run: Command,
        /// A question for a person.
        gate: String,
        /// Another playbook to run as this step.
        playbook: String,
        /// The inner playbook's `task` and inputs.
        with: Named<Value>,
        /// What the agent is told. With no role, the step's answer.
        prompt: String,
        /// A file under `templates/` with the prompt.
        template: String,
        /// Overrides the role's.
        model: Setting<String>,
        /// Overrides the role's.
        tools: List<Setting<Tool>>,
        /// Overrides the role's.
        max_turns: Setting<Count<1>>,
        /// Shown in the blueprint and the progress panel.
        description: String,
        /// Steps that must have ended first.
        needs: List<String>,
        /// An expression. False skips the step.
        when: Expression,
        /// The file in the run's folder that gets the answer. Default: `STEP.md`.
        output: Setting<OutputName>,
        /// A JSON Schema for the answer, inline or a file under `templates/`.
        schema: Value,
        /// What must hold for the step to be done.
        accept: List<CriterionTable>,
        /// How often missed work goes back. Default: 2.
        rework: Setting<Count<0>>,
        /// The earlier step to redo on a miss, or when a person picks `revise`.
        revise: String,
        /// What the step may change.
        edit: List<Setting<Pattern>>,
        /// What the step may not change.
        protect: List<Setting<Pattern>>,
        /// A list, or an expression that gives one. Each item gets an instance of the step.
        for_each: Value,
        /// The roles that items may ask for.
        roles: List<String>,
        /// Hand each item to an idle conversation of the same role.
        reuse: Setting<bool>,
        /// The step whose agent conversation this one carries on.
        continues: String,
        /// Give the agent the team tools: tasks and messages.
        swarm: Setting<bool>,
        /// The registered repo that the step works in.
        repo: Setting<String>,
        /// The folder, from the repo's root, in which the agent, the command and the criteria start.
        dir: Setting<Subfolder>,
        /// Extra environment.
        env: Named<Setting<String>>,
        /// Time limit of the agent or the command, and of each criterion's command, each on its own.
        timeout: Setting<Duration>,
        /// Further attempts after a passing fault. Default: 2 for agents, else 0.
        retries: Setting<Count<0>>,
        /// `ask` (default), `continue` or `abort`.
        on_failure: Setting<OnFailure>,
        /// What to suggest when the step fails.
        hint: String,
        /// The steps whose answers stand above a gate's question. Default: its needs.
        show: List<String>,
        /// A gate's choices, in place of `approve`.
        choices: List<Setting<String>>,
        /// Let `--yes` give the gate its first choice.
        optional: Setting<bool>,
        /// Drop this inherited step.
        remove: bool,
    }
}

table! {
    CriterionKeys {
        /// A command that must exit 0.
        run: Command,
        /// Each of the project's checks must exit 0. A template that gives `false` leaves the criterion out.
        checks: Setting<bool>,
        /// A file that must exist.
        file: Setting<RepoPath>,
        /// An expression that must be true.
        expr: Expression,
        /// A statement that a fresh, read-only agent must find true.
        judge: String,
        /// A regular expression that the command's output or the file must match.
        contains: Setting<Regex>,
        /// The judge's role.
        role: String,
        /// The words shown for the criterion.
        description: String,
    }
}

impl CriterionKeys {
    /// `None` if it is for a judge.
    pub fn criterion(&self) -> Option<Criterion> {
        let test = if self.judge.is_set() {
            return None;
        } else if let Some(command) = self.run.get() {
            Test::Run(command.clone())
        } else if let Some(file) = self.file.get() {
            Test::File(file.clone())
        } else if let Some(expression) = self.expr.get() {
            Test::Expr(expression.0.clone())
        } else {
            Test::Checks
        };
        Some(Criterion {
            description: self.description.located().cloned(),
            test,
            contains: self.contains.get().cloned(),
        })
    }

    /// What a judge is to decide.
    pub fn statement(&self) -> Option<Prose> {
        self.judge.located().cloned().map(Prose::Template)
    }
}

/// Refuses a bare string, which could be a command or prose.
#[derive(Clone, Debug)]
pub struct CriterionTable(pub CriterionKeys);

impl Read for CriterionTable {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        if let Some(text) = value.as_str() {
            let text = Json::from(crate::text::excerpt(text, 40));
            let help = format!(
                "write `{{ run = {text} }}` for a command, or `{{ judge = {text} }}` for prose"
            );
            diagnostics.error(
                &value.span,
                Problem::new("a criterion must say what kind it is").help(help),
            );
            return None;
        }
        CriterionKeys::read(value, diagnostics).map(Self)
    }

    fn schema() -> Json {
        CriterionKeys::schema()
    }
}

impl std::ops::Deref for CriterionTable {
    type Target = CriterionKeys;

    fn deref(&self) -> &CriterionKeys {
        &self.0
    }
}
