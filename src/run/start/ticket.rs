//! Takes a run's task from an issue, or from the review of a pull request.

use super::description::RunDescription;
use super::earlier_runs;
use crate::config::{Config, GrantKind, Project, Trust};
use crate::forge::{
    BranchRepo, Forge, ForgeCommands, ForgeSettings, GitRemote, Issue, Reference, Remotes, Review,
    refusal_of_finished, tracked_issue,
};
use crate::git::{self, Git};
use crate::model::{Assignment, FORGE_FILES, Header, Problem, PullRequestState, Ticket};
use crate::process::Launcher;
use crate::run::branch::{BranchRequest, FORK_REFS, fast_forward, lock_note};
use crate::run::runtime::with_launcher;
use crate::secrets::Secrets;
use crate::store::Run;
use crate::workspace::Branches;
use anyhow::{Context, Result, ensure};

/// An issue or a pull request that a run is to work on.
pub enum ForgeItem {
    Issue {
        number: Option<u64>,
        issue: Issue,
    },
    Review {
        review: Box<Review>,
        remotes: Remotes,
    },
}

impl ForgeItem {
    /// Reads the description's issues, or its pull request, from the forge.
    pub fn read_all(
        project: &Project,
        config: &Config,
        description: &RunDescription,
        is_preview: bool,
    ) -> Result<Vec<Self>> {
        let has_issues = !description.issues.is_empty();
        if is_preview && (has_issues || description.pull_request.is_some()) {
            refuse_untrusted_forge_commands(project)?;
        }
        let assignment = description.assignment.as_ref();
        if has_issues {
            return Self::issues(project, config, &description.issues, assignment);
        }
        let Some(reference) = &description.pull_request else {
            return Ok(Vec::new());
        };
        let overrides = &description.options.overrides;
        let forge_item = Self::review(project, config, reference, assignment)?;
        if forge_item.ticket().is_from_fork() {
            let cause = format!(
                "pull request {} is from someone else's fork",
                reference.key()
            );
            ensure!(
                !overrides.publish,
                Problem::new(format!("{cause}, so flow does not push its branch"))
                    .help("leave out --pr")
            );
            ensure!(
                overrides.sandbox.is_some(),
                Problem::new(format!(
                    "{cause}, and its code would run with all your rights"
                ))
                .help("give --sandbox, or read it first and give --no-sandbox")
            );
        }
        Ok(vec![forge_item])
    }

    /// Returns each issue once, even if several references name it.
    fn issues(
        project: &Project,
        config: &Config,
        references: &[Reference],
        assignment: Option<&Assignment>,
    ) -> Result<Vec<Self>> {
        with_launcher(async |launcher| {
            let commands = forge_settings(config).commands;
            let mut forge = None;
            // The watcher's issues are the forge's own, whatever other tracker there is.
            let is_tracked = |reference| assignment.is_none() && commands.tracks(reference);
            if !references.iter().all(is_tracked) {
                forge = Some(connect_to_forge(project, config, launcher).await?.0);
            }
            let mut names = Vec::new();
            let mut forge_items = Vec::new();
            for reference in references {
                let number = reference.number;
                let mut issue = match forge.as_ref().filter(|_| !is_tracked(reference)) {
                    Some(forge) => forge.issue(reference).await?,
                    None => tracked_issue(&project.root, &commands, reference, launcher).await?,
                };
                if let Some(assignment) = assignment {
                    issue.keep_as_labelled(assignment)?;
                }
                if !names.contains(&issue.name) {
                    names.push(issue.name.clone());
                    forge_items.push(Self::Issue { number, issue });
                }
            }
            Ok(forge_items)
        })
    }

    fn review(
        project: &Project,
        config: &Config,
        reference: &Reference,
        assignment: Option<&Assignment>,
    ) -> Result<Self> {
        let (review, remotes) = with_launcher(async |launcher| {
            let (forge, remotes) = connect_to_forge(project, config, launcher).await?;
            let mut review = forge.pull_request(reference).await?;
            earlier_runs::note_state(&project.root, &review);
            ensure!(
                review.state == PullRequestState::Open,
                refusal_of_finished(review.number, review.state)
            );
            let handled = earlier_runs::handled_comments(&project.root, &review);
            forge
                .read_requests(&mut review, &handled, assignment)
                .await?;
            Ok((Box::new(review), remotes))
        })?;
        // The branch names are checked, since they become parts of git's arguments.
        let branches = Branches::of(&project.root);
        branches.check_name(&review.base)?;
        match &review.home {
            BranchRepo::Fork(head) => branches.check_name(head)?,
            BranchRepo::Target | BranchRepo::Own => branches.check_name(&review.branch)?,
        }
        Ok(Self::Review { review, remotes })
    }

    pub fn title(&self) -> String {
        match self {
            Self::Issue { issue, .. } => issue.title(),
            Self::Review { review, .. } => review.title(),
        }
    }

    /// Whether it is an issue, or a review with a new comment or a failed check.
    pub fn has_requests(&self) -> bool {
        match self {
            Self::Issue { .. } => true,
            Self::Review { review, .. } => review.has_requests(),
        }
    }

    /// Gives what the user should know, and no agent can act on.
    pub fn notices(&self) -> Vec<String> {
        match self {
            Self::Issue { issue, .. } => issue.notices(),
            Self::Review { review, .. } => review.notices.clone(),
        }
    }

