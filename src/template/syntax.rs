//! The delimiters and whitespace rules of templates.

use minijinja::machinery::ast::Stmt;
use minijinja::machinery::parse;
use minijinja::syntax::SyntaxConfig;

/// Stands for the `#` of `${#name}`, which would open a comment.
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

/// The expression of a text that is one `{{ … }}` and nothing else.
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
