//! Hands each line of a log to the readers of the runners.

use super::runner::Runner;
use super::{
    build, cargo, go, jest, mocha, nextest, node_spec, node_tap, pytest, unittest, vitest,
};
use crate::test_results::findings::Findings;
use crate::test_results::reports::{is_small_enough, open_plain};
use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// The rest of a longer line is passed over.
const MAX_LINE: u64 = 16 << 10;

#[derive(Default)]
pub struct Printed {
    pub findings: Findings,
    pub build: build::Build,
}

pub fn read(log: &Path) -> Printed {
    let mut printed = Printed::default();
    if let Some(file) = open_plain(log)
        && (!is_small_enough(&file) || read_lines(BufReader::new(file), &mut printed).is_err())
    {
        printed.findings.doubt_failures();
    }
    printed
}

fn read_lines(mut log: impl BufRead, printed: &mut Printed) -> io::Result<()> {
    let mut runners: [&mut dyn Runner; 11] = [
        &mut pytest::Pytest::default(),
        &mut unittest::Unittest::default(),
        &mut cargo::Cargo::default(),
        &mut nextest::Nextest::default(),
        &mut go::Go::default(),
        &mut node_tap::NodeTap::default(),
        &mut node_spec::NodeSpec::default(),
        &mut mocha::Mocha::default(),
        &mut jest::Jest::default(),
        &mut vitest::Vitest::default(),
        &mut printed.build,
    ];
    let mut under_way: Option<usize> = None;
    let mut bytes = Vec::new();
    while log.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? > 0 {
        if !bytes.ends_with(b"\n") {
            log.skip_until(b'\n')?;
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = if text.contains('\x1b') {
            console::strip_ansi_codes(&text)
        } else {
            Cow::Borrowed(&*text)
        };
        // A terminal would show only what follows the last carriage return.
        let line = text.trim_end().rsplit('\r').next().unwrap_or_default();
        let readers = under_way.map_or(0..runners.len(), |index| index..index + 1);
        under_way = readers.into_iter().find(|&index| {
            runners[index].read(line, &mut printed.findings);
            runners[index].is_under_way()
        });
        bytes.clear();
    }
    for runner in runners {
        runner.finish(&mut printed.findings);
    }
    Ok(())
}
