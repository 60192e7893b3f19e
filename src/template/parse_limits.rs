//! Refuses a template that is too long or deep to parse. The parser limits brackets and blocks, but
//! recurses without limit on a chain of operators or of `elif`s.

use super::syntax::range;
use crate::model::Problem;
use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use std::ops::Range;

const MAX_EXPRESSION: usize = 1000;
const MAX_BRANCHES: usize = 500;
const MAX_NAMES: usize = 20_000;

/// Counts the tokens in a pair of brackets or a whole tag. Items between commas are counted apart,
/// since they add no depth to each other.
#[derive(Default)]
struct Brackets {
    longest_item: usize,
    item: usize,
}

pub fn check(
    text: &str,
    is_expression: bool,
    syntax: SyntaxConfig,
) -> Result<(), (Range<usize>, Problem)> {
    // A token takes a byte at least, so most templates are too short to reach any limit.
    if text.len() <= MAX_EXPRESSION {
        return Ok(());
    }
    let mut brackets = Brackets::default();
    let mut around: Vec<Brackets> = Vec::new();
    // This holds, for each open `if`, how many branches were open before it.
    let mut ifs = Vec::new();
    let mut branches = 0;
    let mut names = 0;
    let mut opens_block = false;
    // A mistake just ends the loop, since the parser stops at the same one and reports it.
    for (token, span) in tokenize(text, is_expression, syntax).map_while(Result::ok) {
        match token {
            Token::VariableStart | Token::BlockStart => {
                brackets = Brackets::default();
                around.clear();
            }
            Token::Ident("if") if opens_block => ifs.push(branches),
            Token::Ident("elif") if opens_block => branches += 1,
            Token::Ident("endif") if opens_block => branches = ifs.pop().unwrap_or(0),
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                around.push(std::mem::take(&mut brackets))
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let inside = brackets.longest_item.max(brackets.item);
                brackets = around.pop().unwrap_or_default();
                brackets.item += inside + 1;
            }
            Token::Comma => {
                brackets.longest_item = brackets
                    .longest_item
                    .max(std::mem::take(&mut brackets.item))
            }
            Token::VariableEnd | Token::BlockEnd | Token::TemplateData(_) => {}
            _ => brackets.item += 1,
        }
        opens_block = matches!(token, Token::BlockStart);
        names += usize::from(matches!(token, Token::Ident(_)));

        let outside: usize = around.iter().map(|outer| outer.item + 1).sum();
        if let Some(problem) = excess(brackets.item + outside, branches, names) {
            return Err((range(span), problem));
        }
    }
    Ok(())
}

fn excess(tokens: usize, branches: usize, names: usize) -> Option<Problem> {
    if tokens > MAX_EXPRESSION {
        let message =
            format!("the expression is longer than the limit of {MAX_EXPRESSION} words and signs");
        return Some(
            Problem::new(message).help("name its parts with `{% set %}`, or `join` a list"),
        );
    }
    if branches > MAX_BRANCHES {
        let message = format!("there are more `elif`s than the limit of {MAX_BRANCHES}");
        return Some(Problem::new(message).help("look the value up in a table"));
    }
    if names > MAX_NAMES {
        let message =
            format!("the template has more words in its tags than the limit of {MAX_NAMES}");
        return Some(
            Problem::new(message).help("write a loop, or split it up with `{% include %}`"),
        );
    }
    None
}
