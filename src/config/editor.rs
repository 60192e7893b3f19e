//! Changes the project's configuration, and keeps its comments and its order.

use super::Project;
use crate::document::read_text;
use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike};

pub struct ConfigEditor(DocumentMut);

impl ConfigEditor {
    pub fn open(project: &Project) -> Result<Self> {
        let path = project.config_file();
        let text = if path.exists() {
            read_text(&path)?
        } else {
            "format = 1\n".into()
        };
        Ok(Self(text.parse()?))
    }

    /// Gives the table at `path`, and makes it if it is missing.
    fn table(&mut self, path: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.0.as_table_mut();
        for key in path {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(key, Item::Table(new));
            }
            table = table
                .get_mut(key)
                .and_then(Item::as_table_like_mut)
                .with_context(|| format!("`{key}` is no table"))?;
        }
        Ok(table)
    }

    /// Sets the key, unless it has a value already.
    pub fn offer(
        &mut self,
        path: &[&str],
        key: &str,
        value: impl Into<toml_edit::Value>,
    ) -> Result<()> {
        self.table(path)?
            .entry(key)
            .or_insert(toml_edit::value(value));
        Ok(())
    }

    /// Sets the key to `text`, or removes it for `None`.
    pub fn set(&mut self, path: &[&str], key: &str, text: Option<&str>) -> Result<()> {
        let Some(text) = text else {
            return self.remove(path, key);
        };
        let item = self
            .table(path)?
            .entry(key)
            .or_insert(toml_edit::value(text));
        if let Some(value) = item
            .as_value_mut()
            .filter(|value| value.as_str() != Some(text))
        {
            let comments = value.decor().clone();
            *value = text.into();
            *value.decor_mut() = comments;
        }
        Ok(())
    }

    /// A comment above a table may be about more than that table, so it stays, at the file's end.
    pub fn remove(&mut self, path: &[&str], key: &str) -> Result<()> {
        let removed = self.table(path)?.remove(key);
        let above = removed
            .as_ref()
            .and_then(|item| item.as_table()?.decor().prefix()?.as_str());
        if let Some(comment) = above.filter(|above| above.contains('#')) {
            let trailing = self.0.trailing().as_str().unwrap_or_default();
            self.0.set_trailing(format!("{comment}{trailing}"));
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }
}
