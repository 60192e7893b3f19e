//! Reads which Python packages a text asks for.

use regex::Regex;
use std::sync::LazyLock;

/// This matches a name and its extras, if no more words follow. So it does not match prose.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[\s-]*([A-Za-z0-9][A-Za-z0-9._-]*)\s*(?:\[([^\]]*)\])?\s*(?:$|[<>=!~;@(,&\\])")
        .expect("the pattern is sound")
});

/// A package that is asked for, or one of its extras. Both names are [`normalised`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub name: String,
    pub extra: Option<String>,
}

impl Requirement {
    /// Reads a text such as `name[extra] >= 1`, and gives the package and each of its extras.
    pub fn parse(text: &str) -> Vec<Self> {
        let Some(found) = REQUIREMENT.captures(text) else {
            return Vec::new();
        };
        let extras = found
            .get(2)
            .into_iter()
            .flat_map(|it| it.as_str().split(','));
        let extras = extras.map(|extra| Some(normalised(extra)));
        let of = |extra| Self {
            name: normalised(&found[1]),
            extra,
        };
        extras.chain([None]).map(of).collect()
    }

    /// Finds the requirements in a manifest of any format, `setup.py` included. In all of them, a
    /// requirement begins a line, a quoted text or a key's value.
    pub fn all_in(manifest: &str) -> Vec<Self> {
        let lines = manifest.lines().filter(|line| !line.starts_with('#'));
        let lines = lines.filter_map(|line| line.split(" #").next());
        let values = |line| [line, str::split_once(line, '=').unwrap_or_default().1];
        let pieces = lines.flat_map(|line| line.split(['"', '\'']));
        pieces.flat_map(values).flat_map(Self::parse).collect()
    }
}

/// Package names are the same whatever their case, and whichever of `-`, `_` and `.` they use.
pub fn normalised(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}
