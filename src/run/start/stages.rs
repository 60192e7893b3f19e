//! Starts a run from its description. Each stage is a type that only the stage before it can make:
//!
//! `RunDescription` → `PlannedRun` → `PlacedRun` → `ReadyRun` → `ClaimedRun` → `OwnedRun`
//!
//! [`prepare`] goes as far as a [`ReadyRun`]. The run has no folder until [`ReadyRun::begin`].

use super::choose::choose_playbook;
use super::description::{BranchChoice, RunDescription};
use super::launch::{ClaimedRun, Launch, TASK_PLACEHOLDER};
use super::options::Frontend;
use super::ticket::ForgeItem;
use crate::config::{Config, Project};
use crate::model::{Access, Event, Header, Problem, RepoId, TASK};
use crate::playbook::{self, Library, Plan};
use crate::resolve;
use crate::run::branch::{BranchRequest, default_name, plan_branch, reserve_name};
use crate::run::{clones, publish};
use crate::store::{Journal, Runs};
use crate::workspace::Branches;
use anyhow::{Result, ensure};
use std::fs::File;
use std::panic::resume_unwind;

/// The file in the run's folder that stores the playbook as it was at the start.
const SOURCES: &str = "playbook.json";

/// Makes the described run ready to begin, or one run for each issue. It fails if any of the runs
/// could not get far, so that none begins unless all can.
pub fn prepare(
    project: &Project,
    config: Config,
    description: &RunDescription,
    frontend: &Frontend,
) -> Result<Vec<ReadyRun>> {
    description.options.check_trust(project, frontend)?;
    let starter = Starter {
        project,
        description,
        frontend,
        is_preview: false,
    };
    starter.each_run(config, PlacedRun::check)
}

/// Works out the runs that [`prepare`] would, for a dry run. It fetches no repo and makes no checks.
pub fn preview(
    project: &Project,
    config: Config,
    description: &RunDescription,
    frontend: &Frontend,
) -> Result<Vec<Launch>> {
    let starter = Starter {
        project,
        description,
        frontend,
        is_preview: true,
    };
    starter.each_run(config, |placed| Ok(placed.planned.launch))
}

/// Holds what all the runs of one description share.
struct Starter<'a> {
    project: &'a Project,
    description: &'a RunDescription,
    frontend: &'a Frontend,
    is_preview: bool,
}

/// A run whose playbook, task, inputs and settings are known.
struct PlannedRun {
    launch: Launch,
    /// The playbook with its templates, as [`Library::freeze`] gives it.
    sources: String,
    forge_item: Option<ForgeItem>,
    /// Whether it is on a pull request of which nobody asks anything.
    lacks_task: bool,
}

/// A run that knows where it will work: its repos are fetched, and its branch is planned.
struct PlacedRun {
    planned: PlannedRun,
    /// `None` means that the run works in the checkout.
    branch: Option<BranchRequest>,
    /// The uncommitted paths of the checkout, which a run on a branch does not get.
    left_behind: Vec<String>,
    /// This lock keeps `flow clean` from removing the clones until the journal names them.
    _clones_lock: Option<File>,
}

/// A run that has passed its checks, and may begin.
pub struct ReadyRun(PlacedRun);

