//! Which repos a run needs.

use super::Resolver;
use anyhow::{Context, Result};
use minijinja::value::Serde;
use std::collections::HashSet;

/// The names that the playbook's `repos` gives. With none, any repo may be needed.
pub fn listed_repos(resolver: Resolver) -> Result<HashSet<String>> {
    let definition = resolver.definition;
    let Some(expression) = definition.plan().keys.repos.get() else {
        return Ok(HashSet::new());
    };
    let inputs = Serde(&resolver.state.header.inputs);
    let context = minijinja::Value::from_pairs([("inputs", minijinja::Value::from(inputs))]);
    let templates = &definition.loaded.templates;
    let list = serde_json::to_value(templates.expression(&expression.0, &context)?)?;
    serde_json::from_value(list).context("the playbook's `repos` must give a list of names")
}
