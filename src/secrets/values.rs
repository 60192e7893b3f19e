//! Decides which values of variables, and of settings in a file, are secrets.

use super::forms::looks_random;
use std::path::Path;

/// A shorter value would turn up in other text by chance.
const MIN_LENGTH: usize = 8;
/// From this length on, even a value with only letters in it is no ordinary word.
const PHRASE_LENGTH: usize = 20;

const SECRET_ENDINGS: [&str; 7] = [
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credentials",
];
const SECRET_WORDS: [&str; 4] = ["pass", "pat", "auth", "pw"];
/// A name that ends in one of these says where a secret is or whose it is, and does not hold it.
const HARMLESS_LAST_WORDS: [&str; 14] = [
    "file", "path", "dir", "sock", "url", "uri", "endpoint", "host", "domain", "id", "name",
    "user", "type", "header",
];
/// The defaults of development setups are made of these.
const COMMON_WORDS: &str = "a access admin api app auth change changeme ci default dev development \
    django dummy example fake for here in insecure jwt key local me my mysql not only pass \
    password placeholder please postgres production root secret super supersecret test testing \
    this token user very your";

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphabetic());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn is_harmless_name(name: &str) -> bool {
    let words = words(name);
    let last = words.last().map_or("", String::as_str);
    let is_public = |word: &String| word.starts_with("public") || word.starts_with("publishable");
    HARMLESS_LAST_WORDS.contains(&last) || words.iter().any(is_public)
}

/// Whether a variable with this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let is_telling = |word: &String| {
        SECRET_WORDS.contains(&word.as_str())
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    words(name).iter().any(is_telling) && !is_harmless_name(name)
}

/// Whether finding the value in a text means that it was copied there.
fn is_distinctive(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_common = |word: &String| COMMON_WORDS.split(' ').any(|common| common == word);
    let words = words(value);
    let has_capital_inside = value.chars().skip(1).any(char::is_uppercase);
    let is_mixed = digits > 0 || (has_capital_inside && value.contains(char::is_lowercase));
    let is_reference =
        value.starts_with("${") || (value.contains('/') && Path::new(value).exists());
    value.len() >= MIN_LENGTH
        && (is_mixed || value.len() >= PHRASE_LENGTH)
        && !(words.iter().all(is_common) && digits < 10)
        && !is_reference
}

/// Gives the secret in a variable: its whole value, or the password of a URL.
pub fn in_variable<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let value = value.trim();
    let password = || {
        let authority = value.split_once("://")?.1.split('/').next()?;
        Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
    };
    let secret = password().or_else(|| is_secret_name(name).then_some(value))?;
    is_distinctive(secret).then_some(secret)
}

/// Gives the secrets in a file with a setting on each line, as `.env` and most YAML, JSON and INI
/// files have. A file with one word in it, such as `master.key`, is a secret as a whole.
pub fn in_file(text: &str) -> Vec<&str> {
    let mut secrets = Vec::new();
    for line in text.lines() {
        let Some((name, value)) = line.split_once('=').or_else(|| line.split_once(':')) else {
            continue;
        };
        // In `name: dGV4dA==`, the first `=` is part of the value.
        let (name, value) = match line.split_once(": ") {
            Some(pair) if pair.0.len() < name.len() => pair,
            _ => (name, value),
        };
        let value = unquoted(value.trim());
        let is_random =
            value.len() >= PHRASE_LENGTH && !value.contains([':', ' ']) && looks_random(value);
        let random = (is_random && !is_harmless_name(name)).then_some(value);
        secrets.extend(in_variable(name, value).or(random));
    }
    let whole = text.trim();
    let is_one_word = !whole.trim_end_matches('=').contains(['=', ':', ' ', '\n']);
    if is_one_word && looks_random(whole) {
        secrets.push(whole);
    }
    secrets
}

/// Strips a value's quotes, or else the comment after it.
fn unquoted(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.split(quote).next();
    let quoted = inside('"').or_else(|| inside('\''));
    quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end())
}
