//! Limits the size and depth of a template's values.
//!
//! Fuel pays for a list's slots and not for what they hold, so `[a, a]` doubles a value for next to
//! nothing, and printing or comparing the result then never ends. So before a template is compiled,
//! a filter that weighs is written in after each value that it stores, compares or hands to a
//! filter, test or function.

use super::output::invalid;
use minijinja::value::{Kwargs, Rest, Value, ValueKind};
use minijinja::{Environment, Error, State};

/// The most bytes that a value may take when it is written out.
const MAX_SIZE: usize = 128 << 20;
const MAX_DEPTH: usize = 150;
/// What each item of a list or table counts for, beside its text and indentation.
const ITEM_SIZE: usize = 24;
const ITEMS_FOR_A_UNIT_OF_FUEL: usize = 8;
const BYTES_FOR_A_UNIT_OF_FUEL: usize = 4096;

/// How large a value is, with all that it holds.
#[derive(Default)]
pub struct Weight {
    size: usize,
    items: usize,
    pub has_namespace: bool,
}

impl Weight {
    /// Fails as soon as the value is seen to be over a limit.
    pub fn of(value: &Value) -> Result<Self, Error> {
        let mut weight = Self::default();
        weight.add(value, 0)?;
        Ok(weight)
    }

    fn add(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.items += 1;
        self.size += ITEM_SIZE + 4 * depth + value.as_str().map_or(0, str::len);
        if self.size > MAX_SIZE {
            let limit = bytesize::ByteSize(MAX_SIZE as u64);
            return Err(invalid(format!(
                "a value is larger than the limit of {limit}; name a file in place of it"
            )));
        }
        if depth > MAX_DEPTH {
            return Err(invalid(format!(
                "a value nests deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let Some(object) = value.as_object() else {
            return Ok(());
        };
        if value.kind() != ValueKind::Map {
            for item in object.try_iter().into_iter().flatten() {
                self.add(&item, depth + 1)?;
            }
            return Ok(());
        }
        self.has_namespace |= is_a(value, "::Namespace");
        for (key, item) in object.try_iter_pairs().into_iter().flatten() {
            self.add(&key, depth + 1)?;
            self.add(&item, depth + 1)?;
        }
        Ok(())
    }

    /// Takes the cost of walking the value from the template's fuel.
    pub fn charge(self, state: &State) -> Result<(), Error> {
        let for_items = self.items / ITEMS_FOR_A_UNIT_OF_FUEL;
        let for_bytes = self.size / BYTES_FOR_A_UNIT_OF_FUEL;
        state.consume_fuel((for_items + for_bytes) as u64)
    }
}

/// Tests a value's type by its name, since minijinja keeps these types private.
pub fn is_a(value: &Value, type_name: &str) -> bool {
    value
        .as_object()
        .is_some_and(|object| object.type_name().ends_with(type_name))
}

const MAX_INDENT: usize = 16;

pub const WEIGH: &str = "|_weigh";
/// This filter weighs a value that goes into a namespace, where nothing may weigh it again.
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

/// Wraps minijinja's `tojson` with a limit on the indent.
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

/// Wraps minijinja's `debug`, which may print every variable, so that all are weighed first.
fn debug(state: &State, values: Rest<Value>) -> Result<String, Error> {
    let names = state.known_variables();
    let variables = names.into_iter().filter_map(|name| state.lookup(&name));
    let printed = variables.chain(values.iter().cloned()).collect();
    Weight::of(&printed)?.charge(state)?;
    Ok(minijinja::functions::debug(state, values))
}
