//! A program that refreshes its copy of a login may void the user's, so new tokens go back.

use anyhow::{Context, Result};
use serde_json::Value as Json;
use std::fs;
use std::io::Write;
use std::path::Path;

const MAX_LOGIN: u64 = 1 << 20;
/// The name of a token, or of its expiry, holds one of these.
const TOKEN_WORDS: [&str; 4] = ["token", "access", "refresh", "expir"];

/// `lent` is what `file` held when `copy` was made. If the user's has changed since, it stays.
pub fn take_back(file: &Path, lent: &[u8], copy: &Path) -> Result<()> {
    let is_small_file = |found: fs::Metadata| found.is_file() && found.len() <= MAX_LOGIN;
    if !copy.symlink_metadata().is_ok_and(is_small_file) {
        return Ok(());
    }
    let (Ok(old), Ok(new)) = (
        serde_json::from_slice::<Json>(lent),
        serde_json::from_slice::<Json>(&fs::read(copy)?),
    ) else {
        return Ok(());
    };
    let mut refreshed = old.clone();
    take_tokens(&mut refreshed, &new);
    if refreshed == old || !fs::read(file).is_ok_and(|now| now == lent) {
        return Ok(());
    }
    let replace = || {
        let file = file.canonicalize()?;
        let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        draft.write_all(refreshed.to_string().as_bytes())?;
        draft.as_file().sync_data()?;
        std::io::Result::Ok(draft.persist(file).map(drop)?)
    };
    replace().with_context(|| format!("cannot save the refreshed login in {}", file.display()))
}

/// It adds no key, and changes no value's type.
fn take_tokens(old: &mut Json, new: &Json) {
    for (key, value) in old.as_object_mut().into_iter().flatten() {
        let name = key.to_lowercase();
        let is_token = TOKEN_WORDS.iter().any(|word| name.contains(word)) && !name.contains("url");
        match (&*value, &new[key]) {
            (Json::Object(_), inner) => take_tokens(value, inner),
            (Json::String(_), token @ Json::String(_))
            | (Json::Number(_), token @ Json::Number(_))
                if is_token =>
            {
                *value = token.clone()
            }
            _ => {}
        }
    }
}
