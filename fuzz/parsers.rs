//! One program for all four targets, since each takes minutes to link. `TARGET` picks one.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&str)> = LazyLock::new(|| match std::env::var("TARGET").as_deref() {
    Ok("playbook") => flow::fuzz::playbook,
    Ok("command") => flow::fuzz::command,
    Ok("stream") => flow::fuzz::stream,
    Ok("journal") => flow::fuzz::journal,
    _ => panic!("set TARGET to playbook, command, stream or journal"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        TARGET(text);
    }
});
