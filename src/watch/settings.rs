//! The table `[watch]`, with its defaults.

use crate::config::{Config, Project};
use crate::document::Diagnostics;
use crate::forge::LOGIN_FILES;
use crate::git::Git;
use crate::model::{Problem, Span};
use crate::playbook::Library;
use crate::resolve;
use crate::sandbox::Bubblewrap;
use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use std::time::Duration;

/// In place of a playbook, this has the title pick one.
pub const AUTO: &str = "auto";

#[derive(Clone, Debug)]
pub struct WatchSettings {
    /// The playbook for each label.
    pub labels: IndexMap<String, String>,
    pub follow_up: String,
    pub budget: f64,
    pub runs: usize,
    pub open: usize,
    pub rounds: usize,
    pub every: Duration,
    /// The names of all playbooks, among which a person may pick.
    pub playbooks: Vec<String>,
}

impl Default for WatchSettings {
    fn default() -> Self {
        Self {
            labels: [("flow".into(), AUTO.into())].into(),
            follow_up: "solo".into(),
            budget: 50.0,
            runs: 20,
            open: 5,
            rounds: 3,
            every: Duration::from_secs(60),
            playbooks: Vec::new(),
        }
    }
}

impl WatchSettings {
    /// Reads `[watch]`, and reports each mistake at its place.
    pub fn check(config: &Config, library: &Library, diagnostics: &mut Diagnostics) -> Self {
        let playbooks: Vec<String> = library
            .playbooks()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        let usual = Self {
            playbooks,
            ..Self::default()
        };
        let Some(keys) = config.watch.get() else {
            return usual;
        };
        let check_playbook = |name: &String, span: &Span, diagnostics: &mut Diagnostics| {
            if library.named(name).is_err() {
                let known = usual.playbooks.iter().map(String::as_str);
                diagnostics.error(span, Problem::unknown("playbook", name, known));
            }
        };
        for (label, playbook) in keys.labels.entries() {
            // GitLab and Gitea take a comma for the start of another label.
            if label.trim().is_empty() || label.contains(',') {
                let problem =
                    Problem::new("flow cannot watch a label that is empty or has a comma");
                diagnostics.error(&playbook.span, problem.help("give it another name"));
            } else if playbook.value != AUTO {
                check_playbook(&playbook.value, &playbook.span, diagnostics);
            }
        }
        if let Some(labels) = keys.labels.located().filter(|it| it.value.0.is_empty()) {
            let problem = Problem::new("there is no label to watch");
            diagnostics.error(
                &labels.span,
                problem.help("write `labels = { flow = \"auto\" }`"),
            );
        }
        if let Some(playbook) = keys.follow_up.located() {
            check_playbook(&playbook.value, &playbook.span, diagnostics);
        }
        let labels = keys
            .labels
            .entries()
            .map(|(label, it)| (label.clone(), it.value.clone()));
        Self {
            labels: if keys.labels.is_set() {
                labels.collect()
            } else {
                usual.labels
            },
            follow_up: keys.follow_up.get().cloned().unwrap_or(usual.follow_up),
            budget: keys.budget.get().map_or(usual.budget, |it| it.0),
            runs: keys.runs.get().map_or(usual.runs, |it| it.0 as usize),
            open: keys.open.get().map_or(usual.open, |it| it.0 as usize),
            rounds: keys.rounds.get().map_or(usual.rounds, |it| it.0 as usize),
            every: keys.every.get().copied().unwrap_or(usual.every),
            playbooks: usual.playbooks,
        }
    }
}

/// Fails if the sandbox cannot start, or if it would show agents a login to the forge.
pub fn check_sandbox(project: &Project) -> Result<()> {
    Bubblewrap::find()?;
    let sandbox =
        resolve::sandbox(Some(true), &Config::sandbox_tables(project)?, None).unwrap_or_default();
    let home = std::env::home_dir().unwrap_or_default();
    for name in LOGIN_FILES {
        ensure!(
            !sandbox.admits(&project.root, &home.join(name)),
            Problem::new(format!("agents could read your login in ~/{name}"))
                .help("take it out of `read` and `write` under [sandbox]")
        );
    }
    let config = Git::at(&project.root).text(&["config", "--list", "--null"])?;
    if let Some(key) = config.split('\0').find_map(key_with_login) {
        bail!(
            Problem::new(format!(
                "git's setting `{key}` holds a login, which agents could read"
            ))
            .help(
                "find it with `git config --list --show-origin`, and move it to a credential helper"
            )
        );
    }
    Ok(())
}

/// Names an entry of git's configuration that holds a login. The name lacks the key's middle,
/// which may be the secret.
pub fn key_with_login(entry: &str) -> Option<String> {
    let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
    let (section, name) = (key.split('.').next()?, key.rsplit('.').next()?);
    let in_url = entry.match_indices("://").any(|(at, _)| {
        let authority = entry[at + 3..]
            .split(['/', '\n', ' '])
            .next()
            .unwrap_or_default();
        // Over HTTP, a token may stand in the place of the user's name.
        let is_http = entry[..at]
            .to_lowercase()
            .trim_end_matches('s')
            .ends_with("http");
        authority
            .rsplit_once('@')
            .is_some_and(|(user, _)| is_http || user.contains(':'))
    });
    let is_secret = !value.is_empty() && (name == "extraheader" || name.ends_with("token"));
    let mut passwords = value.split("password=").skip(1);
    let in_helper = section == "credential"
        && passwords.any(|it| {
            !it.trim_start_matches(['"', '\''])
                .starts_with(['$', '`', '%'])
        });
    let middle = if key.matches('.').count() > 1 {
        ".*."
    } else {
        "."
    };
    (in_url || is_secret || in_helper).then(|| format!("{section}{middle}{name}"))
}
