//! Makes and updates the clones that flow keeps of the repos that are given by `url`.
//!
//! A clone stands in for a user's checkout. It has the files of the remote's default branch, with
//! no branch checked out, and its own branches are those of runs.

use super::runtime::with_launcher;
use crate::config::{Project, RepoUrl, clone_root, clones_folder};
use crate::disk::remove_all;
use crate::git::{self, Git, REPO_VARIABLES};
use crate::process::{Environment, Exit, Job, Launcher, Limits, Next};
use crate::text::{excerpt, printable, shell_word};
use crate::workspace::{LockNote, blocking};
use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream};
use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

/// The ref that points to the remote's default branch.
pub const DEFAULT_BRANCH: &str = "refs/remotes/origin/HEAD";

const AT_ONCE: usize = 8;
/// A large clone may take any time, as long as git reports progress.
const LIMITS: Limits = Limits {
    timeout: None,
    silence: Some(Duration::from_secs(120)),
};
/// How many bytes are kept from the end of git's output, where the cause of a failure is.
const KEPT_OUTPUT: usize = 16 << 10;

/// The login files lie beside the clone, where the sandbox does not show them.
const LOGIN: &str = ".login";
const LOGIN_SETTINGS: &str = ".login.config";
const LOCK_NOTE: &str = ".git-locks.json";
/// The name of a clone's folder until the clone is complete.
pub(super) const UNFINISHED: &str = ".new";

/// Locks the project's clones against `flow clean`, for as long as the returned file is open.
pub fn hold(project: &Project) -> Result<File> {
    let file = open_folder(&clones_folder(project)?)?;
    file.lock_shared()?;
    Ok(file)
}

/// Fetches the repos, and gives the reason for each failure by the repo's name.
pub fn fetch_all(project: &Project, repos: &[(&str, &RepoUrl)]) -> Result<HashMap<String, String>> {
    with_launcher(async |launcher| {
        let launcher = &launcher.with(Environment {
            set: Vec::new(),
            unset: REPO_VARIABLES.map(String::from).into(),
        });
        let fetches = repos.iter().map(|&(name, url)| async move {
            let error = fetch(project, url, launcher).await.err()?;
            Some((name.to_owned(), format!("{error:#}")))
        });
        let failures = stream::iter(fetches).buffer_unordered(AT_ONCE);
        Ok(failures.filter_map(std::future::ready).collect().await)
    })
}

async fn fetch(project: &Project, url: &RepoUrl, launcher: &Launcher) -> Result<()> {
    let root = clone_root(project, url)?;
    let folder = root.parent().context("the clone has no folder")?;
    let lock = open_folder(folder)?;
    let _lock = blocking(move || Ok(lock.lock().map(|()| lock)?)).await?;
    write_login(folder, url)?;
    if git::is_repo(&root) {
        let note = LockNote(folder.join(LOCK_NOTE));
        note.clear_locks(None)?;
        note.write(&root, &["HEAD", "refs/remotes", "refs/tags"])?;
        let updated = update(launcher, &root).await;
        // After a failure, any locks are cleared, since git may have been killed and left them.
        note.close(updated.is_ok())?;
        return updated;
    }

    // The clone appears whole or not at all.
    let new = folder.join(UNFINISHED);
    remove_all(&new)?;
    let login = format!(
        "--config=include.path={}",
        folder.join(LOGIN_SETTINGS).display()
    );
    let clone = [
        "clone",
        "--progress",
        "--no-checkout",
        "--origin=origin",
        "--config=remote.pushDefault=origin",
        // gc is off, since worktrees borrow the clone's objects.
        "--config=gc.auto=0",
        "--config=maintenance.auto=false",
        &login,
        "--",
        &url.for_git(&project.root),
        UNFINISHED,
    ];
    run_git(launcher, folder, &clone).await?;
    let git = Git::at(&new);
    let default = git.text(&["symbolic-ref", "HEAD"]);
    let has_commit = git.text(&["rev-parse", "--verify", DEFAULT_BRANCH]).is_ok();
    let (Ok(default), true) = (default, has_commit) else {
        bail!("it has no default branch with a commit");
    };
    check_out(launcher, &new).await?;
    git.text(&["update-ref", "-d", &default])?;
    remove_all(&root)?;
    Ok(fs::rename(&new, &root)?)
}

async fn update(launcher: &Launcher, root: &Path) -> Result<()> {
    // Only a fetch writes the clone's index, so any lock on it was left by a killed fetch.
    remove_all(&root.join(".git/index.lock"))?;
    let fetch = [
        "fetch",
        "--progress",
        "--prune",
        "--no-recurse-submodules",
        "origin",
    ];
    run_git(launcher, root, &fetch).await?;
    run_git(launcher, root, &["remote", "set-head", "origin", "--auto"]).await?;
    check_out(launcher, root).await
}

async fn check_out(launcher: &Launcher, root: &Path) -> Result<()> {
    let checkout = [
        "checkout",
        "--progress",
        "--force",
        "--detach",
        DEFAULT_BRANCH,
        "--",
    ];
    run_git(launcher, root, &checkout).await
}

/// Opens the folder. If it is missing, it is made so that only the user can read it.
fn open_folder(folder: &Path) -> Result<File> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.and_then(|()| File::open(folder)).with_context(|| {
        format!(
            "cannot keep clones in {}; set XDG_CACHE_HOME to a folder that you can write in",
            folder.display()
        )
    })
}

/// Saves the url's login as a stored credential, which git never prints.
fn write_login(folder: &Path, url: &RepoUrl) -> Result<()> {
    let file = folder.join(LOGIN);
    let Some(login) = url.login() else {
        remove_all(&folder.join(LOGIN_SETTINGS))?;
        return remove_all(&file);
    };
    // An empty value turns off the user's own credential helpers.
    let others = if login.has_password { "helper =\n" } else { "" };
    let helper = format!("store --file={}", shell_word(&file.to_string_lossy()));
    let settings = format!(
        "[credential]\n{others}helper = {}\n",
        git::quoted(helper.as_ref())
    );
    // The files are replaced atomically, since another run may be reading them for a push.
    for (name, text) in [(LOGIN, &login.line), (LOGIN_SETTINGS, &settings)] {
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&draft, text)?;
        draft.persist(folder.join(name))?;
    }
    Ok(())
}

async fn run_git(launcher: &Launcher, dir: &Path, args: &[&str]) -> Result<()> {
    let settings = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="];
    let job = Job {
        program: "git".into(),
        args: settings.iter().chain(args).map(|&arg| arg.into()).collect(),
        dir: dir.into(),
        env: vec![("GIT_TERMINAL_PROMPT".into(), "0".into())],
    };
    let mut said = Vec::new();
    let read = |_, bytes: &[u8]| {
        said.extend_from_slice(bytes);
        said.drain(..said.len().saturating_sub(KEPT_OUTPUT));
        Ok(Next::More)
    };
    let exit = launcher.run(job, &[], LIMITS, read).await?;
    if exit == Exit::Code(0) {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&said);
    let is_cause = |line: &&str| !line.contains('\r') && !line.starts_with("Cloning into");
    let cause: Vec<&str> = said.lines().filter(is_cause).collect();
    let cause = printable(&excerpt(&cause.join(" "), 300));
    bail!("`git {}` {exit}: {cause}", args[0])
}
