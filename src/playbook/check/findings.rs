use crate::playbook::Reads;

/// What the templates that have been checked so far do.
#[derive(Default)]
pub struct Findings {
    pub reads: Reads,
    /// Whether there has been any template.
    pub is_computed: bool,
    /// Whether one of them reads what an agent may have written.
    pub has_agent_words: bool,
}
