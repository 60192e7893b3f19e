//! Gives each reader of a forge's text the same text, with no process.

use super::address::Address;
use super::description::with_part;
use super::pull_request::FailedCheck;
use super::quote::NOTICE;
use super::{BranchRepo, Issue, Reference, Review, call};

pub fn read(text: &str) {
    text.lines().for_each(address);
    issue(text);
    review(text);
    let (old, own) = text.split_once("\n===\n").unwrap_or((text, text));
    description(old, own);
}

/// What goes into a request holds no login, and cannot leave the project's path.
fn address(text: &str) {
    let is_name = |c: char| c.is_alphanumeric() || "-._".contains(c);
    if let Some(Address { host, site, .. }) = Address::parse(text) {
        let (_, authority) = site.split_once("://").unwrap();
        let port = authority.strip_prefix(&host).unwrap();
        assert!(host.chars().all(is_name), "{host}");
        assert!(port.chars().skip(1).all(|c| c.is_ascii_digit()), "{site}");
    }
    let reference = text.parse::<Reference>().ok();
    if let Some(address) = reference.and_then(|reference| reference.address) {
        let is_plain = |part: &str| !["", ".", ".."].contains(&part) && part.chars().all(is_name);
        assert!(address.project.split('/').all(is_plain), "{address:?}");
    }
}

fn issue(text: &str) {
    if let Ok(issue) = call::value::<Issue>("the issue", text.as_bytes())
        && let Ok(task) = issue.task(None)
    {
        assert_quoted(&task);
    }
}

/// It is read as an issue that also has `failed_checks`.
fn review(text: &str) {
    #[derive(serde::Deserialize)]
    struct Checks {
        failed_checks: Vec<FailedCheck>,
    }
    let Ok(issue) = serde_json::from_str::<Issue>(text) else {
        return;
    };
    let Ok(checks) = serde_json::from_str::<Checks>(text) else {
        return;
    };
    let review = Review {
        number: 1,
        title: issue.title,
        url: String::new(),
        is_open: true,
        branch: String::new(),
        base: String::new(),
        home: BranchRepo::Target,
        comments: issue.comments,
        failed_checks: checks.failed_checks,
    };
    if let Ok(task) = review.task(None, true) {
        assert_quoted(&task);
    }
}

/// After the title and flow's notice, every line is marked, whatever is taken for a line's end.
fn assert_quoted(task: &str) {
    let mut lines = task.split(['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}']);
    assert!(lines.nth(2).unwrap().ends_with(NOTICE), "{task}");
    assert!(
        lines.all(|line| line.is_empty() || line.starts_with('>')),
        "{task}"
    );
}

/// Publishing again changes nothing, and gives GitLab no command.
fn description(old: &str, own: &str) {
    let once = with_part(old, "run", own);
    assert_eq!(with_part(&once, "run", own), once);
    if !old.contains("<!-- flow run -->") {
        assert!(once.starts_with(old.trim_end()), "{once}");
    }
    let alone = with_part("", "run", own);
    assert!(!alone.contains("\n/"), "{alone}");
    assert_eq!(alone.matches("<!-- /flow -->").count(), 1, "{alone}");
}
