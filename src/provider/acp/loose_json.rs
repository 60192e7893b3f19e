//! Reads JSON that may have comments, as the settings of Gemini CLI and opencode do.

use anyhow::{Result, ensure};
use regex::Regex;
use serde::de::DeserializeOwned;
use std::sync::LazyLock;

/// The parser has no limit of its own, and would overflow the stack.
const MAX_DEPTH: usize = 127;

/// Matches a string, a comment or a bracket.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let strings = r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#;
    let comments = r"//[^\n\r\x{2028}\x{2029}]*|/\*.*?\*/";
    Regex::new(&format!(r"(?s){strings}|{comments}|[\[\]{{}}]")).expect("the pattern is valid")
});

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut depth: usize = 0;
    for token in TOKEN.find_iter(text) {
        match token.as_str() {
            "[" | "{" => depth += 1,
            "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        ensure!(
            depth <= MAX_DEPTH,
            "it nests deeper than the limit of {MAX_DEPTH}"
        );
    }
    Ok(json5::from_str(text)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value as Json, json};

    #[test]
    fn only_brackets_outside_strings_and_comments_count_as_depth() {
        for level in ["[", "{a:", "[']',", "[/*]*/", "[//]\n", r#"["\"]","#] {
            let error = parse::<Json>(&level.repeat(100_000)).unwrap_err();
            assert!(error.to_string().contains("nests deeper"), "{level}");
        }
        let brackets = "[".repeat(200);
        let text = format!("// {brackets}\n{{ a: '{brackets}' }}");
        assert_eq!(parse::<Json>(&text).unwrap(), json!({ "a": brackets }));
    }
}
