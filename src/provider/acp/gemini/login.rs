//! Passes on the API key and its settings from the `.env` that Gemini CLI reads in the checkout.

use super::settings::{self, FOLDER, Settings};
use crate::disk::read_plain;
use crate::process::Job;
use std::path::Path;

/// These are the only variables that Gemini CLI takes from a folder that it does not trust.
const LOGIN_VARIABLES: [&str; 4] = [
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_LOCATION",
];

/// Returns the login variables that the job lacks because it does not start in `origin`. The rest
/// of the file is the project's secrets, which a worktree only gets by `workspace.copy`.
pub fn variables(job: &Job, settings: &Settings, origin: &Path) -> Vec<(String, String)> {
    let ignores_plain = settings.switch("/advanced/ignoreLocalEnv") == Some(true)
        || settings::has_flag(job, "--ignore-env");
    let candidates = |folder: &Path| {
        let own = settings
            .is_trusted
            .then(|| folder.join(FOLDER).join(".env"));
        own.into_iter()
            .chain((!ignores_plain).then(|| folder.join(".env")))
    };
    let nearest = origin
        .ancestors()
        .flat_map(candidates)
        .find(|file| file.exists());
    // Gemini CLI also goes on without a file that it cannot read.
    let text = nearest
        .and_then(|file| read_plain(&file).ok())
        .unwrap_or_default();

    let is_passed = |(name, value): &(String, String)| {
        if !settings.is_trusted {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
            return LOGIN_VARIABLES.contains(&name.as_str()) && value.chars().all(is_plain);
        }
        // If GEMINI_CLI_… were set at the start, it would move the settings or change the trust.
        (name.starts_with("GEMINI_") || name.starts_with("GOOGLE_"))
            && !name.starts_with("GEMINI_CLI_")
    };
    // Each line is parsed alone, so that a line that dotenvy cannot read hides no other.
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines
        .filter_map(|line| dotenvy::from_read_iter(line.as_bytes()).next()?.ok())
        .filter(is_passed)
        .filter(|(name, _)| settings::variable(job, name).is_none())
        .collect()
}
