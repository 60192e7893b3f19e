//! What flow knows of a run before the loop starts, whether the run is new or resumed.

use super::options::{Frontend, Options};
use super::preflight::Preflight;
use super::versions;
use crate::config::{Config, Project, Repos, gather_facts_from};
use crate::engine::State;
use crate::model::{
    Blueprint, Event, FORMAT, Header, Mode, Overrides, Problem, Settings, Spec, misspelt_tier,
};
use crate::playbook::{self, Library, Loaded};
use crate::provider::scripted::Script;
use crate::resolve::{self, Definition, Resolver, Row};
use crate::run::branch::{check_branch, gather_facts_at_starts};
use crate::run::input::early_answer::EarlyAnswers;
use crate::run::live_run::{LoopInput, OwnedRun};
use crate::secrets::Secrets;
use crate::store::{Journal, Lock, Run, Runs};
use crate::text::slug;
use crate::workspace::worktree::add_copied_secrets;
use anyhow::Result;
use indexmap::IndexSet;
use serde_json::Map;
use std::collections::HashMap;

/// A preview shows this text where the task would be.
pub const TASK_PLACEHOLDER: &str = "‹task›";

/// A run as it would start or go on: its playbook, settings, repos and expected steps. Making a
/// launch writes nothing, so a dry run shows one too.
pub struct Launch {
    pub run: Run,
    pub definition: Definition,
    /// Says why the run has this playbook, for the lines that the run opens with.
    pub playbook_reason: String,
    /// This state holds only the run's header and settings, and no steps.
    pub initial_state: State,
    pub repos: Repos,
    /// The steps that the run is expected to have, as far as they are known before it starts.
    pub rows: Vec<Row>,
    pub preflight: Preflight,
    pub(super) answers: EarlyAnswers,
}

/// A launch whose journal and locks this process holds.
pub struct ClaimedRun {
    pub launch: Launch,
    pub(in crate::run) journal: Journal,
    pub(super) locks: Vec<Lock>,
    /// The events to record once a resumed run has been recovered. A new run has `None`.
    pub(super) resume_events: Option<Vec<Event>>,
}

impl ClaimedRun {
    /// Drops the parts of the launch that the loop does not need.
    pub fn into_owned(self) -> OwnedRun {
        let loop_input = LoopInput {
            answers: self.launch.answers,
            resume_events: self.resume_events,
        };
        OwnedRun {
            run: self.launch.run,
            definition: self.launch.definition,
            journal: self.journal,
            locks: self.locks,
            loop_input,
        }
    }
}

impl Launch {
    pub(in crate::run) fn new(
        project: &Project,
        loaded: Loaded,
        config: Config,
        task: String,
        options: &Options,
        frontend: &Frontend,
    ) -> Result<Self> {
        let mut launch = Self::without_repos(project, loaded, config, task, options, None)?;
        launch.initial_state.header.inputs =
            options.input_values(launch.definition.plan(), &Map::new(), frontend)?;
        launch.gather_repos(project, &launch.unneeded_clones()?)?;
        launch.predict_steps();
        Ok(launch)
    }

    /// Makes a launch that only serves to show the playbook `name`, with no task and no options.
    pub fn of_playbook(project: &Project, name: &str) -> Result<Self> {
        let library = Library::new(project)?;
        let config = Config::load(project)?;
        let loaded = playbook::load(&library, &config, &library.playbook(name, None)?)?;
        let task = TASK_PLACEHOLDER.into();
        let frontend = Frontend::default().for_preview();
        Self::new(
            project,
            loaded,
            config,
            task,
            &Options::default(),
            &frontend,
        )
    }

    /// Makes a launch that has no facts about the project or its repos yet, and no rows.
    pub(super) fn without_repos(
        project: &Project,
        loaded: Loaded,
        config: Config,
        task: String,
        options: &Options,
        script: Option<Script>,
    ) -> Result<Self> {
        let plan = &loaded.plan;
        let answers = options.early_answers(plan)?;
        let settings = options.settings(&Overrides::default(), plan, &config, project)?;
        // The run's id becomes the name of its branch, so it must not give a secret away.
        let mut secrets = Secrets::of_environment();
        let tables = [&plan.keys.workspace, &config.workspace];
        let copy = tables.iter().find_map(|table| table.get()?.copy.values());
        let copy: Vec<String> = copy.into_iter().flatten().map(|path| path.0).collect();
        add_copied_secrets(&mut secrets, &project.root, &copy);
        let slug = [secrets.slug(&task), slug(&plan.name)]
            .into_iter()
            .find(|slug| !slug.is_empty());
        let run = Runs::of(&project.root).propose(slug.as_deref().unwrap_or("run"));
        let mut header = Header {
            format: FORMAT,
            id: run.id.clone(),
            playbook: plan.name.clone(),
            task,
            numbers_twins: true,
            ..Header::default()
        };
        header.project.started_in = project.subfolder().into();
        let definition = Definition::new(run.folder.clone(), loaded, config, &project.root, script);
        Ok(Self::of(run, definition, header, settings, answers))
    }

    pub(super) fn of(
        run: Run,
        definition: Definition,
        header: Header,
        settings: Settings,
        answers: EarlyAnswers,
    ) -> Self {
        let mut initial_state = State::default();
        initial_state.header = header;
        initial_state.settings = settings;
        Self {
            run,
            definition,
            playbook_reason: String::new(),
            initial_state,
            repos: Repos::default(),
            rows: Vec::new(),
            preflight: Preflight::default(),
            answers,
        }
    }

