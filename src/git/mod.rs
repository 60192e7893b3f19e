//! Runs the `git` program, in any kind of repo.

mod borrower;
mod git;
mod partial;
mod sparse;

pub use borrower::Borrower;
pub use git::{
    Git, REFTABLE_WAIT, REPO_VARIABLES, SUBMODULE, TreeEntry, borrow_objects, check_git_version,
    explain_if_dropped, fields, has_tree, init, is_dropped, is_repo, joined, quoted,
};
pub use partial::{fetch_checkout, fetch_files, is_partial};
pub use sparse::left_out;
