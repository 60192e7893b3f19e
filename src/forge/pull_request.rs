use crate::model::{Problem, PullRequestState};
use crate::text::excerpt;
use serde::Deserialize;

/// GitLab and Gitea take no longer title, and GitHub takes one more character.
const MAX_TITLE: usize = 255;

/// The repo that holds a pull request's branch.
#[derive(Debug, Default, PartialEq)]
pub enum BranchRepo {
    #[default]
    Target,
    /// The fork that the user pushes to.
    Own,
    /// Someone else's fork. The target has its commits under this ref.
    Fork(String),
}

/// A pull request that flow is about to open or update.
#[derive(Clone, Debug, Default)]
pub struct Proposal {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    /// What must be read before the claims of earlier runs, if the description has any.
    pub caveat: Option<String>,
}

impl Proposal {
    /// Gives the title after the `prefix` that marks a draft, cut to fit.
    pub(super) fn title_after(&self, prefix: &str) -> String {
        excerpt(&format!("{prefix}{}", self.title), MAX_TITLE)
    }
}

/// A pull request that is open.
#[derive(Debug, Deserialize)]
pub struct OpenPullRequest {
    pub number: u64,
    pub url: String,
    pub body: Option<String>,
}

/// Refuses a follow-up to a pull request that is merged or closed.
pub fn refusal_of_finished(number: u64, state: PullRequestState) -> Problem {
    let anew = "start anew from the base, with `flow run PLAYBOOK \"TASK\" --pr`";
    let problem = Problem::new(format!(
        "pull request {number} is {}, so it takes no more work",
        state.name()
    ));
    problem.help(match state {
        PullRequestState::Closed => format!("reopen it on the forge, or {anew}"),
        _ => anew.into(),
    })
}
