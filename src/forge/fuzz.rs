//! Gives each reader of a forge's text the same text, with no process.

use super::address::Address;
use super::check::FailedCheck;
use super::commands::PrintedIssue;
use super::description::with_part;
use super::markdown::harmless;
use super::quote::NOTICE;
use super::response::Response;
use super::{Issue, Reference, Review, call};

pub fn read(text: &str) {
    text.lines().for_each(address);
    issue(text);
    Response::parse(text.as_bytes()).wait(0);
    assert!(harmless(text).lines().all(|line| line.starts_with('>')));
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
    if let Ok(issue) = call::value::<PrintedIssue>("the issue", text.as_bytes())
        && let Ok(task) = Issue::from(issue).task(None)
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
    let Ok(issue) = serde_json::from_str::<PrintedIssue>(text).map(Issue::from) else {
        return;
    };
    let Ok(checks) = serde_json::from_str::<Checks>(text) else {
        return;
    };
    let mut review = Review {
        title: issue.title,
        ..Review::default()
    };
    review.take_comments(&issue.comments, &Default::default());
    review.take_checks(checks.failed_checks);
    if let Ok(task) = review.task(None, true) {
        assert_quoted(&task);
    }
}

/// After the title and flow's notice, every line is marked, whatever is taken for a line's end.
fn assert_quoted(task: &str) {
    let mut lines = task.split(['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}']);
    let is_number =
        |line: &str| line.trim_matches(|c: char| c.is_ascii_digit() || c == ':') == "Item ";
    assert!(lines.nth(2).unwrap().ends_with(NOTICE), "{task}");
    assert!(
        lines.all(|line| line.is_empty() || line.starts_with('>') || is_number(line)),
        "{task}"
    );
}

/// Publishing again changes nothing, and gives GitLab no command.
fn description(old: &str, own: &str) {
    let once = with_part(old, "run", own, true);
    assert_eq!(with_part(&once, "run", own, true), once);
    if !old.contains("flow run") {
        assert!(once.starts_with(old.trim_end()), "{once}");
    }
    let alone = with_part("", "run", own, true);
    assert!(
        !alone.contains("\n/") || alone.contains(['`', '~']),
        "{alone}"
    );
    assert_eq!(alone.matches("[//]: # (/flow)").count(), 1, "{alone}");
}