    /// Gathers the current facts about the project and its other repos, as seen from the folder
    /// where the run was started. `unfetched` says why a clone cannot be used.
    pub(super) fn gather_repos(
        &mut self,
        project: &Project,
        unfetched: &HashMap<String, String>,
    ) -> Result<()> {
        let is_needed = self.needed_repos()?;
        let config = &self.definition.config;
        let header = &mut self.initial_state.header;
        self.repos = Repos::gather(
            project,
            config,
            self.definition.plan().uses_repos(),
            unfetched,
        )?;
        self.repos.unreachable.retain(|(name, _)| is_needed(name));
        header.project = gather_facts_from(
            &project.root,
            &header.project.started_in,
            config.project.get(),
        );
        header.repos = self.repos.reachable.clone();
        Ok(())
    }

    /// Has a run on a branch go by the commits that it starts at, where a checkout differs from
    /// those. `has_uncommitted` says that the project's checkout may differ from its own commit.
    pub(super) fn gather_starts(&mut self, has_uncommitted: bool) -> Result<()> {
        let header = &mut self.initial_state.header;
        gather_facts_at_starts(header, &self.definition.config, has_uncommitted)?;
        self.repos.reachable = header.repos.clone();
        Ok(())
    }

    /// Gives a test of whether the playbook's `repos` asks for the repo with a given name.
    fn needed_repos(&self) -> Result<impl Fn(&str) -> bool + use<>> {
        let names = resolve::listed_repos(self.resolver())?;
        Ok(move |name: &str| names.is_empty() || names.contains(name))
    }

    /// Maps each repo with a `url` that the run does not need to the reason for not fetching it.
    pub(super) fn unneeded_clones(&self) -> Result<HashMap<String, String>> {
        let is_needed = self.needed_repos()?;
        let urls = self.definition.config.repo_urls().into_iter();
        Ok(urls
            .filter(|(name, _)| !is_needed(name))
            .map(|(name, _)| (name.into(), "the run does not need it".into()))
            .collect())
    }

    pub(super) fn predict_steps(&mut self) {
        self.rows = resolve::rows(self.resolver(), &|_| true);
    }

    /// Gives the run the id and the folder of `run`.
    pub(super) fn rename(&mut self, run: Run) {
        self.definition.folder = run.folder.clone();
        self.initial_state.header.id.clone_from(&run.id);
        self.run = run;
    }

    pub fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.definition, &self.initial_state)
    }

    pub fn blueprint(&self) -> Blueprint {
        resolve::blueprint(self.resolver(), &self.rows, self.notes())
    }

    /// The playbook's warnings, and those about a provider or model that a flag or a template gave.
    pub fn warnings(&self) -> Vec<String> {
        let model = self.initial_state.settings.overrides.model.as_deref();
        let mut found = Vec::from_iter(model.and_then(misspelt_tier));
        if !self.initial_state.header.rehearsal {
            let agents = self.rows.iter().flat_map(|row| &row.agents);
            let providers: IndexSet<&str> = agents
                .filter_map(|agent| agent.provider.as_deref())
                .collect();
            let errors = providers
                .iter()
                .filter_map(|name| self.definition.providers.check_declared(name).err());
            found.extend(errors.map(Problem::from_error));
        }
        let placed = &self.definition.loaded.warnings;
        found.retain(|problem| !placed.iter().any(|placed| placed.problem == *problem));
        let placed = placed.iter().map(ToString::to_string);
        let found = found.iter().map(ToString::to_string);
        placed
            .chain(found)
            .chain(self.preflight.warnings.clone())
            .collect()
    }

    /// Lists the ways in which the run will differ from what the playbook says.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = resolve::notes(self.resolver(), &self.rows);
        notes.extend(versions::notes(self.resolver(), &self.rows));
        notes
    }

    /// Each agent step's id and brief, as far as that can be rendered yet.
    pub fn briefs(&self) -> impl Iterator<Item = (&str, Result<String>)> {
        self.rows.iter().filter_map(|row| {
            Some((
                row.spec.id.as_str(),
                resolve::foreseen_brief(self.resolver(), row)?,
            ))
        })
    }

    /// Refuses a run that could not get far. `is_left` says which steps are still to do.
    pub(super) fn check(&mut self, is_left: impl Fn(&Row) -> bool) -> Result<()> {
        let rows: Vec<&Row> = self.rows.iter().filter(|row| is_left(row)).collect();
        self.preflight = Preflight::check(self.resolver(), &rows)?;
        let header = &self.initial_state.header;
        if let Some(branch) = &header.branch {
            check_branch(header, branch)?;
            self.preflight.in_checkout.clear();
        }
        let settings = &mut self.initial_state.settings;
        if self
            .preflight
            .free_memory
            .is_some_and(|free| free < settings.limits.safe_below)
        {
            settings.mode = Mode::Safe;
        }
        Ok(())
    }

    /// Gives the specs of the playbook's own steps, without those of inner playbooks.
    pub(super) fn specs(&self) -> Vec<Spec> {
        let own = self.rows.iter().filter(|row| !row.spec.id.contains('/'));
        own.map(|row| row.spec.clone()).collect()
    }

    /// Locks the project's checkout, unless the run writes nothing there.
    pub(super) fn lock_tree(&self) -> Result<Option<Lock>> {
        let writes_here = self
            .rows
            .iter()
            .any(|row| row.writes && row.spec.terms.repo.is_project());
        (writes_here && self.initial_state.header.branch.is_none())
            .then(|| self.run.lock_tree(&self.initial_state.header.project.root))
            .transpose()
    }
}
