//! The keys that a `playbook` step passes on to the steps inside it.

use crate::model::Setting;
use crate::playbook::StepKeys;
use crate::resolve::Resolver;
use crate::resolve::instance::StepInstance;
use crate::resolve::names::context;
use crate::template::Renderer;
use anyhow::Result;
use std::time::Duration;

/// What the `playbook` steps around an instance give for a key, the nearest first.
fn values<T>(
    resolver: Resolver,
    instance: &StepInstance,
    read: impl Fn(&StepKeys, Renderer) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for outer in instance.outer() {
        let keys = outer.keys();
        if keys.env.is_set() || keys.timeout.is_set() || keys.retries.is_set() || keys.hint.is_set()
        {
            let context = context::value_if_needed(resolver, outer, &outer.playbook.repo)?;
            values.extend(resolver.soften(read(keys, resolver.renderer(&context)))?);
        }
    }
    Ok(values)
}

/// What the nearest `playbook` step that has the key gives for it.
pub fn nearest<T>(
    resolver: Resolver,
    instance: &StepInstance,
    read: impl Fn(&StepKeys, Renderer) -> Result<Option<T>>,
) -> Result<Option<T>> {
    Ok(values(resolver, instance, read)?.into_iter().next())
}

/// The step's own `timeout`, or else the one that it inherits.
pub fn timeout(
    resolver: Resolver,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Option<Duration>> {
    let own = resolver
        .lenient_with(instance)
        .soften(renderer.one(&instance.keys().timeout))?;
    let outer = nearest(resolver, instance, |keys, renderer| {
        renderer.one(&keys.timeout)
    })?;
    Ok(own.or(outer))
}

/// The step's variables, the outermost first. Its own are left for its attempt to render, since
/// they may name its workspace.
pub fn env(resolver: Resolver, instance: &StepInstance) -> Result<Vec<(String, Setting<String>)>> {
    let outer = values(resolver, instance, |keys, renderer| {
        let mut variables = Vec::new();
        for (name, value) in keys.env.entries() {
            variables.push((name.clone(), Setting::Fixed(renderer.setting(value)?)));
        }
        Ok(Some(variables))
    })?;
    let own = instance
        .keys()
        .env
        .entries()
        .map(|(name, value)| (name.clone(), value.value.clone()));
    Ok(outer.into_iter().rev().flatten().chain(own).collect())
}
