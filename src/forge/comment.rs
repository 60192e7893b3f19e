//! A comment on an issue or a pull request, in the same form for every forge.

use super::markdown::visible;
use super::quote::{line, quoted};
use indexmap::IndexSet;
use jiff::Timestamp;

/// The lines of a hunk that are shown. A hunk ends at the line that the comment is on.
const HUNK_LINES: usize = 12;
const MAX_NAMES: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct ForgeComment {
    /// It is unique in its pull request, and has only letters and digits.
    pub id: String,
    pub author: Option<String>,
    pub body: String,
    pub created: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    /// What the forge needs for a reply in the comment's thread. `None` means the conversation.
    pub thread: Option<String>,
    /// The review that the comment was sent with. A later one has a greater number.
    pub review: Option<u64>,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub hunk: Option<String>,
    /// Whether the code has changed since, so that `line` and `hunk` are of the earlier code.
    pub is_outdated: bool,
    /// Whether it is resolved, dismissed, or overtaken by its author's approval.
    pub is_settled: bool,
    /// Whether it is the text of an approving review.
    pub is_approval: bool,
    /// Whether its author is an app that the repo has installed.
    pub is_by_bot: bool,
    /// Its author's access. A backend gives its best guess, which stands if the forge will not say.
    pub access: WriteAccess,
}

/// How sure it is that someone has write access. Only `Certain` is enough to act with nobody watching.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum WriteAccess {
    #[default]
    Absent,
    /// The evidence also fits someone who may only read.
    Probable,
    /// The user's own command has given the comment, and has not said.
    Assumed,
    /// The forge or the user's command says so, or it is the user.
    Certain,
}

impl WriteAccess {
    pub fn known(can_write: bool) -> Self {
        if can_write {
            Self::Certain
        } else {
            Self::Absent
        }
    }
}

impl ForgeComment {
    /// Whether an agent may be told of it. `authors` have written the issue or the pull request.
    pub fn is_heard(&self, authors: &[&String]) -> bool {
        let is_by_author = self.author.as_ref().is_some_and(|it| authors.contains(&it));
        self.access >= WriteAccess::Probable || self.is_by_bot || is_by_author
    }

    /// Names the author and the place, such as `ann, on notes:2`.
    pub fn heading(&self) -> String {
        let mut heading = line(self.author.as_deref().unwrap_or("Someone"));
        if let Some(path) = &self.path {
            heading += &format!(", on {}", line(path));
            heading.extend(self.line.filter(|&at| at > 0).map(|at| format!(":{at}")));
        }
        if self.is_outdated {
            heading += ", as it was then";
        }
        heading
    }

    pub fn quoted(&self) -> String {
        quoted(&format!(
            "{}:\n{}",
            self.heading(),
            visible(&self.body).trim()
        ))
    }

    pub fn quoted_hunk(&self) -> Option<String> {
        let lines: Vec<&str> = self.hunk.as_ref()?.lines().collect();
        let last = lines[lines.len().saturating_sub(HUNK_LINES)..].iter();
        let last: Vec<&str> = last
            .map(|line| &line[..line.floor_char_boundary(200)])
            .collect();
        Some(quoted(&format!(
            "The code that this is about:\n{}",
            last.join("\n")
        )))
    }
}

/// Settles what each author has said in a review before their last approval, given as a review's number.
pub fn settle_approved(comments: &mut [ForgeComment], approvals: &[(Option<String>, Option<u64>)]) {
    for comment in comments {
        let mut own = approvals
            .iter()
            .filter(|(author, _)| *author == comment.author);
        comment.is_settled |= own.any(|(_, review)| *review > comment.review);
    }
}

/// Tells the user of the comments that no agent gets. It names their authors, since GitHub shows a
/// private member of an organisation as an outsider to those who work from a fork.
pub fn notice_of_outsiders(left_out: &[&ForgeComment]) -> Option<String> {
    let comments = crate::text::count(left_out.len(), "comment");
    let authors = left_out
        .iter()
        .map(|it| it.author.as_deref().unwrap_or("someone"));
    let authors: IndexSet<&str> = authors.collect();
    let mut names: Vec<String> = authors.iter().take(MAX_NAMES).map(|it| line(it)).collect();
    if authors.len() > MAX_NAMES {
        names.push(format!("and {} more", authors.len() - MAX_NAMES));
    }
    let names = names.join(", ");
    (!left_out.is_empty()).then(|| {
        format!("The task leaves out {comments} by people with no known write access: {names}.")
    })
}
