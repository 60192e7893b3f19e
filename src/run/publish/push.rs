//! Pushes from the run's tree through git itself, so that the user's hooks and LFS take part.

use super::target::PushTarget;
use crate::model::{Event, RepoId};
use crate::process::{Job, Launcher};
use crate::run::branch::log_name;
use crate::run::drive::dispatcher::Dispatcher;
use crate::run::recorder::RunSink;
use anyhow::Result;

pub async fn push(
    dispatcher: &Dispatcher,
    repo: &RepoId,
    branch: &str,
    target: &PushTarget,
    launcher: &Launcher,
) -> Result<()> {
    let recorder = dispatcher.recorder();
    let PushTarget { remote, commit, .. } = target;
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
        // A push that was cut short may have arrived all the same.
        if pushed.is_err() && !launcher.is_cancelled() {
            recorder.record(Event::Unpushed { repo: repo.clone() })?;
        }
        pushed?;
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

/// Gives the arguments that push only `commit`, whatever the user's git settings would add.
fn arguments(remote: &str, commit: &str, branch: &str) -> Vec<String> {
    let arguments = [
        "-c",
        "core.fsmonitor=",
        "push",
        "--no-follow-tags",
        "--recurse-submodules=no",
        "--",
        remote,
        &format!("{commit}:refs/heads/{branch}"),
    ];
    arguments.map(String::from).into()
}
