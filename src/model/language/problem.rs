//! A mistake in what a person or an agent has written, and the search for what they meant.

use std::fmt;

/// A mistake's message and help, without a position in a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
}

/// The candidate that `word` is most likely a typo of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).min(4);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let extends = word.len().min(candidate.len()) >= 3
            && (candidate.starts_with(&word) || word.starts_with(&candidate));
        let edits = (word.len().abs_diff(candidate.len()) <= 4 * allowed && word.len() < 200)
            .then(|| strsim::osa_distance(&word, &candidate));
        edits
            .filter(|&edits| edits <= allowed)
            .or(extends.then_some(allowed + 1))
    };
    let scored = candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)));
    scored
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// The candidate that an unknown `name` of this `kind` is a synonym of, or a slip for.
pub fn likely_meant<'a>(kind: &str, name: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let synonym = synonym_for(name, candidates).filter(|_| ["key", "tool"].contains(&kind));
    synonym.or_else(|| nearest(name, candidates.iter().copied()))
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
        }
    }

    pub fn from_error(error: anyhow::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::new(format!("{error:#}")))
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Says "unknown KIND `name`", and suggests the likeliest candidate or else lists them all.
    pub fn unknown<'a>(
        kind: &str,
        name: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const MAX_LISTED: usize = 40;
        let candidates: Vec<&str> = candidates.into_iter().collect();
        let help = match likely_meant(kind, name, &candidates) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if candidates.is_empty() => format!("no {kind} is declared"),
            None if candidates.len() > MAX_LISTED => {
                format!(
                    "expected one of `{}`, …",
                    candidates[..MAX_LISTED].join("`, `")
                )
            }
            None => format!("expected one of `{}`", candidates.join("`, `")),
        };
        Self::new(format!("unknown {kind} `{name}`")).help(help)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Problem {}

/// Each of flow's keys and tools, with the words that other programs use for it.
const SYNONYMS: [(&str, &str); 25] = [
    (
        "needs",
        "depends_on depends dependencies deps requires after",
    ),
    (
        "accept",
        "until done_when criteria acceptance success_criteria assert verify validate",
    ),
    ("retries", "max_retries retry attempts max_attempts"),
    ("rework", "max_iterations iterations max_loops max_rounds"),
    ("when", "if condition only_if"),
    ("run", "command cmd script shell sh bash exec"),
    ("role", "agent"),
    ("prompt", "instructions system system_prompt task message"),
    ("pick", "best_of winner choose race"),
    ("for_each", "foreach matrix loop items with_items"),
    ("dir", "cwd workdir working_dir working_directory"),
    (
        "on_failure",
        "on_error continue_on_error allow_failure ignore_errors",
    ),
    ("gate", "approval approve ask"),
    ("playbook", "uses workflow"),
    ("edit", "write multiedit files paths owns"),
    ("description", "name title"),
    ("steps", "jobs tasks stages"),
    ("inputs", "vars variables params parameters"),
    ("tools", "allowed_tools permissions"),
    ("parallel", "concurrency max_parallel"),
    ("budget", "max_cost max_budget"),
    ("contains", "matches regex"),
    ("shell", "bash sh zsh terminal exec"),
    ("read", "grep glob ls view"),
    ("web", "webfetch websearch fetch browser"),
];

/// The candidate that `word` is another name for, in any case and with or without `_` and `-`.
fn synonym_for<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let bare = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let word = bare(word);
    let mut meanings = SYNONYMS
        .iter()
        .filter(|(_, others)| others.split(' ').any(|other| bare(other) == word));
    meanings.find_map(|(ours, _)| {
        candidates
            .iter()
            .copied()
            .find(|candidate| candidate == ours)
    })
}
