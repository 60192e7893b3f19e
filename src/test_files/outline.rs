//! Lists the tests that are written in a file. Runners often print no names, and never a test's text.

use super::paths::any_of;
use super::source::{Head, Language, Source};
use regex::Regex;
use std::sync::LazyLock;

static PYTHON: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"^(?:async +)?def +(test[^ (]*)"]));
static GO: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"^func +(?:\([^)]*\) *)?((?:Test|Example|Fuzz)[^ (]*)\("]));
static RUST: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"fn +([^ (<]+)"]));
static JAVA: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"(?:void|fun|>) +([^ (]+) *\("]));
static JAVASCRIPT: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"^(?:await +)?[xf]?(?:it|test|specify)(?:\.[A-Za-z]+)* *\("]));

static TEST_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"#\[([a-z_]+::)*(test|rstest|test_case|quickcheck|[a-z_]+_test)[\](]",
        r"@([a-z.]+\.)?(Parameterized|Repeated)?Test",
    ])
});

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^(import|from|use|package|extern crate)[ ({]",
        r#"^(const|let|var) [^=]+= *require\("+\)[A-Za-z.]*;?\s*$"#,
    ])
});

/// These lines only group tests.
static GROUPING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r#"^["(){};]+$"#,
        r"^(public |final )*class [A-Za-z0-9_]+(\([A-Za-z.]*\))?( extends [A-Za-z]+)? ?[:{]$",
        r#"^(describe|context|suite)\("+, *(function *\(\)|\(\) *=>) *\{$"#,
        r"^(#\[cfg\(test\)\] ?)?(mod [a-z_]+ \{)?$",
        r#"^(if __name__ == "+:|unittest\.main\(\))$"#,
    ])
});

static OPENS_GROUP: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^([a-z]+ )*(class|mod) .*[:{]$",
        r"^(describe|context|suite)\(",
    ])
});

static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"[.@ ](skip(If|if|Unless|Test)?|SkipTest|xfail|expectedFailure|importorskip)(?-u:\b)",
        r"\.(only|todo|Skip|Skipf|SkipNow)(?-u:\b)",
        r"[{,] *(skip|todo|only) *:",
        r"(?-u:\b)(x(it|test|describe)|fit|fdescribe)\(",
        r"#\[ignore|@Disabled|@Ignore",
    ])
});

/// A test as it is written.
pub struct Block {
    /// Its function's name, or the text that it is given.
    pub title: String,
    /// Its lines without the title, and without what a formatter would change.
    pub lines: Vec<String>,
    /// Its text without the title, and without the indentation of its first line.
    pub exact: String,
    /// The last line before it that opens a class or a suite.
    pub group: String,
    /// How often it has a word that skips tests.
    pub skips: usize,
}

#[derive(Default)]
pub struct Outline {
    pub blocks: Vec<Block>,
    pub imports: Vec<String>,
    /// The other lines, such as helpers and tables, except those that only group tests.
    pub shared: Vec<String>,
    /// How often the lines outside the blocks have a word that skips tests.
    pub skips: usize,
}

impl Outline {
    /// Gives `None` for a language that flow cannot read.
    pub fn of(path: &str, text: &str) -> Option<Self> {
        let language = Language::of(path)?;
        let source = Source::new(text, language);
        let is_import = |head: &Head| {
            let line = &source.masked[head.line.clone()];
            let has_second_statement = line.trim_end().trim_end_matches(';').contains(';');
            IMPORT.is_match(line) && !has_second_statement
        };
        let pick = |head: &Head| match title(&source, language, head) {
            None if is_import(head) => Some(None),
            title => title.map(Some),
        };
        let mut outline = Self::default();
        let mut done = 0;
        let mut group = "";
        for (title, range) in source.statements(pick) {
            group = outline
                .add_shared(&source, done, range.start)
                .unwrap_or(group);
            done = range.end;
            let written = &text[range.clone()];
            let margin =
                &text[text[..range.start].trim_end_matches([' ', '\t']).len()..range.start];
            match title {
                Some(title) => {
                    let untitled = written.replacen(title, "", 1);
                    outline.blocks.push(Block {
                        lines: plain_lines(&untitled),
                        exact: untitled.trim_end().replace(&format!("\n{margin}"), "\n"),
                        group: if margin.is_empty() { "" } else { group }.into(),
                        skips: SKIP.find_iter(&source.masked[range]).count(),
                        title: title.replace('\\', ""),
                    });
                }
                None => outline.imports.push(written.into()),
            }
        }
        outline.add_shared(&source, done, text.len());
        Some(outline)
    }

    /// Takes in the text between two tests. Gives its last line that opens a class or a suite.
    fn add_shared<'a>(
        &mut self,
        source: &Source<'a>,
        mut start: usize,
        end: usize,
    ) -> Option<&'a str> {
        let mut group = None;
        let masked = &source.masked[start..end];
        self.skips += SKIP.find_iter(masked).count();
        for line in masked.split_inclusive('\n') {
            let text = &source.text[start..start + line.len()];
            start += line.len();
            // A line with nothing but a literal may be a row of a table, which is indented.
            let is_row = line.starts_with([' ', '\t']) && line.contains('"') && !line.contains('(');
            let is_build_tag = text.starts_with("//go:build") || text.starts_with("// +build");
            if is_row || is_build_tag || !GROUPING.is_match(line.trim()) {
                self.shared.push(text.trim_end().into());
            }
            if OPENS_GROUP.is_match(line.trim()) {
                group = Some(text.trim());
            }
        }
        group
    }
}

fn title<'a>(source: &'a Source, language: Language, head: &Head) -> Option<&'a str> {
    let line = &source.masked[head.line.clone()];
    let has_attribute = || TEST_ATTRIBUTE.is_match(&source.masked[head.attributes.clone()]);
    let name = |pattern: &Regex| Some(pattern.captures(line)?.get(1)?.as_str());
    match language {
        Language::Python => name(&PYTHON),
        // `TestMain` decides how the other tests run.
        Language::Go => name(&GO).filter(|name| *name != "TestMain"),
        Language::Rust => name(&RUST).filter(|_| has_attribute()),
        Language::Java => name(&JAVA).filter(|name| {
            has_attribute() || (name.starts_with("test") && line.starts_with("public"))
        }),
        Language::JavaScript => {
            let opener = head.line.start + JAVASCRIPT.find(line)?.end() - 1;
            // In `test.each(rows)("title", …)` the title is in the second pair of brackets.
            let after = source.after_brackets(opener)?;
            let is_curried = source.masked[after..].starts_with('(');
            let start = source.skip_space(if is_curried { after } else { opener } + 1);
            let end = source.masked.len() - source.masked[start..].trim_start_matches('"').len();
            source.text.get(start + 1..end.checked_sub(1)?)
        }
    }
}

fn plain_lines(text: &str) -> Vec<String> {
    let plain = |line: &str| -> String {
        let line = line.trim().trim_end_matches([',', ';']).replace('\'', "\"");
        line.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    text.lines()
        .map(plain)
        .filter(|line| !line.is_empty())
        .collect()
}
