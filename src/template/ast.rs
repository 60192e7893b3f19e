//! Small questions about minijinja's syntax tree.

use minijinja::machinery::Span;
use minijinja::machinery::ast::Expr;
use std::ops::Range;

pub fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

pub fn constant(expression: &Expr) -> Option<String> {
    expression.as_const()?.as_str().map(Into::into)
}

/// The name and place of each part of a path such as `steps.plan.text`. `None` if it is no path.
pub fn path(expression: &Expr) -> Option<Vec<(String, Range<usize>)>> {
    match expression {
        Expr::Var(variable) => Some(vec![(variable.id.into(), range(variable.span()))]),
        Expr::GetAttr(access) => {
            let end = access.span().end_offset as usize;
            let start = end.saturating_sub(access.name.len());
            let mut parts = path(&access.expr)?;
            parts.push((access.name.into(), start..end));
            Some(parts)
        }
        Expr::GetItem(access) => {
            let key = &access.subscript_expr;
            let name = constant(key)?;
            let mut parts = path(&access.expr)?;
            parts.push((name, range(key.span())));
            Some(parts)
        }
        _ => None,
    }
}
