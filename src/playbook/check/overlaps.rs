//! Notes writers that `needs` lets run side by side, but whose scopes make them take turns.

use super::graph::Outline;
use crate::document::Diagnostics;
use crate::model::{Problem, Scope, Span};
use crate::playbook::keys::StepKeys;

/// Comparing writers takes time in the square of their number, and this is only for a note.
const MAX_COMPARED: usize = 200;

struct Writer<'a> {
    position: usize,
    id: &'a str,
    span: &'a Span,
    scope: Scope,
}

pub fn note(outline: &mut Outline, diagnostics: &mut Diagnostics) {
    let writers = writers(outline);
    let graph = &mut outline.graph;
    for (count, ours) in writers.iter().enumerate() {
        let clash = writers[..count].iter().find(|theirs| {
            ours.scope.may_overlap(&theirs.scope)
                && !graph.is_upstream(theirs.position, ours.position)
                && !graph.is_upstream(ours.position, theirs.position)
        });
        if let Some(theirs) = clash {
            let message = format!(
                "`{}` and `{}` look parallel but will take turns, since their files may overlap",
                theirs.id, ours.id
            );
            let help = "give them `edit` lists that do not overlap, or order them with `needs`";
            diagnostics.note(ours.span, Problem::new(message).help(help));
        }
    }
}

/// The writers that are sure to run once, in the project's own repo, with a known scope.
fn writers<'a>(outline: &Outline<'a>) -> Vec<Writer<'a>> {
    let mut writers = Vec::new();
    for (position, (id, step)) in outline.steps.iter().enumerate() {
        if writers.len() == MAX_COMPARED {
            break;
        }
        let is_plain = !step.repo.is_set() && !step.for_each.is_set() && !step.when.is_set();
        if is_plain
            && step.may_write(&outline.keys.roles)
            && let Some(scope) = fixed_scope(step)
        {
            let span = step.edit.span().unwrap_or(&step.span);
            writers.push(Writer {
                position,
                id,
                span,
                scope,
            });
        }
    }
    writers
}

/// The step's scope, or `None` if one of its `edit` patterns is a template.
fn fixed_scope(step: &StepKeys) -> Option<Scope> {
    let mut patterns = Vec::new();
    for pattern in step.edit.items() {
        patterns.push(pattern.fixed()?.0.clone());
    }
    Some(Scope {
        edit: step.edit.get().map(|_| patterns),
        ..Scope::default()
    })
}
