//! Splits a file of which some runs of lines belong to the tests: Rust's inline tests, a recipe, or a
//! build tool's settings for its tests.

use super::commands::{Commands, is_linter};
use super::part::{Part, Pieces};
use super::paths::any_of;
use super::source::{Head, Language, Source};
use regex::Regex;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::LazyLock;

static RUST_TEST: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[r"#\[(cfg\((all\()?test[,)]|([a-z_]+::)*(test|rstest|test_case)[\](])"])
});
/// A field or a statement cannot be moved to another version of its surroundings, but an item can.
static RUST_ITEM: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "mod|use|fn|impl|struct|enum|trait|type|const|static|extern|macro_rules!";
    any_of(&[&format!(
        r"^(pub(\([a-z ]+\))? |async |unsafe )*({kinds})[ <]"
    )])
});
static RUST_TEST_MODULE: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"^mod tests? ?[;{]"]));

static GRADLE_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r#"^(tasks\.)?(test *[{.]|withType *[(<] *Test|(named|getByName)(<Test>)?\(["']test["'])"#,
    ])
});
static GRADLE_DEPENDENCY: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"^test(Implementation|Compile|RuntimeOnly|CompileOnly)[ (]"]));

static MAVEN_ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(?s)<plugin>.*?</plugin>|<dependency>.*?</dependency>",
        r"<(skipTests|skipITs|test|maven\.test\.[a-z.]+|surefire\.[A-Za-z.]+)>[^<]*</[^>]+>",
    ])
});

static RECIPE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^@?([A-Za-z0-9_-]+)[^:]*:([^=]|$)",
        r"^[A-Z_]*TEST[A-Z_]* *[:?+]?=",
    ])
});

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Rust,
    Gradle,
    Vite,
    Maven,
    SetupCfg,
    Recipes,
}

impl Format {
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "build.gradle" | "build.gradle.kts" => Self::Gradle,
            "pom.xml" => Self::Maven,
            "setup.cfg" => Self::SetupCfg,
            "Makefile" | "makefile" | "GNUmakefile" | "justfile" | "Justfile" => Self::Recipes,
            _ if name.starts_with("vite.config.") => Self::Vite,
            _ if name.ends_with(".rs") => Self::Rust,
            _ => return None,
        })
    }
}

/// One version of such a file.
pub struct Regions {
    text: String,
    /// They are in order, and do not overlap.
    regions: Vec<(Part, Range<usize>)>,
}

impl Regions {
    pub fn read(format: Format, text: &str, commands: &Commands) -> Self {
        let found = match format {
            Format::Rust => rust(text),
            Format::Gradle => by_first_line(text, Language::Java, |line| {
                let settings = GRADLE_SETTINGS
                    .is_match(line)
                    .then_some(Part::RunnerSettings);
                settings.or(GRADLE_DEPENDENCY
                    .is_match(line)
                    .then_some(Part::TestDependencies))
            }),
            Format::Vite => by_first_line(text, Language::JavaScript, |line| {
                line.starts_with("test:").then_some(Part::RunnerSettings)
            }),
            Format::Maven => maven(text),
            Format::SetupCfg => sections(text, |line| line.starts_with('['), setup_cfg_part),
            Format::Recipes => {
                let opens = |line: &str| !line.starts_with(char::is_whitespace);
                sections(text, opens, |line| recipe_part(line, commands))
            }
        };
        let mut done = 0;
        let widen = |(part, range): (Part, Range<usize>)| {
            let range = whole_lines(text, range, done);
            done = range.end;
            (part, range)
        };
        Self {
            text: text.into(),
            regions: found.into_iter().map(widen).collect(),
        }
    }

    pub fn pieces(&self) -> Pieces {
        let mut pieces = Pieces::default();
        let mut add_code = |text: &str| pieces.code.extend(lines_with_text(text));
        let mut done = 0;
        for (_, range) in &self.regions {
            add_code(&self.text[done..range.start]);
            done = range.end;
        }
        add_code(&self.text[done..]);
        let piece = |(part, range): &(Part, Range<usize>)| {
            (*part, self.text[range.clone()].trim_end().to_owned() + "\n")
        };
        pieces.others = self.regions.iter().map(piece).collect();
        pieces
    }

    /// Gives this version's text with the tests' regions of `donor` in place of its own.
    pub fn with_tests_of(&self, donor: &Self) -> String {
        // A region takes the place of one that begins alike, since order may matter, as for macros.
        let mut places: HashMap<_, VecDeque<_>> = HashMap::new();
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for range in self.test_regions() {
            places
                .entry(self.identity(range))
                .or_default()
                .push_back(edits.len());
            edits.push((range.clone(), String::new()));
        }
        for range in donor.test_regions() {
            let mut text = donor.text[range.clone()].to_owned();
            let identity = donor.identity(range);
            if let Some(edit) = places.get_mut(&identity).and_then(VecDeque::pop_front) {
                edits[edit].1 = text;
            } else if let Some(at) = self.place_for(identity.0) {
                if at == self.text.len() {
                    text.insert(0, '\n');
                }
                edits.push((at..at, text));
            }
        }
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = String::new();
        let mut done = 0;
        for (range, replacement) in edits {
            text += &self.text[done..range.start.max(done)];
            text += &replacement;
            done = done.max(range.end);
        }
        (text + &self.text[done..]).trim_end().to_owned() + "\n"
    }

