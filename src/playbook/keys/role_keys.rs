use super::templates::table_with_templates;
use super::values::prose;
use crate::document::List;
use crate::model::{Candidate, Count, Effort, Prose, Setting, Tool};
use std::time::Duration;

table_with_templates! {
    RoleKeys {
        /// The duty shown in the blueprint and the brief.
        description: String => rendered,
        /// Standing instructions.
        prompt: String => rendered,
        /// A file under `templates/` with the standing instructions.
        template: String => file_name,
        /// The agent program.
        provider: Setting<String> => rendered,
        /// `opus`, `sonnet`, `haiku`, or a model of the provider's.
        model: Setting<String> => rendered,
        /// `PROVIDER` or `PROVIDER:MODEL`, tried in order when a quota is spent or faults outlast the retries.
        fallback: List<Setting<Candidate>> => rendered,
        /// How hard the model thinks: `low`, `medium`, `high` or `max`. Default: the program's.
        effort: Setting<Effort> => rendered,
        /// Any of `read`, `edit`, `shell`, `web`, `skills` and `mcp:NAME`. Default: `read`.
        tools: List<Setting<Tool>> => rendered,
        /// Replies of the model in one attempt. Default: 60 for a reader, 200 for a writer.
        max_turns: Setting<Count<1>> => rendered,
        /// Time limit of the agent in one attempt. Default: 30 minutes.
        timeout: Setting<Duration> => rendered,
        /// A Claude Code subagent that supplies what the role does not give.
        agent: String => literal,
        /// Stay on the team whatever `agents` says.
        always: bool => literal,
    }
}

impl RoleKeys {
    pub fn instructions(&self) -> Prose {
        prose(&self.prompt, &self.template)
    }
}
