use super::RoleKeys;
use super::criterion_keys::CriterionTable;
use super::pick_keys::{PickJudge, PickKeys};
use super::prose::prose;
use super::values::{Expression, OutputName, Subfolder};
use crate::document::{Key, List, Named, Value, table};
use crate::model::{Command, Count, Located, OnFailure, Pattern, Prose, Setting, Tool};
use std::time::Duration;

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
        provider: Setting<String>,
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
        /// Makes the fan-out a contest that one instance wins: `first`, `smallest`, `ask`, or a
        /// table with `judge`.
        pick: PickKeys,
        /// The roles that items may ask for.
        roles: List<String>,
        /// Hand each item to an idle conversation of the same role.
        reuse: Setting<bool>,
        /// The step whose agent conversation this one carries on.
        continues: String,
        /// The answer is the product: the brief asks for no verification or risks.
        raw: Setting<bool>,
        /// Each rework starts a new conversation, with the feedback and the files so far.
        fresh: Setting<bool>,
        /// Run this command as the run ends, in any way but a pause, if its needs have started.
        finally: bool,
        /// Give the agent the team tools: tasks and messages.
        swarm: Setting<bool>,
        /// The registered repo that the step works in.
        repo: Setting<String>,
        /// The folder, from the repo's root, in which the agent, the command and the criteria
        /// start.
        dir: Setting<Subfolder>,
        /// Extra environment.
        env: Named<Setting<String>>,
        /// Time limit of the agent or the command, and of each criterion's command, each on its
        /// own.
        timeout: Setting<Duration>,
        /// Further attempts after a transient fault. Default: 5 for agents, else 0.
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

impl StepKeys {
    /// The roles that may do this step.
    pub fn possible_roles<'a>(&'a self, roles: &'a Key<Named<RoleKeys>>) -> Vec<&'a str> {
        match self.role.get() {
            Some(Setting::Computed(_)) => roles.names().collect(),
            _ => self.offered_roles(),
        }
    }

    /// The roles that an item may ask for.
    pub fn offered_roles(&self) -> Vec<&str> {
        let own = self.role.get().and_then(Setting::fixed).map(String::as_str);
        let listed = self.roles.items().iter().map(|role| role.as_str());
        let others = listed.filter(|&role| Some(role) != own);
        own.into_iter().chain(others).collect()
    }

    /// Its `prompt` or its `template`.
    pub fn prose(&self) -> Prose {
        prose(&self.prompt, &self.template)
    }

    pub fn pick_judge(&self) -> Option<&PickJudge> {
        self.pick.get()?.judge.as_ref()
    }

    /// Of a criterion, or of the contest.
    pub fn has_judge(&self) -> bool {
        let mut criteria = self.accept.items().iter();
        self.pick_judge().is_some() || criteria.any(|criterion| criterion.judge.is_set())
    }

    pub fn may_write(&self, roles: &Key<Named<RoleKeys>>) -> bool {
        let may_edit =
            |tool: &Located<Setting<Tool>>| tool.fixed().is_none_or(|tool| *tool == Tool::Edit);
        let mut possible = self
            .possible_roles(roles)
            .into_iter()
            .filter_map(|role| roles.named(role));
        self.edit.is_set()
            || possible.any(|role| match self.tools.or(&role.tools) {
                tools if tools.is_set() => tools.items().iter().any(may_edit),
                _ => role.agent.is_set(),
            })
    }
}