    fn test_regions(&self) -> impl Iterator<Item = &Range<usize>> {
        let regions = self.regions.iter();
        regions.filter_map(|(part, range)| Part::OF_TESTS.contains(part).then_some(range))
    }

    /// The line that opens the block around a region, if there is one, and the region's first line
    /// that is no attribute.
    fn identity(&self, range: &Range<usize>) -> (Option<&str>, &str) {
        let depth = |line: &str| line.len() - line.trim_start().len();
        let own = self.text[range.clone()].lines();
        let first = own.clone().next().unwrap_or_default();
        let mut above = lines_with_text(&self.text[..range.start]).rev();
        let parent = (depth(first) > 0).then(|| above.find(|line| depth(line) < depth(first)));
        let header = own.map(str::trim).find(|line| !line.starts_with("#["));
        (parent.flatten(), header.unwrap_or(first))
    }

    /// Where a new region goes. It has no place if this version lacks the block around it.
    fn place_for(&self, parent: Option<&str>) -> Option<usize> {
        match parent {
            Some(line) => Some(self.text.find(line)? + line.len()),
            None => Some(self.text.len()),
        }
    }
}

fn lines_with_text(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split_inclusive('\n')
        .filter(|line| !line.trim().is_empty())
}

/// Widens a range over the space around it on its lines, but not to before `least`.
fn whole_lines(text: &str, range: Range<usize>, least: usize) -> Range<usize> {
    let mut start = text[..range.start].trim_end_matches([' ', '\t']).len();
    // A documentation comment with no item after it would not compile.
    while let Some(line) = text[..start].split_inclusive('\n').next_back()
        && line.trim_start().starts_with("///")
    {
        start -= line.len();
    }
    let rest = &text[range.end..];
    let is_whole = text[..range.end].ends_with('\n');
    let rest = match rest.trim_start_matches([' ', '\r']).strip_prefix('\n') {
        Some(next_line) if !is_whole => next_line,
        _ => rest,
    };
    start.max(least)..text.len() - rest.len()
}

fn rust(text: &str) -> Vec<(Part, Range<usize>)> {
    // Most files have no tests, and are spared the search.
    if !text.contains("test") {
        return Vec::new();
    }
    let source = Source::new(text, Language::Rust);
    if source.masked.contains("#![cfg(test)]") {
        return vec![(Part::Tests, 0..text.len())];
    }
    source.statements(|head: &Head| {
        let line = &source.masked[head.line.clone()];
        let has_attribute = RUST_TEST.is_match(&source.masked[head.attributes.clone()]);
        let is_test =
            (has_attribute && RUST_ITEM.is_match(line)) || RUST_TEST_MODULE.is_match(line);
        is_test.then_some(Part::Tests)
    })
}

fn by_first_line(
    text: &str,
    language: Language,
    part: impl Fn(&str) -> Option<Part>,
) -> Vec<(Part, Range<usize>)> {
    Source::new(text, language).statements(|head| part(&text[head.line.clone()]))
}

fn maven(text: &str) -> Vec<(Part, Range<usize>)> {
    let part = |element: &str| {
        let has_any = |words: &[&str]| words.iter().any(|word| element.contains(word));
        if element.starts_with("<dependency>") {
            has_any(&["<scope>test<"]).then_some(Part::TestDependencies)
        } else if !element.starts_with("<plugin>") || has_any(&["surefire", "failsafe", "jacoco"]) {
            Some(Part::RunnerSettings)
        } else {
            has_any(&["checkstyle", "spotbugs", "spotless", "pmd"]).then_some(Part::LinterSettings)
        }
    };
    let elements = MAVEN_ELEMENT.find_iter(text);
    elements
        .filter_map(|found| Some((part(found.as_str())?, found.range())))
        .collect()
}

/// Finds the runs of lines that each begin with a line that `opens` one, and that have a `part`.
fn sections(
    text: &str,
    opens: impl Fn(&str) -> bool,
    part: impl Fn(&str) -> Option<Part>,
) -> Vec<(Part, Range<usize>)> {
    let mut found: Vec<(Part, Range<usize>)> = Vec::new();
    let (mut end, mut is_inside) = (0, false);
    for line in text.split_inclusive('\n') {
        end += line.len();
        if opens(line) {
            let part = part(line);
            is_inside = part.is_some();
            found.extend(part.map(|part| (part, end - line.len()..end)));
        } else if let Some((_, range)) = found.last_mut().filter(|_| is_inside) {
            range.end = end;
        }
    }
    found
}

fn setup_cfg_part(heading: &str) -> Option<Part> {
    let starts = |names: &[&str]| names.iter().any(|name| heading[1..].starts_with(name));
    let runner = starts(&["tool:pytest", "coverage:", "tox:", "testenv"]);
    let linter = starts(&["flake8", "mypy", "isort", "pycodestyle", "pylint"]);
    runner
        .then_some(Part::RunnerSettings)
        .or(linter.then_some(Part::LinterSettings))
}

fn recipe_part(line: &str, commands: &Commands) -> Option<Part> {
    match RECIPE.captures(line)?.get(1).map(|name| name.as_str()) {
        None if !commands.runs_recipe("test") => None,
        Some(name) if !commands.runs_recipe(name) => None,
        Some(name) if is_linter(name) => Some(Part::LinterSettings),
        _ => Some(Part::RunnerSettings),
    }
}