impl Starter<'_> {
    /// Plans and places each run, and hands it to `last_stage`.
    fn each_run<T>(
        &self,
        config: Config,
        last_stage: fn(PlacedRun) -> Result<T>,
    ) -> Result<Vec<T>> {
        let forge_items =
            ForgeItem::read_all(self.project, &config, self.description, self.is_preview)?;
        let are_several = forge_items.len() > 1;
        let allows_own_branches = match &self.description.branch {
            BranchChoice::Configured => true,
            BranchChoice::Checkout => false,
            BranchChoice::Branch(request) => request.name.is_none(),
        };
        ensure!(
            !are_several || (allows_own_branches && self.frontend.can_detach),
            Problem::new("several issues start a detached run each, on a branch of its own")
                .help("leave out --branch-name, --no-branch, --json, --tmux and --web")
        );
        let needs_branch = are_several || self.description.options.overrides.publish;
        let one_run = |config, forge_item| {
            let planned = self.plan(config, forge_item)?;
            last_stage(self.place(planned, needs_branch)?)
        };
        let mut forge_items = forge_items.into_iter();
        let mut runs = vec![one_run(config, forge_items.next())?];
        for forge_item in forge_items {
            runs.push(one_run(Config::load(self.project)?, Some(forge_item))?);
        }
        Ok(runs)
    }

    fn plan(&self, config: Config, forge_item: Option<ForgeItem>) -> Result<PlannedRun> {
        let Self {
            project,
            description,
            frontend,
            ..
        } = *self;
        let library = Library::new(project)?;
        let title = forge_item.as_ref().map(ForgeItem::title);
        let words = title.as_deref().or(description.task.as_deref());
        let name = description.playbook.as_deref();
        let (source, reason) = match (name, &description.pull_request) {
            (None, Some(_)) => (library.named("solo")?, "the default with --from-pr".into()),
            _ => choose_playbook(&library, project, name, words, frontend)?,
        };
        let loaded = playbook::load(&library, &config, &source)?;
        let sources = library.freeze(&source)?;
        let task = self.task(&loaded.plan, forge_item.as_ref())?;

        let mut options = description.options.clone();
        if loaded.plan.keys.inputs.named("base").is_some()
            && let Some(base) = forge_item.as_ref().and_then(ForgeItem::base)
        {
            // A `base` that the user has set comes later in the list, and so wins.
            options.inputs.insert(0, format!("base={base}"));
        }
        let mut launch = Launch::new(project, loaded, config, task, &options, frontend)?;
        launch.playbook_reason = reason;
        launch.initial_state.header.assignment = description.assignment.clone();
        if let Some(forge_item) = &forge_item {
            launch.rename(Runs::of(&project.root).propose(&forge_item.slug()));
            launch.initial_state.header.ticket = Some(forge_item.ticket());
        }
        let has_words = description
            .task
            .as_ref()
            .is_some_and(|it| !it.trim().is_empty());
        let is_idle = forge_item.as_ref().is_some_and(|item| !item.has_requests());
        Ok(PlannedRun {
            lacks_task: is_idle && !has_words && launch.definition.plan().uses_task,
            launch,
            sources,
            forge_item,
        })
    }

    fn task(&self, plan: &Plan, forge_item: Option<&ForgeItem>) -> Result<String> {
        let words = self.description.task.as_deref();
        let words = words.filter(|task| !task.trim().is_empty());
        if let Some(forge_item) = forge_item {
            return Ok(forge_item.task(words, plan.uses_task)?);
        }
        Ok(match words {
            Some(task) => task.into(),
            None if !plan.uses_task => String::new(),
            None if self.is_preview => TASK_PLACEHOLDER.into(),
            None => {
                let example = format!(
                    "give it after the playbook, as in `flow run {} \"add CSV export\"`, or with \
                     --task-file",
                    plan.name
                );
                (self.frontend.ask_for_task)()
                    .ok_or(Problem::new("the playbook needs a task").help(example))?
            }
        })
    }

    fn place(&self, mut planned: PlannedRun, needs_branch: bool) -> Result<PlacedRun> {
        let launch = &mut planned.launch;
        let of_pull_request = planned.forge_item.as_ref().and_then(ForgeItem::branch);
        let branch = of_pull_request.or_else(|| match &self.description.branch {
            BranchChoice::Branch(request) => Some(request.clone()),
            BranchChoice::Checkout => None,
            BranchChoice::Configured => {
                (needs_branch || is_on_branch_by_default(launch)).then(BranchRequest::default)
            }
        });
        let mut clones_lock = None;
        if !self.is_preview {
            if branch.is_none() {
                refuse_writing_in_clones(launch)?;
            }
            clones_lock = self.fetch_clones(launch)?;
        }
        let mut left_behind = Vec::new();
        if let Some(request) = &branch {
            let branches = Branches::of(&self.project.root);
            // `git status` takes longer than all the other questions together.
            left_behind = std::thread::scope(|threads| {
                let uncommitted = threads.spawn(|| branches.uncommitted());
                let name = default_branch_name(launch)?;
                let header = &mut launch.initial_state.header;
                let uses_repos = launch.definition.plan().uses_repos();
                header.branch = Some(plan_branch(header, request, &name, uses_repos)?);
                name_branch(launch, request)?;
                let uncommitted = uncommitted.join();
                uncommitted.unwrap_or_else(|panic| resume_unwind(panic))
            })?;
            launch.gather_starts(!left_behind.is_empty())?;
            launch.predict_steps();
        }
        if let Some(part_of_id) = &self.description.team_of {
            take_team_of(launch, self.project, part_of_id)?;
        }
        Ok(PlacedRun {
            planned,
            branch,
            left_behind,
            _clones_lock: clones_lock,
        })
    }

    /// Brings the needed repos that have a `url` up to date, and returns the lock that keeps their
    /// clones. A repo that cannot be fetched counts as unreachable.
    fn fetch_clones(&self, launch: &mut Launch) -> Result<Option<File>> {
        let repos = launch.initial_state.header.repos.values();
        let count = repos.filter(|facts| facts.is_clone).count();
        if count == 0 {
            return Ok(None);
        }
        (self.frontend.on_fetch)(count);
        let lock = clones::hold(self.project)?;
        let mut unfetched = launch.unneeded_clones()?;
        let mut urls = launch.definition.config.repo_urls();
        urls.retain(|&(name, _)| !unfetched.contains_key(name));
        unfetched.extend(clones::fetch_all(self.project, &urls)?);
        launch.gather_repos(self.project, &unfetched)?;
        launch.predict_steps();
        Ok(Some(lock))
    }
}

