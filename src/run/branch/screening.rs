//! Keeps secrets, stray files and big binaries out of a commit. A writer's work has been screened
//! already, but a command, a hook or a person may have changed the tree too.

use crate::model::{Change, RepoId};
use crate::resolve::secret_variables;
use crate::run::drive::dispatcher::Dispatcher;
use crate::secrets::Secrets;
use crate::text::some_of;
use crate::workspace::worktree::add_copied_secrets;
use crate::workspace::{CommitChanges, Finding, Screening, blocking};
use anyhow::Result;

/// Gives the secrets that the run's commits and pull requests in a repo must not hold. Those in the
/// project's files count for every repo, since any step can read them.
pub async fn secrets_of(dispatcher: &Dispatcher, repo: &RepoId) -> Result<Secrets> {
    let mut secrets = dispatcher.resolve(secret_variables);
    let places = &dispatcher.workspaces().places;
    let mut roots = vec![places.checkout(&RepoId::Project).to_owned()];
    roots.extend((!repo.is_project()).then(|| places.checkout(repo).to_owned()));
    let copy = dispatcher.tree_request(repo).worktree.copy;
    blocking(move || {
        for root in roots {
            add_copied_secrets(&mut secrets, &root, &copy);
        }
        Ok(secrets)
    })
    .await
}

/// What a commit changes, and why it must not be made, if there is a reason.
pub struct Screened {
    pub changes: Vec<Change>,
    pub objection: Option<String>,
}

/// Screens the changes from `parent` to `target`, which is a commit or a tree object.
pub async fn screen(
    dispatcher: &Dispatcher,
    repo: &RepoId,
    secrets: &Secrets,
    parent: &str,
    target: &str,
) -> Result<Screened> {
    let recorder = dispatcher.recorder();
    let places = &dispatcher.workspaces().places;
    let (root, blobs) = (places.checkout(repo).to_owned(), recorder.run.blobs());
    let (parent, target) = (parent.to_owned(), target.to_owned());
    let mut screening = Screening {
        changes: Vec::new(),
        secrets: secrets.clone(),
        allowed: dispatcher.tree_request(repo).worktree.allow,
        kept: recorder.read(|state| state.changes.kept_flagged(repo)),
    };
    let (changes, findings) = blocking(move || {
        let commit = CommitChanges::read(&root, blobs, &parent, &target)?;
        screening.changes.clone_from(&commit.changes);
        let findings = commit.screen(&screening)?;
        Ok((commit.changes, findings))
    })
    .await?;
    let objection = (!findings.is_empty()).then(|| {
        format!(
            "{}. Take that out of the run's tree, {}, and out of any hook that writes it. \
             If it belongs in the commit, add the file to `allow` under [workspace]",
            some_of(findings.iter().map(Finding::to_string)),
            places.root(repo).display()
        )
    });
    Ok(Screened { changes, objection })
}
