//! The table that declares an agent program, in the configuration or in a playbook.

use super::names::EnvName;
use crate::document::{Diagnostics, Key, List, Named, table};
use crate::model::{BuiltInProvider, DeclaredProvider, Problem, ProviderKind};

table! {
    ProviderKeys {
        /// How flow talks to the program. Default: `command`.
        kind: ProviderKind,
        /// The program and its arguments.
        command: List<String>,
        /// Extra environment for the program.
        env: Named<String>,
        /// The program's own models for `opus`, `sonnet` and `haiku`.
        models: Named<String>,
    }
}

impl ProviderKeys {
    pub fn check_all(providers: &Key<Named<Self>>, diagnostics: &mut Diagnostics) {
        for (name, provider) in providers.entries() {
            if provider.lacks_command(name) {
                let problem = Problem::new(format!("provider `{name}` has no command"));
                let help = "add `command = [\"program\", \"argument\"]`";
                diagnostics.error(&provider.span, problem.help(help));
            }
            EnvName::check_all(&provider.env, diagnostics);
        }
    }

    /// A built-in name, or a kind with a program of its own, needs no command.
    fn lacks_command(&self, name: &str) -> bool {
        let kind_has_program = self.kind.get().is_some_and(|kind| kind.program().is_some());
        let has_default = BuiltInProvider::named(name).is_some() || kind_has_program;
        self.command.items().is_empty() && (!has_default || self.command.is_set())
    }

    fn declared(&self) -> DeclaredProvider {
        let pairs = |named: &Key<Named<String>>| {
            named
                .entries()
                .map(|(name, value)| (name.clone(), value.value.clone()))
                .collect()
        };
        DeclaredProvider {
            kind: self.kind.get().copied(),
            command: self.command.values().unwrap_or_default(),
            env: pairs(&self.env),
            models: pairs(&self.models),
        }
    }
}

pub fn declare(
    providers: &Key<Named<ProviderKeys>>,
) -> impl Iterator<Item = (String, DeclaredProvider)> {
    providers
        .entries()
        .map(|(name, keys)| (name.clone(), keys.declared()))
}
