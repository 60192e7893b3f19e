//! Checks all of a playbook but its steps: the team, the inputs, the providers and the roles.

use super::{inputs, step};
use crate::config::{Config, ProviderKeys};
use crate::document::Diagnostics;
use crate::model::{BuiltInProvider, Located, Problem};
use crate::playbook::keys::PlaybookKeys;
use crate::playbook::{Library, Subagent};
use indexmap::IndexMap;

pub fn check(keys: &PlaybookKeys, config: &Config, diagnostics: &mut Diagnostics) {
    for role in keys.agents.items() {
        if keys.roles.named(role).is_none() {
            diagnostics.unknown(&role.span, "role", role, keys.roles.names());
        }
    }
    for (name, input) in keys.inputs.entries() {
        inputs::check_input(name, input, diagnostics);
    }
    if let Some(span) = keys.workspace.get().and_then(|keys| keys.branch.span()) {
        let problem = Problem::new("a playbook cannot put its runs on a branch")
            .help("give --branch, or move this key to .flow/config.toml");
        diagnostics.error(span, problem);
    }
    check_providers(keys, config, diagnostics);
    check_roles(keys, config, diagnostics);
}

fn check_providers(keys: &PlaybookKeys, config: &Config, diagnostics: &mut Diagnostics) {
    ProviderKeys::check_all(&keys.providers, diagnostics);
    for (name, provider) in keys.providers.entries() {
        if config.providers.named(name).is_some() || BuiltInProvider::named(name).is_some() {
            let message = format!("a playbook cannot redefine the provider `{name}`");
            let problem = Problem::new(message).help("give this one another name");
            diagnostics.error(&provider.span, problem);
        }
    }
}

fn check_roles(keys: &PlaybookKeys, config: &Config, diagnostics: &mut Diagnostics) {
    let providers = || {
        let declared = keys.providers.names().chain(config.providers.names());
        declared.chain(BuiltInProvider::names())
    };
    for (_, role) in keys.roles.entries() {
        step::check_one_prompt(&role.prompt, &role.template, diagnostics);
        let own = role.provider.located();
        let own = own.and_then(|provider| Some((provider.fixed()?, &provider.span)));
        let fallbacks = role.fallback.items().iter();
        let fallbacks = fallbacks.filter_map(|item| Some((&item.fixed()?.provider, &item.span)));
        for (name, span) in own.into_iter().chain(fallbacks) {
            if providers().all(|known| known != name) {
                diagnostics.unknown(span, "provider", name, providers());
            }
        }
    }
}

/// The subagents that roles name, by role.
pub fn subagents(
    keys: &PlaybookKeys,
    library: &Library,
    diagnostics: &mut Diagnostics,
) -> IndexMap<String, Subagent> {
    let mut found = IndexMap::new();
    for (role, keys) in keys.roles.entries() {
        let Some(Located { value: name, span }) = keys.agent.located() else {
            continue;
        };
        match Subagent::find(library, name) {
            Ok(Some(subagent)) => {
                found.insert(role.clone(), subagent);
            }
            Ok(None) => {
                let message = format!("there is no subagent `{name}`, so `{role}` is a plain role");
                let help = format!("create .claude/agents/{name}.md");
                diagnostics.note(span, Problem::new(message).help(help));
            }
            Err(error) => diagnostics.error(span, Problem::from_error(error)),
        }
    }
    found
}
