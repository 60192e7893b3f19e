use super::graph::Graph;
use crate::model::Located;
use crate::playbook::keys::{PlaybookKeys, StepKeys};
use indexmap::IndexMap;

/// What the checks of one playbook share: its keys, its steps and the order among them.
pub struct Outline<'a> {
    pub keys: &'a PlaybookKeys,
    pub steps: &'a IndexMap<String, Located<StepKeys>>,
    pub graph: Graph,
    /// Whether the playbook's task and inputs may be an agent's words.
    pub has_agent_inputs: bool,
    pub uses_task: bool,
}
