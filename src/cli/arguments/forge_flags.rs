use super::Flags;
use crate::cli::terminal::trust;
use crate::config::{Config, Project};
use crate::forge::Reference;
use crate::model::Problem;
use crate::run::Subject;
use anyhow::{Result, ensure};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "With a forge")]
pub struct ForgeFlags {
    /// Work on a branch, push it, and open a draft pull request
    #[arg(long, conflicts_with_all = ["no_branch", "rehearse"])]
    pub pr: bool,
    /// Take the task from this issue. Several start a detached run each, on branches
    #[arg(long, value_name = "N|URL", conflicts_with = "rehearse")]
    issue: Vec<Reference>,
    /// Continue this pull request's branch, with its open comments and failed checks as the task
    #[arg(
        long,
        value_name = "N|URL",
        conflicts_with_all = ["issue", "branch_name", "start_at", "no_branch", "rehearse"]
    )]
    from_pr: Option<Reference>,
}

impl ForgeFlags {
    /// One for each run. With none, the task is the user's own.
    pub fn subjects(
        &self,
        project: &Project,
        config: &Config,
        flags: &Flags,
    ) -> Result<Vec<Subject>> {
        if flags.dry_run && (!self.issue.is_empty() || self.from_pr.is_some()) {
            trust::check_dry_run(project)?;
        }
        if !self.issue.is_empty() {
            return Subject::issues(project, config, &self.issue);
        }
        let Some(reference) = &self.from_pr else {
            return Ok(Vec::new());
        };
        let subject = Subject::review(project, config, reference)?;
        if subject.ticket().is_from_fork() {
            let cause = format!(
                "pull request {} is from someone else's fork",
                reference.number
            );
            ensure!(
                !self.pr,
                Problem::new(format!("{cause}, so flow does not push its branch"))
                    .help("leave out --pr")
            );
            ensure!(
                flags.sandbox || flags.no_sandbox,
                Problem::new(format!(
                    "{cause}, and its code would run with all your rights"
                ))
                .help("give --sandbox, or read it first and give --no-sandbox")
            );
        }
        Ok(vec![subject])
    }
}
