//! How templates are parsed: their delimiters, their whitespace rules and minijinja's syntax tree.

use minijinja::machinery::ast::{Expr, Stmt};
use minijinja::machinery::{Span, parse};
use minijinja::syntax::SyntaxConfig;
use std::ops::Range;

/// What a text is for, which decides how it is parsed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A prompt, or the value of a setting.
    Text,
    /// An expression with no `{{ }}` around it.
    Expression,
    /// A script for `sh`.
    Command,
    /// One item of a command's list.
    Argument,
}

/// This stands in for the `${#` of `${#name}`, which would open a template's comment.
pub const LENGTH_SIGN: &str = "${\u{1}";
pub fn is_template(text: &str) -> bool {
    text.match_indices('{')
        .any(|(at, _)| text[at + 1..].starts_with(['{', '%', '#']))
}

pub fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()
        .expect("only delimiters can be invalid")
}

/// In a command a line's end is code, so blocks leave it alone.
pub fn shell_syntax() -> SyntaxConfig {
    SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build()
        .expect("only delimiters can be invalid")
}

pub fn shell_source(command: &str) -> String {
    command.replace("${#", LENGTH_SIGN)
}

/// Returns the expression of a text that is one `{{ … }}` and nothing else.
pub fn lone_expression(text: &str) -> Option<&str> {
    let inner = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    let inner = inner.strip_prefix('-').unwrap_or(inner);
    let inner = inner.strip_suffix('-').unwrap_or(inner);
    // The expression parser is not made to meet the end of a tag. A mistake is reported when the
    // text is rendered.
    let Stmt::Template(template) = parse(text.trim(), "", syntax()).ok()? else {
        return None;
    };
    matches!(template.children[..], [Stmt::EmitExpr(_)]).then_some(inner)
}

pub fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

pub fn constant(expression: &Expr) -> Option<String> {
    expression.as_const()?.as_str().map(Into::into)
}

/// Returns the name and place of each part of a path such as `steps.plan.text`, if this is one.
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
