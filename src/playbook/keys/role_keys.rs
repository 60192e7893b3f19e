use super::prose::prose;
use crate::document::{List, table};
use crate::model::{Candidate, Count, Effort, Prose, Setting, Tool};
use std::time::Duration;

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
        /// `PROVIDER` or `PROVIDER:MODEL`, tried in order when a quota is spent or faults outlast the retries.
        fallback: List<Setting<Candidate>>,
        /// How hard the model thinks: `low`, `medium`, `high` or `max`. Default: the program's.
        effort: Setting<Effort>,
        /// Any of `read`, `edit`, `shell`, `web`, `skills` and `mcp:NAME`. Default: `read`.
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

impl RoleKeys {
    pub fn instructions(&self) -> Prose {
        prose(&self.prompt, &self.template)
    }
}
