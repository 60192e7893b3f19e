//! Decides on the watcher's file, which also holds the commands that it has read from the forge.

use super::decide::decide;
use super::memory::Memory;
use super::settings::{WatchSettings, key_with_login};
use super::sight::Sight;
use std::collections::BTreeMap;

pub fn memory(text: &str) {
    key_with_login(text);
    let Ok(mut memory) = serde_json::from_str::<Memory>(text) else {
        return;
    };
    let issues = memory.issues.iter().map(|(&at, it)| (at, it.1.clone()));
    let pulls = memory.pulls.iter().map(|(&at, it)| (at, it.1.clone()));
    let sight = Sight {
        issues: issues.collect(),
        pulls: pulls.collect(),
    };
    let settings = WatchSettings {
        playbooks: vec!["solo".into(), "fix".into()],
        ..WatchSettings::default()
    };
    let now = "2030-01-02T00:00:00Z".parse().unwrap();
    // Some actions only become due once others are recorded.
    for _ in 0..3 {
        for (number, action) in decide(&memory.tickets, &sight, &settings, true, now) {
            action.words();
            action.record(memory.tickets.entry(number).or_default());
        }
    }
    memory.prune(&BTreeMap::new(), now);
}
