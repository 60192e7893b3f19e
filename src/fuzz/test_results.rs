//! What a check prints, and the reports that it writes.

use crate::test_results::Collector;
use std::collections::HashSet;

/// The text serves as both the log and a report.
pub fn test_results(text: &str) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let report = root.join("report.xml");
    // Only a collector with patterns waits for the clock.
    let patterns = if text.starts_with('<') {
        vec!["report.xml".to_owned()]
    } else {
        Vec::new()
    };
    let collector = Collector::new(root, &patterns, |_| None).with_command("check");
    std::fs::write(&report, text).unwrap();
    if let Some(results) = collector.read(&report) {
        let names: HashSet<&str> = results.tests.iter().map(|test| &*test.name).collect();
        assert_eq!(names.len(), results.tests.len());
        assert!(results.names_all_failures || !results.names_all_passes);
    }
}
