//! `FLOW_REPO_KIND` says which kind of repo [`Sandbox::git`] makes: any of `reftable`, `partial` and
//! `sparse`, with commas between them. Without it, the repo is an ordinary one.

use super::Sandbox;

#[derive(Clone, Copy, PartialEq)]
pub enum RepoKind {
    /// Every repo that the test or flow makes keeps its refs in tables. This needs git 2.45.
    Reftable,
    /// The repo is a clone without blobs, which has fetched only the files that it has written out.
    Partial,
    /// The commit has one more file, `elsewhere/file`, which the checkout leaves out.
    Sparse,
}

impl RepoKind {
    pub fn is_chosen(self) -> bool {
        let names = std::env::var("FLOW_REPO_KIND").unwrap_or_default();
        let parse = |name| match name {
            "reftable" => Self::Reftable,
            "partial" => Self::Partial,
            "sparse" => Self::Sparse,
            _ => panic!("FLOW_REPO_KIND has the unknown kind `{name}`"),
        };
        let kinds: Vec<Self> = names.split_terminator(',').map(parse).collect();
        kinds.contains(&self)
    }
}

const COMMIT: &str =
    "git init --quiet && git add --all && git commit --quiet --allow-empty --message Start";

/// The repo trades its objects for those of a clone, so that its settings and hooks stay.
const MAKE_PARTIAL: &str = r#"source=$(mktemp -d "$SANDBOX/promisor.XXXXXX")
    git clone -q --bare --config uploadpack.allowFilter=true . $source/all
    git clone -q --bare --filter=blob:none file://$source/all $source/none
    rm -r .git/objects; mv $source/none/objects .git/objects
    git config core.repositoryFormatVersion 1
    git config remote.promisor.url file://$source/all; git config remote.promisor.promisor true
    git diff --stat $(git hash-object -t tree /dev/null) HEAD -- ':!elsewhere'"#;

impl Sandbox {
    /// Makes the project a git repo, and commits the files written so far.
    pub fn git(self) -> Self {
        let is_new = !self.exists(".git");
        let is_sparse = is_new && RepoKind::Sparse.is_chosen();
        if is_sparse {
            self.write("elsewhere/file", "This is not written out.\n");
        }
        self.sh(COMMIT);
        if RepoKind::Reftable.is_chosen() {
            assert!(self.exists(".git/reftable"), "reftable needs git 2.45");
        }
        if is_sparse {
            self.sh("git sparse-checkout set --no-cone '/*' '!/elsewhere/'; test ! -e elsewhere");
        }
        if is_new && RepoKind::Partial.is_chosen() {
            self.sh(MAKE_PARTIAL);
        }
        self
    }
}
