use crate::document::{Diagnostics, Key, Named};
use crate::model::Problem;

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
