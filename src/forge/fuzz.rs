//! Gives each reader of a forge's text the same text, with no process.

use super::address::Address;
use super::api::{Api, CURL, GH, GLAB};
use super::backend::Backend;
use super::check::FailedCheck;
use super::commands::PrintedIssue;
use super::description::with_part;
use super::markdown::harmless;
use super::quote::NOTICE;
use super::response::Response;
use super::{Forge, ForgeSettings, Issue, Origin, Proposal, Reference, Review, Tracker, call};
use super::{gitea::Gitea, github::GitHub, gitlab::GitLab};
use super::{publishable, rendered, without_effects};
use crate::process::{Launcher, Pool};
use anyhow::Result;
use std::rc::Rc;

pub fn read(text: &str) {
    text.lines().for_each(address);
    issue(text);
    Response::parse(text.as_bytes()).wait(0);
    assert!(harmless(text).lines().all(|line| line.starts_with('>')));
    for origin in [Origin::Forge, Origin::Agent, Origin::Template] {
        rendered(&without_effects(&publishable(text, origin), "#1"));
    }
    review(text);
    let (old, own) = text.split_once("\n===\n").unwrap_or((text, text));
    description(old, own);
}

/// Has each backend read an issue, a pull request and their logs from the [`Api::answers`].
pub fn api(answers: &str) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().build().unwrap();
    for program in [GH, GLAB, CURL] {
        _ = runtime.block_on(read_all(program, answers));
    }
}

async fn read_all(program: &'static str, answers: &str) -> Result<()> {
    // Without its `Cancel`, the launcher waits out no rate limit.
    let (launcher, _) = Launcher::new(Rc::new(Pool::new("fuzz".into())));
    let mut api = Api::new(program, "a.test", "/nonexistent".as_ref(), &launcher);
    api.answers = Some(answers.into());
    let forge = Forge {
        backend: match program {
            GH => Backend::GitHub(GitHub::connect(api, "a/b", "a/b").await?),
            GLAB => Backend::GitLab(GitLab::connect(api, "a/b", "a/b").await?),
            _ => Backend::Gitea(Gitea::connect(api, "a/b", "a/b", None).await?),
        },
        address: Address::default(),
        settings: ForgeSettings {
            is_gitea: program == CURL,
            replies: true,
            commands: Default::default(),
        },
        root: "/nonexistent".into(),
        launcher,
    };
    let labels = ["flow".to_owned()];
    let tracker = Tracker::new(&forge, &labels)?;
    _ = tracker.overview(&[2]).await;
    _ = tracker.issue(1).await;
    _ = tracker.pull(2).await;
    _ = forge
        .propose("run", &Proposal::default(), &mut Vec::new())
        .await;
    if let Ok(issue) = forge.issue(&"1".parse()?).await {
        issue.task(None).iter().for_each(|task| assert_quoted(task));
    }
    let mut review = forge.pull_request(&"2".parse()?).await?;
    forge
        .read_requests(&mut review, &Default::default(), None)
        .await?;
    review.items();
    assert_quoted(&review.task(None, true)?);
    Ok(())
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
