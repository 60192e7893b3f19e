//! One program for all the targets, since each takes minutes to link. `TARGET` picks one.

#![no_main]

use flow::fuzz::{TARGETS, Target};
use std::sync::LazyLock;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|(name, _)| *name == wanted);
    found.expect("set TARGET to a folder of fuzz/inputs/").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        TARGET(text);
    }
});

// A changed byte mostly just breaks the syntax, so two changes in three move a whole line or string instead.
libfuzzer_sys::fuzz_mutator!(
    |bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
        let mut rng = fastrand::Rng::with_seed(seed.into());
        let Some(separator) = [Some(b'\n'), Some(b'"'), None][rng.usize(..3)] else {
            return libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
        };
        let mut parts: Vec<&[u8]> = bytes[..size].split(|&byte| byte == separator).collect();
        let (from, to) = (rng.usize(..parts.len()), rng.usize(..parts.len()));
        match rng.u8(..3) {
            // Every second part is the inside of a string.
            _ if separator == b'"' && from.max(to) | 1 < parts.len() => {
                parts[to | 1] = parts[from | 1]
            }
            0 => _ = parts.remove(from),
            1 => parts.insert(to, parts[from]),
            _ => parts.swap(from, to),
        }
        let changed = parts.join(&separator);
        let size = changed.len().min(max_size);
        bytes[..size].copy_from_slice(&changed[..size]);
        size
    }
);