impl PlacedRun {
    /// Refuses a run that could not get far. It also fetches what the run starts from, since the
    /// check of publishing needs that.
    fn check(mut self) -> Result<ReadyRun> {
        let launch = &mut self.planned.launch;
        launch.check(|_| true)?;
        let mut newer_start = None;
        let forge_item = self.planned.forge_item.as_ref();
        let review = forge_item.filter(|item| matches!(item, ForgeItem::Review { .. }));
        if let Some(review) = review {
            review.fetch_branch(&mut launch.initial_state.header)?;
            if self.planned.lacks_task {
                leave_only_the_merge(&mut launch.initial_state.header, review)?;
            }
        } else if launch.initial_state.settings.overrides.publish
            && publish::may_change(launch, &RepoId::Project)
        {
            let is_named = self.branch.as_ref().is_some_and(|it| it.name.is_some());
            newer_start = publish::start_fresh(&mut launch.initial_state, is_named)?;
        }
        if review.is_some() || newer_start.is_some() {
            // Only now is it known at which commit the run starts, and so which checks it has.
            launch.gather_starts(true)?;
            launch.predict_steps();
            launch.check(|_| true)?;
        }
        launch.preflight.newer_start = newer_start;
        launch.preflight.left_behind = std::mem::take(&mut self.left_behind);
        if launch.initial_state.settings.overrides.publish {
            publish::check(launch, &launch.initial_state)?;
            publish::read_templates(&mut launch.initial_state.header)?;
        }
        let notices = self.planned.forge_item.iter().flat_map(ForgeItem::notices);
        launch.preflight.warnings.extend(notices);
        Ok(ReadyRun(self))
    }
}

impl ReadyRun {
    /// Skips the checks, for a run in a throwaway project whose agents are scripted.
    pub(in crate::run) fn scripted(launch: Launch, sources: String) -> Self {
        let planned = PlannedRun {
            launch,
            sources,
            forge_item: None,
            lacks_task: false,
        };
        Self(PlacedRun {
            planned,
            branch: None,
            left_behind: Vec::new(),
            _clones_lock: None,
        })
    }

    pub fn launch(&self) -> &Launch {
        &self.0.planned.launch
    }

