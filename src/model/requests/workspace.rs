//! What an attempt is told of its workspace.

use crate::model::{Change, Facts, Placement, RepoId, Terms, file_stem};
use serde::{Deserialize, Serialize};

/// Names the step that a workspace is for, and says what that step has left in it so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkspaceRequest {
    pub step: String,
    /// The step's number in the run, which tells apart ids that give the same file name.
    pub number: usize,
    /// Whether an earlier step has the same id but for its case.
    #[serde(default)]
    pub is_twin: bool,
    pub attempt: u32,
    pub terms: Terms,
    /// Whether the step is a `playbook` step, whose workspace the steps inside it share.
    pub is_group: bool,
    /// In a run on a branch, the commit that the step's work builds on.
    pub head: Option<String>,
    /// Whether that commit is a merge that needs mending. Its manifests may then be broken.
    #[serde(default)]
    pub is_unmended: bool,
    /// A workspace whose changes are still to be measured. Only the machine that has it can go on.
    pub open: Option<Placement>,
    /// The step's unlanded work, and the patch file that shows it.
    pub kept: Vec<Change>,
    pub patch: Option<String>,
    /// The ignored paths that have been set aside from the step's latest attempt.
    pub aside: Vec<String>,
    /// The nearest `playbook` step around this step that has `edit`, and so acts as one writer.
    pub around: Option<Box<WorkspaceRequest>>,
}

impl WorkspaceRequest {
    pub fn repo(&self) -> &RepoId {
        &self.terms.repo
    }

    /// The step's id as it stands in the names of files.
    pub fn file_stem(&self) -> String {
        file_stem(&self.step, self.number, self.is_twin)
    }

    pub fn is_writer(&self) -> bool {
        self.terms.scope().is_some()
    }

    /// The `playbook` steps around this step that have `edit`, the nearest first.
    pub fn groups(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.around.as_deref(), |group| group.around.as_deref())
    }
}

/// The keys of `[workspace]` that say what a worktree gets. `None` leaves it to flow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorktreeSettings {
    pub copy: Vec<String>,
    pub link: Option<Vec<String>>,
    pub cache: Option<Vec<String>>,
    pub setup: Vec<String>,
    /// The patterns of the files that may be delivered, whatever they are or hold.
    #[serde(default)]
    pub allow: Vec<String>,
    /// Whether the code is a stranger's, which gets no ignored file that may hold a secret.
    pub is_from_fork: bool,
}

/// The commands with which a repo is checked and its dependencies are installed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tooling {
    pub checks: Vec<String>,
    pub install: Vec<String>,
    /// Whether the user gave `install`, which lets it run in the checkout.
    pub install_is_configured: bool,
    /// Patterns of the JUnit XML files that the checks write.
    #[serde(default)]
    pub test_reports: Vec<String>,
    /// Patterns of the files that belong to the tests, besides those with the usual names.
    #[serde(default)]
    pub test_files: Vec<String>,
}

impl From<&Facts> for Tooling {
    fn from(facts: &Facts) -> Self {
        Self {
            checks: facts.checks.clone(),
            install: facts.install.clone(),
            install_is_configured: facts.install_is_configured,
            test_reports: facts.test_reports.clone(),
            test_files: facts.test_files.clone(),
        }
    }
}
