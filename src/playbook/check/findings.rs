use crate::playbook::Reads;

/// What the templates that have been checked so far do.
#[derive(Default)]
pub struct Findings {
    pub reads: Reads,
    /// Whether any template has been found.
    pub is_computed: bool,
    /// Whether a template reads what an agent may have written.
    pub has_agent_words: bool,
}
