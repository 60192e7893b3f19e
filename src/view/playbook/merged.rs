//! A playbook after merging, as TOML in which each value says where it came from.

use crate::document::{Table, Value};
use anyhow::Result;
use serde::Serialize;
use toml_edit::Key;
use toml_edit::ser::ValueSerializer;

/// Tables up to this depth get a header. `[steps.NAME]` is two deep.
const HEADER_DEPTH: usize = 2;

pub fn toml(playbook: &Value) -> Result<String> {
    let mut text = String::new();
    playbook
        .table()
        .map(|table| write(table, &[], &mut text))
        .transpose()?;
    Ok(text.trim_start().into())
}

fn write(table: &Table, path: &[String], text: &mut String) -> Result<()> {
    let (sections, values): (Vec<_>, Vec<_>) = table
        .iter()
        .partition(|(_, entry)| entry.value.table().is_some() && path.len() < HEADER_DEPTH);
    if !path.is_empty() && (!values.is_empty() || sections.is_empty()) {
        *text += &format!("\n[{}]\n", path.join("."));
    }
    for (key, entry) in values {
        write_value(Key::new(key).to_string(), &entry.value, text)?;
    }
    for (key, section) in sections
        .into_iter()
        .filter_map(|(key, entry)| Some((key, entry.value.table()?)))
    {
        write(
            section,
            &[path, &[Key::new(key).to_string()]].concat(),
            text,
        )?;
    }
    Ok(())
}

/// The keys of one table may come from several files, so each gets its own line.
fn write_value(key: String, value: &Value, text: &mut String) -> Result<()> {
    match value.table().filter(|table| !table.is_empty()) {
        Some(table) => table.iter().try_for_each(|(inner, entry)| {
            write_value(format!("{key}.{}", Key::new(inner)), &entry.value, text)
        }),
        None => {
            let origin = crate::view::words::line(&value.span.place(), 400);
            *text += &format!(
                "{key} = {}  # {origin}\n",
                value.to_json().serialize(ValueSerializer::new())?
            );
            Ok(())
        }
    }
}
