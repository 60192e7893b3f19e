//! The types of a playbook's inputs.

use super::InputKeys;
use crate::model::Problem;
use serde_json::Value as Json;

impl InputKeys {
    /// Reads what a person typed.
    pub fn parse(&self, name: &str, text: &str) -> Result<Json, Problem> {
        let typed = || {
            text.trim()
                .parse::<toml::Value>()
                .ok()
                .and_then(|value| serde_json::to_value(value).ok())
        };
        let value = match self.default.get() {
            None | Some(Json::String(_)) => text.into(),
            Some(Json::Array(_)) => typed().filter(Json::is_array).unwrap_or_else(|| {
                text.split(',')
                    .map(str::trim)
                    .filter(|item| !item.is_empty())
                    .collect()
            }),
            Some(_) => typed().unwrap_or_else(|| text.into()),
        };
        self.check(name, value)
    }

    /// Takes a value that a template gave, which may be the text of one.
    pub fn accept(&self, name: &str, value: Json) -> Result<Json, Problem> {
        match (&value, self.default.get()) {
            (Json::String(text), _) => self.parse(name, text),
            (Json::Number(_) | Json::Bool(_), None | Some(Json::String(_))) => {
                self.parse(name, &value.to_string())
            }
            _ => self.check(name, value),
        }
    }

    pub fn check(&self, name: &str, value: Json) -> Result<Json, Problem> {
        crate::model::check_depth(&format!("input `{name}`"), &value)?;
        let (fits, expected) = match self.default.get() {
            Some(Json::Bool(_)) => (value.is_boolean(), "`true` or `false`"),
            Some(Json::Number(number)) if number.is_f64() => (value.is_number(), "a number"),
            Some(Json::Number(_)) => (value.is_i64(), "a whole number"),
            Some(Json::Array(_)) => (value.is_array(), "a list"),
            Some(Json::Object(_)) => (value.is_object(), "a table"),
            _ => (value.is_string(), "a string"),
        };
        if !fits {
            let given = crate::text::excerpt(&value.to_string(), 40);
            return Err(Problem::new(format!("input `{name}` cannot be {given}"))
                .help(format!("give {expected}")));
        }
        let is_choice = |value: &Json| {
            self.choices
                .items()
                .iter()
                .any(|choice| choice.value == *value)
        };
        let picks = value
            .as_array()
            .map_or(std::slice::from_ref(&value), Vec::as_slice);
        match picks
            .iter()
            .find(|pick| self.choices.is_set() && !is_choice(pick))
        {
            Some(pick) => {
                let choices = self.choice_names();
                Err(Problem::unknown(
                    &format!("`{name}` value"),
                    &word(pick),
                    choices.iter().map(String::as_str),
                ))
            }
            None => Ok(value),
        }
    }

    pub fn choice_names(&self) -> Vec<String> {
        self.choices
            .items()
            .iter()
            .map(|choice| word(choice))
            .collect()
    }
}

fn word(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
