use crate::document::{List, table};
use crate::model::Problem;
use serde_json::Value as Json;

table! {
    InputKeys {
        /// Shown when the input is asked for.
        description: String,
        /// Its value unless one is given. Also sets its type. Without one it is a required string.
        default: Json,
        /// The values that it may take.
        choices: List<Json>,
    }
}

impl InputKeys {
    /// Reads what a person typed.
    pub fn parse(&self, name: &str, text: &str) -> Result<Json, Problem> {
        let value = match self.default.get() {
            None | Some(Json::String(_)) => text.into(),
            Some(Json::Array(_)) => match from_toml(text) {
                Some(list @ Json::Array(_)) => list,
                _ => text
                    .split(',')
                    .map(str::trim)
                    .filter(|item| !item.is_empty())
                    .collect(),
            },
            Some(_) => from_toml(text).unwrap_or_else(|| text.into()),
        };
        self.check(name, value)
    }

    /// Reads a value that a template gave, which may be a string that stands for another type.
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
        let picks = match &value {
            Json::Array(items) => items,
            one => std::slice::from_ref(one),
        };
        for pick in picks {
            self.check_choice(name, pick)?;
        }
        Ok(value)
    }

    fn check_choice(&self, name: &str, pick: &Json) -> Result<(), Problem> {
        let choices = self.choices.items();
        if !self.choices.is_set() || choices.iter().any(|choice| choice.value == *pick) {
            return Ok(());
        }
        let kind = format!("`{name}` value");
        let names = self.choice_names();
        let known = names.iter().map(String::as_str);
        Err(Problem::unknown(&kind, &word(pick), known))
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

fn from_toml(text: &str) -> Option<Json> {
    let value: toml::Value = text.trim().parse().ok()?;
    serde_json::to_value(value).ok()
}