    /// Makes the run's folder, takes its locks and writes the first events of its journal.
    pub fn begin(self) -> Result<ClaimedRun> {
        let mut launch = self.0.planned.launch;
        let root = launch.initial_state.header.project.root.clone();
        let runs = Runs::of(&root);
        let tree_lock = launch.lock_tree()?;
        // Another run may have taken the proposed branch name, or the proposed id, in the meantime.
        let mut _names_lock = None;
        if let Some(request) = &self.0.branch {
            _names_lock = Some(runs.lock_branch_names()?);
            name_branch(&mut launch, request)?;
        }
        launch.rename(runs.create(&launch.run)?);

        let run = &launch.run;
        let run_lock = run.lock()?;
        if tree_lock.is_some() {
            run.write_tree_owner(&root)?;
        }
        run.write(TASK, launch.initial_state.header.task.as_bytes())?;
        run.write(SOURCES, self.0.planned.sources.as_bytes())?;
        if let Some(forge_item) = &self.0.planned.forge_item {
            forge_item.store_files(run, &launch.initial_state.header)?;
        }
        let events = vec![
            Event::Began(Box::new(launch.initial_state.header.clone())),
            Event::Opened(Box::new(launch.initial_state.settings.clone())),
            Event::Planned {
                steps: launch.specs(),
                sources: SOURCES.into(),
                redo: Vec::new(),
                note: None,
                header: None,
            },
        ];
        Ok(ClaimedRun {
            journal: Journal::create(run, events)?,
            locks: tree_lock.into_iter().chain([run_lock]).collect(),
            resume_events: None,
            launch,
        })
    }
}

fn nothing_to_do(forge_item: &ForgeItem) -> Problem {
    let mut lines = vec!["the pull request has no new comment and no failed check".to_owned()];
    lines.extend(forge_item.notices());
    Problem::new(lines.join("\n")).help("say what is to be done, as a task")
}

/// A pull request without requests is still worth a run if its base has moved.
fn leave_only_the_merge(header: &mut Header, review: &ForgeItem) -> Result<()> {
    let branches = Branches::of(&header.project.root);
    let base = format!("refs/remotes/{}", review.base().unwrap_or_default());
    for start in header
        .branch
        .iter_mut()
        .flat_map(|it| it.starts.first_mut())
    {
        ensure!(
            !branches.holds(&start.commit, &base)?,
            nothing_to_do(review)
        );
        start.is_only_for_merge = true;
    }
    Ok(())
}

fn is_on_branch_by_default(launch: &Launch) -> bool {
    let keys = launch.definition.config.workspace.get();
    keys.is_some_and(|keys| keys.branch.is_true()) && launch.rows.iter().any(|row| row.writes)
}

/// Gives the planned branch a name that is free at this moment.
fn name_branch(launch: &mut Launch, request: &BranchRequest) -> Result<()> {
    let name = default_branch_name(launch)?;
    let header = &mut launch.initial_state.header;
    if let Some(mut branch) = header.branch.clone() {
        branch.name = reserve_name(header, &branch, request, &name)?;
        header.branch = Some(branch);
    }
    Ok(())
}

fn default_branch_name(launch: &Launch) -> Result<String> {
    let header = &launch.initial_state.header;
    default_name(header, launch.run.slug(), &launch.definition.config)
}

/// Only a run on a branch may write in one of flow's clones.
fn refuse_writing_in_clones(launch: &Launch) -> Result<()> {
    for row in launch.rows.iter().filter(|row| !row.is_off_team) {
        let terms = &row.spec.terms;
        if terms.access != Access::Read && !resolve::is_ruled_out(launch.resolver(), row) {
            launch
                .initial_state
                .header
                .facts(&terms.repo)
                .refuse_clone()?;
        }
    }
    Ok(())
}

/// Has the run continue the agents' conversations that another run has kept with `--keep-team`.
fn take_team_of(launch: &mut Launch, project: &Project, part_of_id: &str) -> Result<()> {
    let run = Runs::of(&project.root).find(Some(part_of_id))?;
    let state = run.state()?;
    ensure!(
        state.settings.overrides.keep_team,
        "run {} did not keep its team; give `--keep-team` to the run whose team you want",
        run.id
    );
    ensure!(
        !run.is_live(),
        "run {} is still running; wait for it to end",
        run.id
    );
    launch.initial_state.header.kept_team = state.conversations();
    Ok(())
}
