use super::RoleKeys;
use super::criterion_keys::CriterionTable;
use super::pick_keys::{PickJudge, PickKeys};
use super::templates::table_with_templates;
use super::values::{Expression, OutputName, Subfolder, prose};
use crate::document::{Key, List, Named, Value};
use crate::model::{Command, Count, Located, OnFailure, Pattern, Prose, Setting, Span, Tool};
use std::time::Duration;

/// The steps on which a key means something. `check/kind.rs` refuses the key on any other.
#[derive(Clone, Copy)]
pub enum ValidOn {
    Any,
    Agent,
    AgentOrText,
    Gate,
    Command,
    Playbook,
    /// Any step but a gate, since the key is about work and a gate does none.
    WithWork,
    /// Any step but a gate, since the key is about a process or a failure.
    ThatCanFail,
    /// Any step but a gate that has `for_each`.
    NotGateFanOut,
    /// A step with `for_each` or `swarm`.
    WithItems,
    /// An agent, a command or a playbook.
    ThatCanWrite,
    /// One of those three that has `edit`, or a role with the tool `edit`.
    Writer,
}

/// Declares the keys of a step, each as `KEY: TYPE => TEMPLATES for STEPS`. `TEMPLATES` is a
/// function of `templates.rs`, and `STEPS` is a [`ValidOn`].
macro_rules! step_table {
    ($name:ident { $($(#[doc = $doc:literal])+ $key:ident: $type:ty => $find:ident for $steps:ident,)+ }) => {
        table_with_templates! { $name { $($(#[doc = $doc])+ $key: $type => $find,)+ } }

        impl $name {
            /// Where each key that the step has is written, and the steps on which it is valid.
            pub fn given_keys(&self) -> impl Iterator<Item = (&Span, ValidOn)> {
                let keys = [$((self.$key.span(), ValidOn::$steps)),+];
                keys.into_iter().filter_map(|(span, steps)| Some((span?, steps)))
            }
        }
    };
}

step_table! {
    StepKeys {
        /// The role of the agent that does the step.
        role: Setting<String> => rendered for Any,
        /// A command: a string for `sh`, or a list that runs with no shell.
        run: Command => rendered for Any,
        /// A question for a person.
        gate: String => rendered for Any,
        /// Another playbook to run as this step.
        playbook: String => literal for Any,
        /// The inner playbook's `task` and inputs.
        with: Named<Value> => own_scope for Playbook,
        /// What the agent is told. With no role, the step's answer.
        prompt: String => rendered for AgentOrText,
        /// A file under `templates/` with the prompt.
        template: String => file_name for AgentOrText,
        /// Overrides the role's.
        provider: Setting<String> => rendered for Agent,
        /// Overrides the role's.
        model: Setting<String> => rendered for Agent,
        /// Overrides the role's.
        tools: List<Setting<Tool>> => rendered for Agent,
        /// Overrides the role's.
        max_turns: Setting<Count<1>> => rendered for Agent,
        /// Shown in the blueprint and the progress panel.
        description: String => rendered for Any,
        /// Steps that must have ended first.
        needs: List<String> => literal for Any,
        /// An expression. False skips the step.
        when: Expression => rendered for Any,
        /// The file in the run's folder that gets the answer. Default: `STEP.md`.
        output: Setting<OutputName> => rendered for Any,
        /// A JSON Schema for the answer, inline or a file under `templates/`.
        schema: Value => literal for WithWork,
        /// What must hold for the step to be done.
        accept: List<CriterionTable> => own_scope for WithWork,
        /// How often missed work goes back. Default: 2.
        rework: Setting<Count<0>> => rendered for WithWork,
        /// The earlier step to redo on a miss, or when a person picks `revise`.
        revise: String => literal for NotGateFanOut,
        /// What the step may change.
        edit: List<Setting<Pattern>> => rendered for ThatCanWrite,
        /// What the step may not change.
        protect: List<Setting<Pattern>> => rendered for Writer,
        /// A list, or an expression that gives one. Each item gets an instance of the step.
        for_each: Value => own_scope for Any,
        /// Makes the fan-out a contest that one instance wins: `first`, `smallest`, `ask`, or a
        /// table with `judge`.
        pick: PickKeys => own_scope for Any,
        /// The roles that items may ask for.
        roles: List<String> => literal for WithItems,
        /// Hand each item to an idle conversation of the same role.
        reuse: Setting<bool> => rendered for Agent,
        /// The step whose agent conversation this one carries on.
        continues: String => literal for Agent,
        /// The answer is the product: the brief asks for no verification or risks.
        raw: Setting<bool> => rendered for Agent,
        /// Each rework starts a new conversation, with the feedback and the files so far.
        fresh: Setting<bool> => rendered for Agent,
        /// Run this command as the run ends, in any way but a pause, if its needs have started.
        finally: bool => literal for Command,
        /// Give the agent the team tools: tasks and messages.
        swarm: Setting<bool> => rendered for Agent,
        /// The registered repo that the step works in.
        repo: Setting<String> => rendered for Any,
        /// The folder, from the repo's root, in which the agent, the command and the criteria
        /// start.
        dir: Setting<Subfolder> => rendered for WithWork,
        /// Extra environment.
        env: Named<Setting<String>> => rendered for ThatCanFail,
        /// Time limit of the agent or the command, and of each criterion's command, each on its
        /// own.
        timeout: Setting<Duration> => rendered for ThatCanFail,
        /// Further attempts after a transient fault. Default: 5 for agents, else 0.
        retries: Setting<Count<0>> => rendered for WithWork,
        /// `ask` (default), `continue` or `abort`.
        on_failure: Setting<OnFailure> => rendered for ThatCanFail,
        /// What to suggest when the step fails.
        hint: String => rendered for WithWork,
        /// The steps whose answers stand above a gate's question. Default: its needs.
        show: List<String> => literal for Gate,
        /// A gate's choices, in place of `approve`.
        choices: List<Setting<String>> => rendered for Gate,
        /// Let `--yes` give the gate its first choice.
        optional: Setting<bool> => rendered for Gate,
        /// Drop this inherited step.
        remove: bool => literal for Any,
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

    /// The step's `prompt` or `template`.
    pub fn prose(&self) -> Prose {
        prose(&self.prompt, &self.template)
    }

    pub fn pick_judge(&self) -> Option<&PickJudge> {
        self.pick.get()?.judge.as_ref()
    }

    /// Whether a judge decides one of the step's criteria, or its contest.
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
