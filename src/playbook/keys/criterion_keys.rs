use super::templates::table_with_templates;
use super::values::Expression;
use crate::document::{Diagnostics, Read, Value};
use crate::model::{Command, Criterion, Demand, Problem, Prose, Regex, RepoPath, Setting, Test};
use serde_json::Value as Json;

table_with_templates! {
    CriterionKeys {
        /// A command that must exit 0.
        run: Command => rendered,
        /// Each of the project's checks must exit 0. A template that gives `false` leaves the
        /// criterion out.
        checks: Setting<bool> => own_scope,
        /// With `kept`, the earlier tests must still pass as they were written. With `added`, a new
        /// test must also fail without the change. A template that gives nothing or `false` leaves
        /// the criterion out.
        tests: Setting<Demand> => own_scope,
        /// Whether only a person can allow an exception to `tests`.
        strict: Setting<bool> => own_scope,
        /// A commit. `tests` then judges all changes since that commit, and only reports unless it
        /// is `strict`.
        since: Setting<String> => own_scope,
        /// A file that must exist.
        file: Setting<RepoPath> => rendered,
        /// An expression that must be true.
        expr: Expression => rendered,
        /// A statement that a fresh, read-only agent must find true.
        judge: String => rendered,
        /// A regular expression that the command's output or the file must match.
        contains: Setting<Regex> => rendered,
        /// The judge's role.
        role: String => literal,
        /// The words shown for the criterion.
        description: String => rendered,
    }
}

impl CriterionKeys {
    /// Whether the criterion runs the project's checks. `tests` is only decided once those pass.
    pub fn runs_checks(&self) -> bool {
        self.checks.is_set() || self.tests.is_set()
    }

    /// Gives `None` for `judge` and `tests`, which are decided after the others.
    pub fn criterion(&self) -> Option<Criterion> {
        let test = if self.judge.is_set() || self.tests.is_set() {
            return None;
        } else if let Some(command) = self.run.get() {
            Test::Run(command.clone())
        } else if let Some(file) = self.file.get() {
            Test::File(file.clone())
        } else if let Some(expression) = self.expr.get() {
            Test::Expr(expression.0.clone())
        } else {
            Test::Checks
        };
        Some(Criterion {
            description: self.description.located().cloned(),
            test,
            contains: self.contains.get().cloned(),
        })
    }

    /// What a judge is to decide.
    pub fn statement(&self) -> Option<Prose> {
        self.judge.located().cloned().map(Prose::Template)
    }
}

/// Reads a criterion, and refuses a bare string, which could be a command or prose.
#[derive(Clone, Debug)]
pub struct CriterionTable(pub CriterionKeys);

impl Read for CriterionTable {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        if let Some(text) = value.as_str() {
            let text = Json::from(crate::text::excerpt(text, 40));
            let help = format!(
                "write `{{ run = {text} }}` for a command, or `{{ judge = {text} }}` for prose"
            );
            diagnostics.error(
                &value.span,
                Problem::new("a criterion must say what kind it is").help(help),
            );
            return None;
        }
        CriterionKeys::read(value, diagnostics).map(Self)
    }

    fn schema() -> Json {
        CriterionKeys::schema()
    }
}

impl std::ops::Deref for CriterionTable {
    type Target = CriterionKeys;

    fn deref(&self) -> &CriterionKeys {
        &self.0
    }
}
