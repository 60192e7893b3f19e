//! Limits the size and depth of a template's values.
//!
//! Fuel pays for a list's slots and not for what they hold, so `[a, a]` doubles a value for next to
//! nothing, and printing or comparing the result then never ends. So before a template is compiled,
//! a filter that weighs is written in after each value that it stores, compares or hands to a
//! filter, test or function.

use super::error::invalid;
use super::weight::{Weight, is_a};
use minijinja::value::{Kwargs, Rest, Value, ValueKind};
use minijinja::{Environment, Error, State};

const MAX_INDENT: usize = 16;

pub const WEIGH: &str = "|_weigh";
/// For a value that goes into a namespace, which may be at the end of a chain that nothing weighs
/// again.
pub const WEIGH_ATTRIBUTE: &str = "|_weigh_attribute";

/// Copies a lazy value, such as a slice or a chain. It holds on to the values that it came from,
/// and weighing cannot see how deep those go.
fn materialised(value: &Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::Iterable || is_a(value, "::MergeSeq") {
        return Ok(value.try_iter()?.collect());
    }
    if is_a(value, "::MergeDict") {
        let pairs = value
            .try_iter()?
            .map(|key| value.get_item(&key).map(|item| (key, item)));
        return Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, _>>()?));
    }
    Ok(value.clone())
}

pub fn install(environment: &mut Environment) {
    environment.add_filter(&WEIGH[1..], weigh);
    environment.add_filter(&WEIGH_ATTRIBUTE[1..], weigh_attribute);
    environment.add_filter("tojson", tojson);
    environment.add_function("debug", debug);
}

fn weigh(state: &State, value: &Value) -> Result<Value, Error> {
    Weight::of(value)?.charge(state)?;
    materialised(value)
}

fn weigh_attribute(state: &State, value: &Value) -> Result<Value, Error> {
    let weight = Weight::of(value)?;
    if weight.has_namespace {
        return Err(invalid(
            "a namespace cannot be put in another; copy it with `dict(…)`",
        ));
    }
    weight.charge(state)?;
    materialised(value)
}

/// minijinja's `tojson`, with a limit on the indent.
fn tojson(value: &Value, indent: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    let width = indent.clone().or(named.peek("indent")?);
    let width = width.and_then(|width| width.as_usize());
    if width.is_some_and(|width| width > MAX_INDENT) {
        return Err(invalid(format!(
            "the indent is wider than the limit of {MAX_INDENT}"
        )));
    }
    minijinja::filters::tojson(value, indent, named)
}

/// minijinja's `debug`, which may print every variable, so all are weighed first.
fn debug(state: &State, values: Rest<Value>) -> Result<String, Error> {
    let names = state.known_variables();
    let variables = names.into_iter().filter_map(|name| state.lookup(&name));
    let printed = variables.chain(values.iter().cloned()).collect();
    Weight::of(&printed)?.charge(state)?;
    Ok(minijinja::functions::debug(state, values))
}
