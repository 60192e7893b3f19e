//! Finds the templates in the values of a table's keys.

use super::values::Expression;
use crate::document::{Key, List, Named};
use crate::model::{Command, Located, Setting};
use crate::template::Form;

/// A text in a key's value that flow renders.
pub enum KeyTemplate<'a> {
    Inline(&'a Located<String>, Form),
    /// The first word of a command's list, which names the program to run.
    Program(&'a Located<String>),
    /// The name of a file under `templates/`.
    File(&'a Located<String>),
}

/// Declares a table as `table!` does. Each key also names the function of this file that finds its
/// templates, so that no key can escape the checks of templates by being forgotten.
macro_rules! table_with_templates {
    ($name:ident { $($(#[doc = $doc:literal])+ $key:ident: $type:ty => $find:ident,)+ }) => {
        $crate::document::table! { $name { $($(#[doc = $doc])+ $key: $type,)+ } }

        impl $name {
            pub fn templates(&self) -> Vec<super::templates::KeyTemplate<'_>> {
                let mut found = Vec::new();
                $(found.extend(super::templates::$find(&self.$key));)+
                found
            }
        }
    };
}
pub(super) use table_with_templates;

/// For a key whose value may hold templates.
pub fn rendered<T: HoldsTemplates>(key: &Key<T>) -> Vec<KeyTemplate<'_>> {
    key.located().map(T::templates).unwrap_or_default()
}

/// For a key that names a template's file.
pub fn file_name(key: &Key<String>) -> Option<KeyTemplate<'_>> {
    key.located().map(KeyTemplate::File)
}

/// For a key whose value is never rendered.
pub fn literal<T>(_: &Key<T>) -> Option<KeyTemplate<'_>> {
    None
}

/// For a key whose templates see other names than the rest of the table, so that `check/texts.rs`
/// checks them by themselves.
pub use literal as own_scope;

pub trait HoldsTemplates: Sized {
    fn templates(value: &Located<Self>) -> Vec<KeyTemplate<'_>>;
}

impl HoldsTemplates for String {
    fn templates(text: &Located<Self>) -> Vec<KeyTemplate<'_>> {
        vec![KeyTemplate::Inline(text, Form::Text)]
    }
}

impl HoldsTemplates for Expression {
    fn templates(expression: &Located<Self>) -> Vec<KeyTemplate<'_>> {
        vec![KeyTemplate::Inline(&expression.0, Form::Expression)]
    }
}

impl<T> HoldsTemplates for Setting<T> {
    fn templates(setting: &Located<Self>) -> Vec<KeyTemplate<'_>> {
        setting
            .template()
            .map(String::templates)
            .unwrap_or_default()
    }
}

impl HoldsTemplates for Command {
    fn templates(command: &Located<Self>) -> Vec<KeyTemplate<'_>> {
        match &command.value {
            Self::Shell(script) => vec![KeyTemplate::Inline(script, Form::Command)],
            Self::Program(words) => {
                let mut words = words.iter();
                let program = words.next().map(KeyTemplate::Program);
                let arguments = words.map(|word| KeyTemplate::Inline(word, Form::Argument));
                program.into_iter().chain(arguments).collect()
            }
        }
    }
}

impl<T: HoldsTemplates> HoldsTemplates for List<T> {
    fn templates(list: &Located<Self>) -> Vec<KeyTemplate<'_>> {
        list.0.iter().flat_map(T::templates).collect()
    }
}

impl<T: HoldsTemplates> HoldsTemplates for Named<T> {
    fn templates(table: &Located<Self>) -> Vec<KeyTemplate<'_>> {
        table.0.values().flat_map(T::templates).collect()
    }
}
