//! Finds where a statement of a program ends, from its brackets and its indentation alone.

use regex::bytes::Regex;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
    Go,
    /// Kotlin and Groovy count as Java.
    Java,
    Rust,
}

const C_COMMENT: &str = r"//[^\n]*|/\*.*?\*/";
const QUOTED: &str = r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#;
const TRIPLE_QUOTED: &str = r#""{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}"#;

/// Group 1 matches a comment, and any other group a literal.
fn comments_and_literals(comment: &str, literals: &str) -> Regex {
    Regex::new(&format!("(?s-u)({comment})|{literals}")).expect("it is a fixed pattern")
}

static PYTHON: LazyLock<Regex> =
    LazyLock::new(|| comments_and_literals(r"#[^\n]*", &format!("({TRIPLE_QUOTED}|{QUOTED})")));
static JAVA: LazyLock<Regex> =
    LazyLock::new(|| comments_and_literals(C_COMMENT, &format!("({TRIPLE_QUOTED}|{QUOTED})")));
static GO: LazyLock<Regex> =
    LazyLock::new(|| comments_and_literals(C_COMMENT, &format!("({QUOTED}|`[^`]*`)")));
static JAVASCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    let template = r"`(?:\\.|[^`\\])*`";
    let expression = r"[(,=:] *(/(?:\\.|[^/*\\\n])(?:\\.|[^/\\\n])*/)";
    comments_and_literals(C_COMMENT, &format!("({QUOTED}|{template})|{expression}"))
});
static RUST: LazyLock<Regex> = LazyLock::new(|| {
    let raw = (0..5).map(|hashes| format!(r##"\b[bc]?r#{{{hashes}}}".*?"#{{{hashes}}}"##));
    let raw = raw.collect::<Vec<_>>().join("|");
    let plain = r#""(?:\\.|[^"\\])*"|'(?:\\.[^'\n]*|[^'\\]|[\x80-\xff]+)'"#;
    comments_and_literals(C_COMMENT, &format!("({raw}|{plain})"))
});

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "go" => Self::Go,
            "java" | "kt" | "kts" | "groovy" | "gradle" => Self::Java,
            "rs" => Self::Rust,
            _ => return None,
        })
    }

    fn comments_and_literals(self) -> &'static Regex {
        match self {
            Self::Python => &PYTHON,
            Self::JavaScript => &JAVASCRIPT,
            Self::Go => &GO,
            Self::Java => &JAVA,
            Self::Rust => &RUST,
        }
    }
}

pub struct Source<'a> {
    pub text: &'a str,
    /// The text with spaces for its comments, and with `"` for each byte of its literals.
    pub masked: String,
    /// Where each opening bracket is closed.
    closers: HashMap<usize, usize>,
}

/// The start of a statement.
pub struct Head {
    /// Its attributes, annotations or decorators, which may be none.
    pub attributes: Range<usize>,
    /// The rest of its first line.
    pub line: Range<usize>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, language: Language) -> Self {
        let mut masked = text.as_bytes().to_vec();
        for found in language
            .comments_and_literals()
            .captures_iter(text.as_bytes())
        {
            for (group, found) in found.iter().enumerate().skip(1) {
                let range = found.map_or(0..0, |found| found.range());
                masked[range].fill(if group == 1 { b' ' } else { b'"' });
            }
        }
        let mut closers = HashMap::new();
        let mut open = Vec::new();
        for (at, byte) in masked.iter().enumerate() {
            match byte {
                b'(' | b'[' | b'{' => open.push(at),
                b')' | b']' | b'}' => closers.extend(open.pop().map(|opener| (opener, at))),
                _ => {}
            }
        }
        Self {
            text,
            // Only whole characters have been replaced, so nothing is lost and no place moves.
            masked: String::from_utf8_lossy(&masked).into_owned(),
            closers,
        }
    }

    /// Finds the statements that `pick` takes, with their places. It does not look inside those.
    pub fn statements<T>(&self, pick: impl Fn(&Head) -> Option<T>) -> Vec<(T, Range<usize>)> {
        let mut found = Vec::new();
        let mut at = self.skip_space(0);
        while at < self.masked.len() {
            let item = self.skip_attributes(at);
            let head = Head {
                attributes: at..item,
                line: item..self.end_of_line(item),
            };
            let mut end = head.line.end;
            if let Some(picked) = pick(&head) {
                end = self.end_of_statement(item);
                found.push((picked, at..end));
            }
            at = self.skip_space(self.end_of_line(end));
        }
        found
    }

    /// The place after the bracket that closes the one at `opener`.
    pub fn after_brackets(&self, opener: usize) -> Option<usize> {
        self.closers.get(&opener).map(|closer| closer + 1)
    }

    pub fn skip_space(&self, at: usize) -> usize {
        self.masked.len() - self.masked[at..].trim_ascii_start().len()
    }

    fn end_of_line(&self, at: usize) -> usize {
        let length = self.masked[at..].find('\n');
        length.map_or(self.masked.len(), |length| at + length)
    }

    fn indentation(&self, at: usize) -> usize {
        let start = self.masked[..at]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        self.skip_space(start) - start
    }

    fn skip_attributes(&self, mut at: usize) -> usize {
        loop {
            let rest = &self.masked[at..];
            let end = if rest.starts_with("#[") {
                self.after_brackets(at + 1)
            } else if let Some(named) = rest.strip_prefix('@') {
                let is_in_name = |c: char| c.is_alphanumeric() || "._".contains(c);
                let end = self.masked.len() - named.trim_start_matches(is_in_name).len();
                self.after_brackets(end).or(Some(end))
            } else {
                None
            };
            match end {
                Some(end) => at = self.skip_space(end),
                None => return at,
            }
        }
    }

    /// A statement goes on through its brackets, and through the lines that are indented further.
    fn end_of_statement(&self, start: usize) -> usize {
        let indentation = self.indentation(start);
        let bytes = self.masked.as_bytes();
        let mut at = start;
        while let Some(&byte) = bytes.get(at) {
            if byte != b'\n' {
                at = self.after_brackets(at).unwrap_or(at + 1);
                continue;
            }
            let next = self.skip_space(at);
            let rest = &self.masked[next..];
            let goes_on = rest.starts_with('{') || rest.starts_with("where");
            if rest.is_empty() || (self.indentation(next) <= indentation && !goes_on) {
                break;
            }
            at = next;
        }
        at
    }
}
