//! Pushes from the run's tree through git itself, so that the user's hooks and LFS take part.

use super::target::PushTarget;
use crate::attempt::Unready;
use crate::forge::GitRemote;
use crate::model::{Event, Failure, RepoId};
use crate::process::{Job, Launcher};
use crate::run::branch::{Postponed, failure_of, log_name, rework, secrets_of};
use crate::run::drive::dispatcher::Dispatcher;
use crate::run::recorder::RunSink;
use crate::text::{excerpt, printable};
use crate::workspace::{Branches, Stage};
use anyhow::{Error, Result, bail};

const LOG_TAIL: u64 = 8 * 1024;

/// With `--porcelain`, git begins a line in this way for each ref that it could not update.
const REJECTED: &str = "!\t";

/// It fails with [`Postponed`] if the remote's branch has moved, or a writer has the work again.
pub async fn push(
    dispatcher: &Dispatcher,
    repo: &RepoId,
    branch: &str,
    target: &PushTarget,
    launcher: &Launcher,
) -> Result<()> {
    let recorder = dispatcher.recorder();
    let PushTarget { remote, commit, .. } = target;
    if target.is_overtaken {
        bail!(Postponed);
    }
    if !target.is_pushed {
        let log = log_name(recorder, "push", repo);
        let sink = RunSink(recorder);
        let request = dispatcher.tree_request(repo);
        let operations = dispatcher.tree_operations(&request, &sink, launcher);
        let stage = operations.stage(branch).await?;
        let variables = stage.variables();
        let variables = variables.map(|(name, path)| (name.into(), path.display().to_string()));
        let no_prompt = ("GIT_TERMINAL_PROMPT".into(), "0".into());
        let mut job = Job {
            program: "git".into(),
            args: arguments(remote, commit, branch),
            dir: operations.tree().await?.dir,
            env: variables.into_iter().chain([no_prompt]).collect(),
        };
        if operations.is_confined() {
            // Hooks are off, since an agent may have written one. So LFS files need their own push.
            let no_hooks = ["-c", "core.hooksPath=/dev/null"].map(String::from);
            job.args.splice(..0, no_hooks);
            if stage.has_lfs() {
                let large_files = Job {
                    args: ["lfs", "push", "--", remote, commit]
                        .map(String::from)
                        .into(),
                    ..job.clone()
                };
                let what = "the commit is not published, since `git lfs push`";
                operations.run(what, large_files, &[], &log).await?;
            }
        }
        recorder.record(Event::Pushing {
            repo: repo.clone(),
            commit: commit.clone(),
        })?;
        let what = "the commit is not published, since `git push`";
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let pushed = operations.run(what, job, &[&tracking], &log).await;
        match pushed {
            Ok(()) => {}
            // A push that was cut short may have arrived all the same.
            Err(error) if launcher.is_cancelled() => return Err(error),
            Err(error) => {
                recorder.record(Event::Unpushed { repo: repo.clone() })?;
                let hooks = Some(&stage).filter(|_| !operations.is_confined());
                return explain(dispatcher, repo, target, hooks, &error, launcher).await;
            }
        }
    }
    if recorder.read(|state| state.branches[repo].pushed.as_ref() == Some(commit)) {
        return Ok(());
    }
    recorder.record(Event::Pushed {
        repo: repo.clone(),
        remote: remote.clone(),
        commit: commit.clone(),
    })
}

/// Always fails, with the error that a failed push ends the delivery with. `hooks` is the stage
/// whose hooks have run, if any have.
async fn explain(
    dispatcher: &Dispatcher,
    repo: &RepoId,
    target: &PushTarget,
    hooks: Option<&Stage>,
    error: &Error,
    launcher: &Launcher,
) -> Result<()> {
    let recorder = dispatcher.recorder();
    let root = dispatcher.workspaces().places.checkout(repo);
    let branches = Branches::of(root);
    let failure = failure_of(error);
    let log = failure.log.as_deref();
    let log = log.map_or(String::new(), |log| recorder.run.tail(log, LOG_TAIL));
    if log.lines().any(|line| line.starts_with(REJECTED)) {
        let name = recorder.read(|state| state.branch_name().to_owned());
        let remote = GitRemote {
            name: &target.remote,
            root,
            launcher,
        };
        if let Some(theirs) = remote.list(&[&name]).await?.tips.get(&name)
            && !branches.holds(&target.commit, theirs)?
        {
            bail!(Postponed);
        }
    } else if let Some(stage) = hooks.filter(|_| rework::is_from_hook(error))
        && stage.has_own_push_hook(branches.hooks_folder()?.as_deref())
    {
        let reason = "the commit is not published, since the hook `pre-push` refused it".into();
        let failure = Failure { reason, ..failure };
        rework::take_back(recorder, repo, &branches, &target.commit)?;
        return Err(rework::send_back(recorder, repo, failure));
    }
    let said = secrets_of(dispatcher, repo).await?.mask(&gits_reason(&log));
    let reason = match printable(&excerpt(&said, 500)) {
        said if said.is_empty() => failure.reason,
        said => format!("{}: {said}", failure.reason),
    };
    bail!(Unready(Failure::new(reason).with_log(failure.log)))
}

/// Picks the lines in which git, ssh and the remote say what is wrong.
fn gits_reason(log: &str) -> String {
    let starts = ["remote: ", "fatal: ", "ERROR: ", "ssh: "];
    let telling = log
        .lines()
        .filter_map(|line| match line.strip_prefix(REJECTED) {
            Some(status) => status.rsplit('\t').next(),
            None => starts.iter().find_map(|start| line.strip_prefix(start)),
        });
    let telling = telling.map(str::trim).filter(|line| !line.is_empty());
    Vec::from_iter(telling).join(" ")
}

/// Gives the arguments that push only `commit`, whatever the user's git settings would add.
fn arguments(remote: &str, commit: &str, branch: &str) -> Vec<String> {
    let arguments = [
        "-c",
        "core.fsmonitor=",
        "push",
        "--no-follow-tags",
        "--porcelain",
        "--recurse-submodules=no",
        "--",
        remote,
        &format!("{commit}:refs/heads/{branch}"),
    ];
    arguments.map(String::from).into()
}
