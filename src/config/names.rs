use crate::document::{Diagnostics, Key, Named};
use crate::model::Problem;

/// Refuses a name that could not be part of a path, as those of packs and playbooks are.
pub fn check_name(name: &str) -> Result<(), Problem> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_".contains(c);
    if name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Problem::new(format!("`{name}` cannot be a name")).help("use letters, digits, `-` and `_`"))
}

/// The rule for the name of an environment variable.
pub struct EnvName;

impl EnvName {
    pub fn check_all<T>(env: &Key<Named<T>>, diagnostics: &mut Diagnostics) {
        for (name, value) in env.entries() {
            if name.is_empty() || name.contains(['=', '\0']) {
                let problem = Problem::new(format!("`{name}` cannot name an environment variable"));
                diagnostics.error(&value.span, problem.help("use letters, digits and `_`"));
            }
        }
    }
}
