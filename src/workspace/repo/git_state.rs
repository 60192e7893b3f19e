use crate::git::{Git, explain_if_dropped};
use anyhow::Result;
use serde::{Deserialize, Serialize};

/// The parts of git's own state that a step must leave alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GitState {
    pub commit: Option<String>,
    branch: Option<String>,
    stash: String,
    staged: String,
}

impl GitState {
    pub fn of(git: &Git) -> Result<Self> {
        // git prints a line for the stash if there is one, and then two lines or none for HEAD.
        let found = git.text(&[
            "rev-parse",
            "--revs-only",
            "--glob=refs/stas[h]",
            "HEAD",
            "--symbolic-full-name",
            "HEAD",
        ])?;
        let mut lines: Vec<String> = found.lines().map(String::from).collect();
        let (branch, commit) = if lines.len() > 1 {
            (lines.pop(), lines.pop())
        } else {
            (None, None)
        };
        let staged = match &commit {
            Some(commit) => git
                .text(&["diff-index", "--cached", commit, "--"])
                .map_err(|error| explain_if_dropped(git, commit, error))?,
            None => git.text(&["ls-files", "--stage"])?,
        };
        Ok(Self {
            commit,
            branch,
            staged,
            stash: lines.concat(),
        })
    }

    /// Words the first way in which `now` differs from this state, if there is any.
    pub fn change_to(&self, now: &Self) -> Option<&'static str> {
        let departures = [
            (
                self.commit.is_some() && self.branch != now.branch,
                "the branch was switched",
            ),
            (
                self.commit != now.commit,
                "a commit was made, or HEAD was moved",
            ),
            (self.stash != now.stash, "the stash was changed"),
            (self.staged != now.staged, "files were staged or unstaged"),
        ];
        departures
            .into_iter()
            .find(|(happened, _)| *happened)
            .map(|(_, what)| what)
    }
}
