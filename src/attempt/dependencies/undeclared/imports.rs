//! Reads which modules a Python file imports.

use regex::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?mx)
        (?: ^ | [;:] ) [\ \t]*
            (?: from [\ \t]+ (?<package> [\w.]+ ) [\ \t]+ )?
            import \b [\ \t]* (?<names> \( [^)]* \) | (?: \\\r?\n | [^\n;\#] )* )
        | (?: import_module | __import__ | importorskip ) \( \s* ["'] (?<by_name> [\w.]+ )
    "#;
    Regex::new(pattern).expect("the pattern is sound")
});

/// Gives the dotted name of each module that `source` may load, with the packages above it. A
/// relative import is left out.
pub fn imported_modules(source: &str) -> BTreeSet<String> {
    let mut paths = Vec::new();
    for found in IMPORT.captures_iter(source) {
        let group = |name| found.name(name).map(|text| text.as_str());
        paths.extend(group("by_name").map(String::from));
        let lines = group("names").unwrap_or_default().lines();
        let items = lines.flat_map(|line| line.split('#').next().unwrap_or(line).split(','));
        for item in items {
            let item = item.trim_matches(['(', ')', '\\']);
            if let Some(name) = item.split_whitespace().next() {
                paths.push(match group("package") {
                    Some(package) => format!("{package}.{name}"),
                    None => name.into(),
                });
            }
        }
    }
    let mut modules = BTreeSet::new();
    for path in paths.iter().filter(|path| !path.starts_with('.')) {
        modules.extend(path.match_indices('.').map(|(dot, _)| path[..dot].into()));
        modules.insert(path.clone());
    }
    modules
}
