use crate::document::Key;
use crate::model::Prose;

/// The `prompt` or the `template` of a role or a step.
pub fn prose(prompt: &Key<String>, template: &Key<String>) -> Prose {
    match template.located() {
        Some(name) => Prose::File(name.clone()),
        None => prompt
            .located()
            .cloned()
            .map(Prose::Template)
            .unwrap_or_default(),
    }
}