    /// Puts a pull request's description, diff and logs into the run's folder.
    pub fn store_files(&self, run: &Run, header: &Header) -> Result<()> {
        let (Self::Review { review, .. }, Some(base), Some(branch)) =
            (self, self.base(), &header.branch)
        else {
            return Ok(());
        };
        review.store_files(run)?;
        let file = run.path(&format!("{FORGE_FILES}changes.diff"));
        let range = format!("refs/remotes/{base}...{}", branch.starts[0].commit);
        let output = format!("--output={}", file.display());
        let diff = [
            "diff",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
            &output,
            &range,
            "--",
        ];
        // A shallow clone may lack the commit where the branch began, and then there is no diff.
        match Git::at(&header.project.root).bytes(&diff) {
            Ok(_) => Ok(()),
            Err(_) => crate::disk::remove_all(&file),
        }
    }

    /// Composes the run's task. `words` is the task that the user has given, if any.
    pub fn task(&self, words: Option<&str>, is_needed: bool) -> Result<String, Problem> {
        match self {
            Self::Issue { issue, .. } => issue.task(words),
            Self::Review { review, .. } => review.task(words, is_needed),
        }
    }

    /// Gives the remote-tracking branch that the pull request is against, such as `origin/main`.
    pub fn base(&self) -> Option<String> {
        let Self::Review { review, remotes } = self else {
            return None;
        };
        Some(format!("{}/{}", remotes.target, review.base))
    }

    /// Gives the local branch for a pull request, or `None` for an issue.
    pub fn branch(&self) -> Option<BranchRequest> {
        let Self::Review { review, .. } = self else {
            return None;
        };
        let name = match review.home {
            BranchRepo::Fork(_) => format!("flow/pr-{}", review.number),
            BranchRepo::Target | BranchRepo::Own => review.branch.clone(),
        };
        Some(BranchRequest {
            name: Some(name),
            start_at: None,
        })
    }

    pub fn ticket(&self) -> Ticket {
        match self {
            Self::Issue { number, issue } => Ticket::Issue {
                number: *number,
                name: issue.name.clone(),
                url: issue.url.clone(),
            },
            Self::Review { review, remotes } => Ticket::PullRequest {
                number: review.number,
                url: review.url.clone(),
                base: review.base.clone(),
                remote: match review.home {
                    BranchRepo::Target => Some(remotes.target.clone()),
                    BranchRepo::Own => Some(remotes.push.clone()),
                    BranchRepo::Fork(_) => None,
                },
                items: review.items(),
            },
        }
    }

    /// Returns the words that the run's id is made of.
    pub fn slug(&self) -> String {
        let words = Secrets::of_environment().slug(&self.title());
        let name = format!("{}-{words}", self.ticket().label());
        name.trim_end_matches('-').into()
    }

    /// Brings the run's branch up to a pull request's, and starts the run there.
    pub fn fetch_branch(&self, header: &mut Header) -> Result<()> {
        let (Self::Review { review, remotes }, Some(branch)) = (self, &mut header.branch) else {
            return Ok(());
        };
        let root = &header.project.root;
        let name = &branch.name;
        let branches = Branches::of(root);
        branches.refuse_checked_out(name)?;
        let tracking = |remote: &str, branch: &str| {
            (
                format!("refs/heads/{branch}"),
                format!("refs/remotes/{remote}/{branch}"),
            )
        };
        let (holder, (from, to)) = match &review.home {
            BranchRepo::Target => (&remotes.target, tracking(&remotes.target, name)),
            BranchRepo::Own => (&remotes.push, tracking(&remotes.push, name)),
            BranchRepo::Fork(head) => {
                let to = format!("{FORK_REFS}/{}", review.number);
                (&remotes.target, (head.clone(), to))
            }
        };
        let (base, local_base) = tracking(&remotes.target, &review.base);
        let note = lock_note(root, name)?;
        note.clear_locks(None)?;
        note.write(root, &[&local_base, &to])?;
        let fetched = with_launcher(async |launcher| {
            let remote = |name| GitRemote {
                name,
                root,
                launcher,
            };
            remote(&remotes.target).fetch(&base, &local_base).await?;
            remote(holder).fetch(&from, &to).await
        });
        // After a failure, any locks are cleared, since git may have been killed and left them.
        note.close(fetched.is_ok())?;
        fetched?;

        let theirs = branches
            .commit(&to)?
            .context("the pull request has no commit")?;
        let start = &mut branch.starts[0];
        start.is_new = false;
        start.base = None;
        start.on_remote = Some(theirs.clone());
        start.commit = fast_forward(&branches, name, theirs, &header.id, &note)?;
        Ok(())
    }
}

/// Refuses a dry run that would read the forge with project commands that the user has not trusted.
fn refuse_untrusted_forge_commands(project: &Project) -> Result<()> {
    let trust = Trust::of(project)?;
    let pending = trust.pending();
    ensure!(
        pending.iter().all(|grant| grant.kind != GrantKind::Forge),
        Problem::new("a dry run does not run the project's [forge] commands unless you trust them")
            .help("read them and agree with `flow trust`")
    );
    Ok(())
}

async fn connect_to_forge(
    project: &Project,
    config: &Config,
    launcher: &Launcher,
) -> Result<(Forge, Remotes)> {
    let root = &project.root;
    ensure!(
        git::is_repo(root),
        "{} is no git repo, so it has no forge",
        root.display()
    );
    let remotes = Remotes::of_checkout(&Git::at(root))?;
    let forge = Forge::of(root, &remotes, forge_settings(config), launcher).await?;
    Ok((forge, remotes))
}

pub fn forge_settings(config: &Config) -> ForgeSettings {
    let keys = config.forge.get().cloned().unwrap_or_default();
    ForgeSettings {
        is_gitea: keys.kind.is_set(),
        replies: keys.reply.get() != Some(&false),
        commands: ForgeCommands {
            issue: keys.issue.get().cloned(),
            pull_request: keys.pull_request.get().cloned(),
            review: keys.review.get().cloned(),
            comment: keys.comment.get().cloned(),
            log: keys.log.get().cloned(),
        },
    }
}
