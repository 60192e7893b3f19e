//! What the readers of all formats share.

use crate::test_results::findings::Findings;

/// Reads one runner's output, which may be anywhere in a log, any number of times.
pub trait Runner {
    /// The line has no colours, and no space at its end.
    fn read(&mut self, line: &str, findings: &mut Findings);

    /// Whether the runner is under way. The lines are then its own, also where one of its tests
    /// prints what another runner would.
    fn is_under_way(&self) -> bool;

    /// The log has ended.
    fn finish(&mut self, findings: &mut Findings);
}

/// Adds up the numbers that stand before any of the words, in a text such as `2 failed, 1 error`.
pub fn number_before(text: &str, wanted: &[&str]) -> usize {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words
        .windows(2)
        .filter(|pair| wanted.contains(&pair[1]))
        .filter_map(|pair| pair[0].parse::<u32>().ok())
        .map(|number| number as usize)
        .sum()
}

/// Splits a line into the number of spaces at its start, and the rest.
pub fn indented(line: &str) -> (usize, &str) {
    let text = line.trim_start_matches(' ');
    (line.len() - text.len(), text)
}

/// Whether the text is one such as `12ms` or `1.5 s`.
pub fn is_duration(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    unit.len() < text.len() && ["ms", "s", "m"].contains(&unit.trim_start())
}

/// Takes a duration in brackets off the end.
pub fn without_duration(text: &str) -> &str {
    let split = text
        .strip_suffix(')')
        .and_then(|text| text.rsplit_once(" ("));
    match split {
        Some((name, duration)) if is_duration(duration) => name,
        _ => text,
    }
}

/// Joins the titles of the suites around a test with its own.
pub fn full_title(suites: &[String], title: &str, separator: &str) -> String {
    let titles: Vec<&str> = suites.iter().map(String::as_str).chain([title]).collect();
    titles.join(separator)
}
