//! The well-known forms of keys and tokens. A match only counts if it looks as if a machine had
//! issued it, so that the made-up keys of tests and manuals raise no alarm.

use super::Secret;
use leakguard::{FnDetector, Kind, Match, Redactor};
use std::ops::Range;
use std::sync::LazyLock;

/// The forms that leakguard knows, with the names that flow gives them.
const KINDS: [(Kind, &str); 11] = [
    (Kind::AwsAccessKey, "an AWS access key"),
    (Kind::AzureConnectionString, "an Azure storage key"),
    (Kind::DiscordToken, "a Discord token"),
    (Kind::GitHubToken, "a GitHub token"),
    (Kind::GoogleApiKey, "a Google API key"),
    (Kind::OpenAiKey, "an API key"),
    (Kind::PrivateKey, "a private key"),
    (Kind::SlackToken, "a Slack token"),
    (Kind::StripeKey, "a Stripe key"),
    (Kind::TelegramToken, "a Telegram token"),
    (Kind::UrlCredentials, "a password in a URL"),
];

/// The forms that leakguard lacks: a prefix, the least length of what follows it, and a name.
const PREFIXES: [(&str, usize, &str); 5] = [
    ("glpat-", 20, "a GitLab token"),
    ("hf_", 34, "a Hugging Face token"),
    ("npm_", 36, "an npm token"),
    ("pypi-", 50, "a PyPI token"),
    ("whsec_", 32, "a webhook secret"),
];

const PLACEHOLDERS: [&str; 9] = [
    "example",
    "sample",
    "test",
    "fake",
    "dummy",
    "placeholder",
    "redacted",
    "your",
    "xxxxx",
];

/// An issued token has at least this many letters and digits in a row.
const MIN_RANDOM: usize = 12;
/// A private key has a line of at least this many characters.
const MIN_KEY_LINE: usize = 40;

static DETECTORS: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::only(&KINDS.map(|(kind, _)| kind))
        .with_detector(FnDetector::new(Kind::GenericSecret, find_prefixed))
});

pub fn find(text: &str) -> Vec<Secret> {
    let secret = |found: Match| {
        let kind = match found.kind {
            Kind::Custom(name) => name,
            _ => KINDS.iter().find(|(kind, _)| *kind == found.kind)?.1,
        };
        Some(Secret {
            value: issued_part(text, &found)?.into(),
            range: found.start..found.end,
            kind: kind.into(),
        })
    };
    let found = DETECTORS.find(text).into_iter();
    found.filter_map(secret).collect()
}

/// Tests are full of harmless JSON Web Tokens, so these are masked but are never a finding.
pub fn web_tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let found = Redactor::only(&[Kind::Jwt]).find(text);
    found.into_iter().map(|found| found.start..found.end)
}

fn find_prefixed(text: &str, found: &mut Vec<Match>) {
    for (prefix, length, name) in PREFIXES {
        let mut end = 0;
        for start in memchr::memmem::find_iter(text.as_bytes(), prefix) {
            if start < end {
                continue;
            }
            let body = text[start + prefix.len()..].split(|c| !is_token_character(c));
            end = start + prefix.len() + body.take(1).map(str::len).sum::<usize>();
            if end - start >= prefix.len() + length {
                found.push(Match::new(Kind::Custom(name), start, end));
            }
        }
    }
}

/// Gives the part of a match that identifies the secret, or `None` if the match is no real one.
fn issued_part<'a>(text: &'a str, found: &Match) -> Option<&'a str> {
    let matched = text.get(found.start..found.end)?;
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/".contains(c);
    let part = match found.kind {
        Kind::PrivateKey | Kind::AzureConnectionString => {
            // The first line of a key may be the same for every key of its type.
            let mut lines = matched.rsplit(|c| !is_base64(c));
            let line = lines.find(|line| line.len() >= MIN_KEY_LINE)?;
            return (!is_made_up(line)).then_some(line);
        }
        Kind::UrlCredentials => matched.split_once(':')?.1,
        // Stripe's publishable keys are meant to be in a page's source.
        Kind::StripeKey if matched.starts_with("pk_") => return None,
        // AWS's other prefixes mark the ids of users and roles, or begin ordinary words.
        Kind::AwsAccessKey if matched.starts_with("AKIA") => {
            return (!is_made_up(matched)).then_some(matched);
        }
        Kind::AwsAccessKey if !matched.starts_with("ASIA") => return None,
        // The match is the middle of a longer word, or of encoded data.
        _ if text[..found.start].ends_with(is_token_character) => return None,
        _ => matched,
    };
    looks_random(part).then_some(part)
}

fn is_token_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_".contains(c)
}

/// Whether the text has a long stretch that is neither made of words nor made up.
pub fn looks_random(text: &str) -> bool {
    let is_random = |stretch: &str| {
        let count = |is: fn(&u8) -> bool| stretch.bytes().filter(is).count();
        let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
        let has_digit = count(u8::is_ascii_digit) > 0;
        // A name in camel case has few capitals.
        let is_mixed = (has_digit && upper + lower > 0) || upper.min(lower) * 4 >= stretch.len();
        stretch.len() >= MIN_RANDOM && is_mixed && !is_made_up(stretch)
    };
    !has_placeholder(text)
        && text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_random)
}

fn has_placeholder(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    PLACEHOLDERS.iter().any(|word| text.contains(word))
}

/// Whether the text says that it is an example, repeats a few characters, or mostly counts upwards.
fn is_made_up(text: &str) -> bool {
    let mut bytes = text.to_ascii_lowercase().into_bytes();
    let is_step = |pair: &&[u8]| pair[1].wrapping_sub(pair[0]) <= 1;
    let steps = bytes.windows(2).filter(is_step).count();
    bytes.sort_unstable();
    bytes.dedup();
    has_placeholder(text) || steps * 5 >= text.len() * 3 || bytes.len() < 7
}
