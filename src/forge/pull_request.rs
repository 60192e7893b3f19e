use super::quote::{self, ForgeComment};
use crate::model::Problem;
use serde::Deserialize;

/// An open pull request, and what is still asked of it.
#[derive(Debug)]
pub struct Review {
    pub number: u64,
    pub title: String,
    pub url: String,
    pub is_open: bool,
    pub branch: String,
    pub base: String,
    pub home: BranchRepo,
    pub comments: Vec<ForgeComment>,
    pub failed_checks: Vec<FailedCheck>,
}

/// The repo that holds a pull request's branch.
#[derive(Debug, PartialEq)]
pub enum BranchRepo {
    Target,
    /// The fork that the user pushes to.
    Own,
    /// Someone else's fork. The target has its commits under this ref.
    Fork(String),
}

#[derive(Debug, Deserialize)]
pub struct FailedCheck {
    pub name: String,
    pub url: Option<String>,
    pub summary: Option<String>,
}

impl FailedCheck {
    fn quoted(&self) -> String {
        let name = format!("The check {} failed.", quote::line(&self.name));
        let lines = [Some(&name), self.url.as_ref(), self.summary.as_ref()];
        let lines: Vec<&str> = lines.into_iter().flatten().map(String::as_str).collect();
        quote::quoted(&lines.join("\n"))
    }
}

impl Review {
    pub fn title(&self) -> String {
        quote::line(&self.title)
    }

    /// Words the review as a run's task. `words` are what the user has added. If there is nothing
    /// to do, the task is empty, which is an error if a task `is_needed`.
    pub fn task(&self, words: Option<&str>, is_needed: bool) -> Result<String, Problem> {
        let what = format!("pull request {}", self.number);
        if self.comments.is_empty() && self.failed_checks.is_empty() {
            let problem = format!("{what} has no open review comment and no failed check");
            let task = words.or((!is_needed).then_some("")).map(String::from);
            return task.ok_or(Problem::new(problem).help("say what is to be done, as a task"));
        }
        let mut paragraphs = vec![format!("Meet the review of \"{}\"", self.title())];
        paragraphs.push(format!(
            "You are on the branch of {what}. Meet its open comments, and mend its failed checks. {}",
            quote::NOTICE
        ));
        paragraphs.extend(self.comments.iter().map(ForgeComment::quoted));
        paragraphs.extend(self.failed_checks.iter().map(FailedCheck::quoted));
        paragraphs.extend(words.map(|words| format!("The user adds: {words}")));
        quote::task(&what, &paragraphs)
    }
}

/// A pull request that flow is about to open or update.
#[derive(Clone, Debug, Default)]
pub struct Proposal {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
}

/// A pull request that is open.
#[derive(Debug, Deserialize)]
pub struct OpenPullRequest {
    pub number: u64,
    pub url: String,
    pub body: Option<String>,
}
