use super::error::invalid;
use minijinja::value::{Value, ValueKind};
use minijinja::{Error, State};

/// In bytes, were the value written out.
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

/// minijinja keeps these types private, so they are known by name.
pub fn is_a(value: &Value, type_name: &str) -> bool {
    value
        .as_object()
        .is_some_and(|object| object.type_name().ends_with(type_name))
}
