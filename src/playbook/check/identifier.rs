//! The names of steps and inputs, which a template must be able to write.

use crate::document::Diagnostics;
use crate::model::{Problem, Span};

const MAX_ID: usize = 100;
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.len() <= MAX_ID
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn check_name(
    kind: &str,
    name: &str,
    span: &Span,
    reserved: &[&str],
    diagnostics: &mut Diagnostics,
) {
    if !is_identifier(name) {
        let message = format!("`{name}` cannot name {kind}, since templates could not");
        let mut help =
            format!("use up to {MAX_ID} ASCII letters, digits and `_`, with no digit first");
        let example = crate::text::slug(name).replace('-', "_");
        if is_identifier(&example) {
            help += &format!(", as in `{example}`");
        }
        diagnostics.error(span, Problem::new(message).help(help));
    } else if reserved.contains(&name) {
        let problem = Problem::new(format!("`{name}` is reserved, and cannot name {kind}"));
        diagnostics.error(span, problem.help("pick another name"));
    }
}
