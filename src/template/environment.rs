//! Sets minijinja up, once for prose and once for commands.

use super::output::{invalid, plain, words};
use super::scan::scan;
use super::syntax::{Form, shell_syntax, syntax};
use super::weight::{self, Weight};
use crate::model::{Scope, TemplateFiles};
use minijinja::value::{Object, Value, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::sync::Arc;

/// The work that one template may do. A unit pays for one operation or 64 bytes.
const FUEL: u64 = 4_000_000;
/// The result of the `safe` filter in a command. No other filter can make this type.
#[derive(Debug)]
struct Code(String);

impl Object for Code {
    fn render(self: &Arc<Self>, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// Returns the text as it is compiled, with its size checks written in.
pub fn weighed(text: &str, form: Form) -> String {
    scan(text, form).size_checks.write_into(text)
}

pub fn for_prose(files: &TemplateFiles) -> Environment<'static> {
    let mut environment = common();
    environment.set_syntax(syntax());
    environment.set_formatter(|output, _, value| {
        Weight::of(value)?;
        let text = plain(value)?;
        Ok(output.write_str(&text)?)
    });

    let mut texts = HashMap::new();
    for (key, source) in &files.files {
        texts.insert(key.clone(), source.text.clone());
    }
    environment.set_loader(move |key| Ok(texts.get(key).map(|text| weighed(text, Form::Text))));

    let links = files.links.clone();
    environment.set_path_join_callback(move |name, from| {
        let key = links.get(from).and_then(|names| names.get(name));
        // No file has the empty key, so a name with no link is not found.
        key.cloned().unwrap_or_default().into()
    });
    environment
}

/// Writes each value as a JSON list of words between two NULs, to be quoted afterwards.
pub fn for_commands() -> Environment<'static> {
    let mut environment = common();
    environment.set_syntax(shell_syntax());
    environment.add_filter("safe", safe);
    environment.set_formatter(|output, _, value| {
        Weight::of(value)?;
        if let Some(Code(code)) = value.downcast_object_ref() {
            refuse_nul(code)?;
            return Ok(output.write_str(code)?);
        }
        let words = words(value)?;
        for word in &words {
            refuse_nul(word)?;
        }
        Ok(write!(output, "\0{}\0", Json::from(words))?)
    });
    environment
}

fn common() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(100);
    weight::install(&mut environment);
    environment.add_test("overlapping", overlapping);
    environment
}

fn overlapping(ours: &Value, theirs: &Value) -> Result<bool, Error> {
    let scope = |paths| Scope {
        edit: Some(paths),
        ..Scope::default()
    };
    let ours = scope(words(ours)?);
    let theirs = scope(words(theirs)?);
    Ok(ours.may_overlap(&theirs))
}

fn safe(value: &Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::Undefined {
        return Err(ErrorKind::UndefinedError.into());
    }
    let code = words(value)?.join(" ");
    Ok(Value::from_object(Code(code)))
}

fn refuse_nul(word: &str) -> Result<(), Error> {
    if word.contains('\0') {
        return Err(invalid("a command cannot be given a NUL character"));
    }
    Ok(())
}
