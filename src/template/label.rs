//! The words that stand for a criterion in the blueprint, the brief and the report.
//!
//! A label is also wanted before a step has run, so a template that fails shows as it is written.

use super::Renderer;
use crate::model::{Criterion, Located, Prose, Test};

/// A command shows as it is written, so that its values stay out of the journal.
pub fn criterion_label(renderer: Renderer, criterion: &Criterion) -> String {
    if let Some(description) = &criterion.description {
        return rendered_or_written(renderer, description);
    }
    let subject = match &criterion.test {
        Test::Run(command) => format!("`{command}` passes"),
        Test::Checks => "the project's checks pass".into(),
        Test::Expr(expression) => format!("`{}`", expression.trim()),
        Test::File(file) => match renderer.setting(file) {
            Ok(file) => format!("{} exists", file.0),
            Err(_) => "the file exists".into(),
        },
    };
    match criterion
        .contains
        .as_ref()
        .map(|pattern| renderer.setting(pattern))
    {
        Some(Ok(pattern)) => format!("{subject} and matches /{}/", pattern.0),
        _ => subject,
    }
}

pub fn judge_label(
    renderer: Renderer,
    description: Option<&Located<String>>,
    statement: &Prose,
) -> String {
    match (description, statement) {
        (Some(text), _) | (None, Prose::Template(text) | Prose::File(text)) => {
            rendered_or_written(renderer, text)
        }
        (None, Prose::Fixed(statement)) => statement.clone(),
    }
}

pub fn check_label(check: &str) -> String {
    format!("`{check}` passes")
}

fn rendered_or_written(renderer: Renderer, text: &Located<String>) -> String {
    let rendered = renderer.templates.text(text, renderer.context);
    rendered.as_deref().unwrap_or(text).trim().into()
}
