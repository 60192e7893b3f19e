use super::synonyms;
use std::fmt;

/// A mistake, before it has a place.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
}

/// The candidate that `word` is most likely a slip for.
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

    /// "unknown KIND `name`", with the likeliest candidate or else all of them.
    pub fn unknown<'a>(
        kind: &str,
        name: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const MAX_LISTED: usize = 40;
        let candidates: Vec<&str> = candidates.into_iter().collect();
        let synonym =
            synonyms::meant(name, &candidates).filter(|_| ["key", "tool"].contains(&kind));
        let help = match synonym.or_else(|| nearest(name, candidates.iter().copied())) {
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
