//! Typed tables. Unlike serde, reading goes on after a mistake, so that one pass reports them all.

use super::{Diagnostics, Entry, Table, Value};
use crate::model::{Located, Problem, Scalar, Span, expected};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};

pub trait Read: Sized {
    /// Returns `None` only after reporting why.
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self>;

    /// The type's JSON Schema, for editors.
    fn schema() -> Json;
}

/// A key that may be absent, or present with a value that was refused.
#[derive(Clone, Debug)]
pub struct Key<T>(Option<Box<(Span, Option<Located<T>>)>>);

/// A list. A single item may be written without brackets.
#[derive(Clone, Debug)]
pub struct List<T>(pub Vec<Located<T>>);

/// A table whose keys the user chooses. Each value is located at its key.
#[derive(Clone, Debug)]
pub struct Named<T>(pub IndexMap<String, Located<T>>);

/// Declares a table's keys once, for reading it, for refusing unknown keys and for its JSON Schema.
/// serde is not used for this, since it would stop at the first mistake.
macro_rules! table {
    ($(#[doc = $about:literal])* $name:ident { $($(#[doc = $doc:literal])+ $key:ident: $type:ty,)+ }) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $($(#[doc = $doc])+ pub $key: $crate::document::Key<$type>,)+
            pub has_unknown_key: bool,
        }

        impl $crate::document::Read for $name {
            fn read(value: &$crate::document::Value, diagnostics: &mut $crate::document::Diagnostics) -> Option<Self> {
                let mut table = Self::default();
                for (key, entry) in $crate::document::read_entries(value, diagnostics)? {
                    match key.as_str() {
                        $(stringify!($key) => table.$key = $crate::document::Key::read(entry, diagnostics),)+
                        _ => {
                            table.has_unknown_key = true;
                            diagnostics.unknown(&entry.key, "key", key, [$(stringify!($key)),+]);
                        }
                    }
                }
                Some(table)
            }

            fn schema() -> serde_json::Value {
                $crate::document::describe([
                    $((stringify!($key), concat!($($doc),+), <$type as $crate::document::Read>::schema())),+
                ])
            }
        }
    };
}
pub(crate) use table;

pub fn read_entries<'a>(value: &'a Value, diagnostics: &mut Diagnostics) -> Option<&'a Table> {
    if value.table().is_none() {
        let help = "write it as `[name]` with its keys below, or as `{ key = value }`";
        diagnostics.error(
            &value.span,
            expected("a table", &value.to_json()).help(help),
        );
    }
    value.table()
}

pub fn describe(keys: impl IntoIterator<Item = (&'static str, &'static str, Json)>) -> Json {
    let property = |(key, description, mut schema): (&str, &str, Json)| {
        schema["description"] = description.trim().into();
        (key.to_owned(), schema)
    };
    let properties: Json = keys.into_iter().map(property).collect();
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

fn located<T: Read>(
    value: &Value,
    span: &Span,
    diagnostics: &mut Diagnostics,
) -> Option<Located<T>> {
    Some(Located {
        value: T::read(value, diagnostics)?,
        span: span.clone(),
    })
}

impl<T> Default for Key<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Read> Key<T> {
    pub fn read(entry: &Entry, diagnostics: &mut Diagnostics) -> Self {
        Self(Some(Box::new((
            entry.key.clone(),
            located(&entry.value, &entry.value.span, diagnostics),
        ))))
    }
}

impl<T> Key<T> {
    pub fn located(&self) -> Option<&Located<T>> {
        self.0.as_ref()?.1.as_ref()
    }

    pub fn get(&self) -> Option<&T> {
        self.located().map(|located| &located.value)
    }

    pub fn take(&mut self) -> Option<T> {
        Some(self.0.take()?.1?.value)
    }

    /// The span of the key's name, rather than of its value.
    pub fn span(&self) -> Option<&Span> {
        self.0.as_ref().map(|entry| &entry.0)
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn or<'a>(&'a self, other: &'a Self) -> &'a Self {
        if self.is_set() { self } else { other }
    }
}

impl Key<bool> {
    pub fn is_true(&self) -> bool {
        self.get() == Some(&true)
    }
}

impl<T> Key<List<T>> {
    pub fn items(&self) -> &[Located<T>] {
        self.get().map_or(&[], |list| &list.0)
    }

    pub fn values(&self) -> Option<Vec<T>>
    where
        T: Clone,
    {
        self.get()
            .map(|list| list.0.iter().map(|item| item.value.clone()).collect())
    }
}

impl<T> Key<Named<T>> {
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Located<T>)> {
        self.get().into_iter().flat_map(|named| &named.0)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|(name, _)| name.as_str())
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        Some(&self.get()?.0.get(name)?.value)
    }
}

impl<T: Scalar> Read for T {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        T::from_json(&value.to_json())
            .map_err(|problem: Problem| diagnostics.error(&value.span, problem))
            .ok()
    }

    fn schema() -> Json {
        T::json_schema()
    }
}

impl<T: Read> Read for List<T> {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        Some(Self(
            value
                .items()
                .iter()
                .filter_map(|item| located(item, &item.span, diagnostics))
                .collect(),
        ))
    }

    fn schema() -> Json {
        json!({ "anyOf": [{ "type": "array", "items": T::schema() }, T::schema()] })
    }
}

impl<T: Read> Read for Named<T> {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        let entries = read_entries(value, diagnostics)?.iter();
        let named = entries.filter_map(|(name, entry)| {
            Some((
                name.clone(),
                located(&entry.value, &entry.key, diagnostics)?,
            ))
        });
        Some(Self(named.collect()))
    }

    fn schema() -> Json {
        json!({ "type": "object", "additionalProperties": T::schema() })
    }
}
