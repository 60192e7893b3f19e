use super::super::reading::shell::has_word;
use regex::{Captures, Regex};
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// This stands for an expression that flow cannot work out. Its `$` rules out any command with it.
pub const UNRESOLVED: &str = "${{…}}";
/// A longer value is not filled in, so that a few of them cannot make a script huge.
pub const LONGEST_VALUE: usize = 500;

/// A job with one of these words in its name tries something other than the everyday checks.
const SIDE_WORDS: &str = "release publish deploy nightly beta canary msrv minimal minimum min lowest \
    old oldest legacy miri sanitizer sanitizers asan tsan valgrind fuzz bench benchmark benchmarks \
    e2e integration smoke downstream docs examples cross wasm android windows macos codeql sonar \
    mutation flaky slow";

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\w+)|\$\{(\w+)\}").expect("the pattern is valid"));

pub type Variables = BTreeMap<String, String>;

/// A job of any CI.
pub struct Job {
    pub file: String,
    pub name: String,
    pub is_on_linux: bool,
    pub has_services: bool,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub script: String,
    pub folder: String,
    /// These are part of its commands: its own, and those that [`naming_data`] picks.
    pub variables: Variables,
    pub is_conditional: bool,
}

impl Job {
    pub fn is_side_job(&self) -> bool {
        !self.is_on_linux || has_word(&self.name, SIDE_WORDS) || has_word(&self.file, SIDE_WORDS)
    }
}

/// Picks the variables that say which database the tests use. Without them, the tests would use the
/// user's own, and might empty it.
pub fn naming_data(variables: &Variables) -> Variables {
    let words = "db database redis mongo mongodb env settings";
    let mut picked = variables.clone();
    picked.retain(|name, _| has_word(name, words));
    picked
}

/// Fills in the shell variables whose values are known.
pub fn with_variables(script: &str, variables: &Variables) -> String {
    let value = |found: &Captures| {
        let (whole, [name]) = found.extract();
        let value = variables
            .get(name)
            .filter(|value| value.len() <= LONGEST_VALUE);
        value.map_or(whole, String::as_str).to_owned()
    };
    VARIABLE.replace_all(script, value).into_owned()
}
