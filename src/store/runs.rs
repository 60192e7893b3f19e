//! Creates, lists and finds the runs in a project's `.flow/runs/`.

use super::provenance::Provenance;
use super::{Lock, Run};
use crate::disk::refuse_links;
use crate::folder::ignore_runs;
use crate::model::{JOURNAL, TASK, Ticket};
use crate::text::some_of;
use anyhow::{Context, Result, bail};
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub struct Runs {
    root: PathBuf,
    pub dir: PathBuf,
}

impl Runs {
    pub fn of(root: &Path) -> Self {
        Self {
            root: root.into(),
            dir: crate::model::runs_folder(root),
        }
    }

    /// Names a run that would begin now, without making its folder.
    pub fn propose(&self, slug: &str) -> Run {
        let minute = jiff::ZonedDateTime::now()
            .strftime("%Y%m%d-%H%M")
            .to_string();
        self.named(format!("{minute}-{slug}"))
    }

    pub fn named(&self, id: String) -> Run {
        Run::new(self.dir.join(&id), id)
    }

    pub fn create(&self, proposed: &Run) -> Result<Run> {
        ignore_runs(&self.root)?;
        let mut run = proposed.clone();
        for number in 2.. {
            match DirBuilder::new().mode(0o700).create(&run.dir) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    run = self.named(format!("{}-{number}", proposed.id))
                }
                made => {
                    made.with_context(|| format!("cannot make {}", run.dir.display()))?;
                    break;
                }
            }
        }
        run.protect_from_git_clean()?;
        Ok(run)
    }

    /// Takes the lock that a run holds from choosing a branch's name until its journal has it.
    pub fn lock_branch_names(&self) -> Result<Lock> {
        ignore_runs(&self.root)?;
        let file = self.dir.join("branches.lock");
        refuse_links(&self.root, &file)?;
        Lock::wait_for(&file)
    }

    /// Fails if the path to the folder of runs leads through a link, which flow does not follow.
    pub fn refuse_links(&self) -> Result<()> {
        refuse_links(&self.root, &self.dir)
    }

    /// Lists every run folder that flow has made, even if the run died before it had a journal.
    pub fn folders(&self) -> Vec<Run> {
        if self.refuse_links().is_err() {
            return Vec::new();
        }
        let provenance = Provenance::new(&self.root, &self.dir);
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .map(|id| self.named(id))
            .filter(|run| provenance.is_made_by_flow(run))
            .collect()
    }

    /// Lists the runs that have a journal, oldest first.
    pub fn list(&self) -> Vec<Run> {
        let mut runs = self.folders();
        runs.retain(|run| run.path(JOURNAL).exists());
        // An id only gives the minute, so the time of the task's file decides the order.
        runs.sort_by_cached_key(|run| {
            let began = run.path(TASK).metadata().and_then(|file| file.modified());
            (began.ok(), run.id.clone())
        });
        runs
    }

    /// Finds a run by id, issue, pull request or unique part of an id. `None` finds the latest.
    pub fn find(&self, part: Option<&str>) -> Result<Run> {
        self.refuse_links()?;
        let mut runs = self.list();
        let Some(part) = part else {
            return runs
                .pop()
                .context("there is no run here yet; start one with `flow run`");
        };
        let named = runs.iter().find(|run| run.id == part);
        if let Some(run) = named.or_else(|| newest_of_ticket(&runs, part)) {
            return Ok(run.clone());
        }
        runs.retain(|run| run.id.contains(part));
        match &runs[..] {
            [run] => Ok(run.clone()),
            [] => bail!("no run has `{part}` in its id; `flow runs` lists them"),
            _ => bail!(
                "`{part}` fits several runs: {}; give more of the id",
                some_of(runs.iter().map(|run| &run.id))
            ),
        }
    }
}

/// Finds the last of `runs` that a word such as `412`, `issue-412`, `pr-431` or `ENG-123` stands for.
fn newest_of_ticket<'a>(runs: &'a [Run], word: &str) -> Option<&'a Run> {
    let (kind, number) = word.split_once('-').unwrap_or(("", word));
    let number: u64 = number.parse().ok().filter(|_| !number.starts_with('0'))?;
    if !["", "issue", "pr"].contains(&kind) {
        let has_key = |ticket| matches!(ticket, Ticket::Issue { name, .. } if name.eq_ignore_ascii_case(word));
        return runs
            .iter()
            .rfind(|run| run.header().and_then(|it| it.ticket).is_some_and(has_key));
    }
    let has_opened = |run: &Run| {
        let state = run.state();
        state.is_ok_and(|state| {
            state
                .branches
                .pull_requests()
                .any(|(_, pull)| pull.number == number)
        })
    };
    runs.iter().rev().find(|run| {
        let header = run.header().unwrap_or_default();
        let ticket = header
            .ticket
            .filter(|ticket| ticket.number() == Some(number));
        let is_named = match ticket {
            Some(Ticket::Issue { .. }) => kind != "pr",
            Some(Ticket::PullRequest { .. }) => kind != "issue",
            None => false,
        };
        is_named || (kind != "issue" && header.branch.is_some() && has_opened(run))
    })
}
