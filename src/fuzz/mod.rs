//! What the fuzzer in fuzz/ calls. No target may panic, whatever it is given.
//!
//! A module whose readers are private has a `fuzz.rs` of its own.

mod answer;
mod files;
mod journal;
mod language;
mod page;
mod project;
mod test_files;
mod test_results;

use crate::{attempt, forge, provider, sandbox, team_tools, watch, web};

pub type Target = fn(&str);

/// Each has its inputs in the folder of its name in fuzz/inputs/.
pub const TARGETS: &[(&str, Target)] = &[
    ("agents", agents),
    ("answer", answer::answer),
    ("api", forge::fuzz::api),
    ("cases", language::cases),
    ("command", language::command),
    ("diff", test_files::diff),
    ("forge", forge::fuzz::read),
    ("journal", journal::journal),
    ("mcp", team_tools::fuzz::mcp),
    ("mirrors", sandbox::fuzz::mirrors),
    ("page", page::page),
    ("playbook", language::playbook),
    ("project", project::project),
    ("python", attempt::fuzz_python),
    ("request", request),
    ("split", test_files::split),
    ("stream", provider::fuzz::stream),
    ("tests", test_results::test_results),
    ("watch", watch::fuzz::memory),
    #[cfg(feature = "temporal")]
    ("worker", crate::remote::fuzz::worker),
];

fn agents(text: &str) {
    provider::fuzz::settings(files::unpack(text).path());
}

/// The head of an HTTP request.
fn request(text: &str) {
    sandbox::fuzz::request(text);
    web::fuzz::request(text);
}

#[cfg(test)]
mod tests {
    /// The seeds, and each input that has ever failed.
    #[test]
    fn no_kept_input_fails() {
        for (name, target) in super::TARGETS {
            let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fuzz/inputs")
                .join(name);
            let inputs: Vec<_> = folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .collect();
            assert!(!inputs.is_empty());
            for input in inputs {
                let text = std::fs::read_to_string(&input).unwrap();
                assert!(
                    std::panic::catch_unwind(|| target(&text)).is_ok(),
                    "{}",
                    input.display()
                );
            }
        }
    }
}
