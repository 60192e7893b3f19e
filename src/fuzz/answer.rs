//! What an agent or its program says, and what a person makes of it at a gate.

use crate::model;
use crate::provider;
use crate::secrets::Secrets;

pub fn answer(text: &str) {
    provider::fuzz::fault(text);
    model::declared_failure(text);
    model::ItemReply::all_in(text).for_each(drop);
    secrets(text);
    if let Some(message) = model::proposed_message(text) {
        // git takes all that comes before the first empty line for the subject.
        assert!(
            message.lines().nth(1).is_none_or(str::is_empty),
            "{message}"
        );
    }
    if let Some(risks) = model::remaining_risks(text) {
        assert!(risks.lines().all(|line| text.contains(line)), "{risks}");
    }
    if let Ok(data) = model::extract_json(text) {
        tasks(&data["tasks"]);
    }
}

/// The text is also a file of the user's that may hold secrets.
fn secrets(text: &str) {
    let mut secrets = Secrets::of_environment();
    secrets.add_file(".env", text);
    secrets.mask(text);
}

/// No task of a sound list may edit outside the repo.
fn tasks(list: &serde_json::Value) {
    for task in model::read_tasks(list, &["developer"], 100)
        .into_iter()
        .flatten()
    {
        for pattern in task.edit.iter().flatten() {
            let is_outside =
                pattern.starts_with('/') || pattern.split('/').any(|part| part == "..");
            assert!(!is_outside, "{pattern}");
        }
        model::Patterns::new(&task.protect).cover("src/main.rs");
    }
}
