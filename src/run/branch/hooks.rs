//! In the sandbox, a commit's hooks run inside it, on a commit that is thrown away. The real one is
//! then made outside, where the signing key is, with the files and the message that they have left.

use crate::attempt::TreeOperations;
use crate::disk::Temporary;
use crate::process::Job;
use crate::workspace::{Branches, Stage};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;

const MAX_MESSAGE: u64 = 1 << 20;
const COMMIT: &str = r#"git -c gc.auto=0 -c maintenance.auto=false commit --quiet --cleanup=whitespace --file="$@" &&
git log -1 --no-show-signature --format=%B > "$1""#;

/// The commit that the hooks are to judge.
pub struct Draft<'a> {
    pub branch: &'a str,
    pub parent: &'a str,
    pub message: &'a Path,
    /// Further flags of `git commit`.
    pub flags: Vec<String>,
}

/// Runs the hooks in the sandbox, and overwrites the draft's message with their version of it.
pub async fn run_confined(
    operations: &TreeOperations<'_>,
    stage: &Stage,
    branches: &Branches,
    draft: Draft<'_>,
    log: &str,
) -> Result<()> {
    let Draft {
        branch,
        parent,
        message,
        flags,
    } = draft;
    let scratch = Temporary::new("hooks")?;
    let git_dir = scratch.path().join("git");
    let draft = scratch.path().join("message");
    let hooks = branches.hooks_folder()?;
    stage.copy_for_hooks(&git_dir, branch, parent, hooks.as_deref())?;
    fs::copy(message, &draft)?;

    let tree = operations.tree().await?.dir;
    let text = |path: &Path| path.display().to_string();
    let job = Job {
        program: "/bin/sh".into(),
        args: [
            vec!["-c".into(), COMMIT.into(), "sh".into(), text(&draft)],
            flags,
        ]
        .concat(),
        env: vec![
            ("GIT_DIR".into(), text(&git_dir)),
            ("GIT_WORK_TREE".into(), text(&tree)),
        ],
        dir: tree,
    };
    let outside_tree = hooks
        .as_deref()
        .map(Path::new)
        .filter(|hooks| hooks.is_absolute());
    let what = "nothing was committed, since in the sandbox `git commit`";
    operations
        .run_confined(what, job, log, scratch.path(), outside_tree)
        .await?;

    // A symlink could make flow copy a file that the hooks are not allowed to read.
    let found = draft.symlink_metadata()?;
    ensure!(
        found.is_file() && found.len() <= MAX_MESSAGE,
        "a hook has left no usable commit message"
    );
    Ok(fs::copy(draft, message).map(drop)?)
}
