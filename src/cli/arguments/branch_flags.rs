use crate::run::{BranchWish, Launch};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "On a branch")]
pub struct BranchFlags {
    /// Work in a tree of its own, and end as a commit on a new branch
    #[arg(long, conflicts_with = "rehearse")]
    branch: bool,
    /// The same, on this branch. One that exists is continued
    #[arg(long, value_name = "NAME", conflicts_with = "rehearse")]
    branch_name: Option<String>,
    /// The same, starting at this commit [default: HEAD]
    #[arg(long, value_name = "REF", conflicts_with = "rehearse")]
    start_at: Option<String>,
    /// Work in the checkout, whatever the configuration says
    #[arg(long, conflicts_with_all = ["branch", "branch_name", "start_at"])]
    no_branch: bool,
}

impl BranchFlags {
    /// Whether they leave every run a branch of its own.
    pub fn suit_several_runs(&self) -> bool {
        !self.no_branch && self.branch_name.is_none()
    }

    /// `None` for a run in the checkout. Another flag may make a branch `is_implied`.
    pub fn wish(&self, launch: &Launch, is_implied: bool) -> Option<BranchWish> {
        let is_asked =
            is_implied || self.branch || self.branch_name.is_some() || self.start_at.is_some();
        let is_usual = !self.no_branch && launch.is_on_branch_by_default();
        (is_asked || is_usual).then(|| BranchWish {
            name: self.branch_name.clone(),
            start_at: self.start_at.clone(),
        })
    }
}
