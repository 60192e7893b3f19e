//! Starts a run: from a checked playbook to a journal that has begun.

use super::preflight::Preflight;
use super::versions;
use crate::config::{Config, Project, Repos, gather_facts_from};
use crate::engine::State;
use crate::model::{
    Access, Blueprint, Event, FORMAT, Header, Mode, Overrides, Problem, Settings, Spec, TASK,
    misspelt_tier,
};
use crate::playbook::{self, Library, Loaded};
use crate::provider::scripted::Script;
use crate::resolve::{self, Definition, Resolver, Row};
use crate::run::branch::{BranchWish, check_branch, plan_branch, reserve_name};
use crate::run::input::early_answer::EarlyAnswers;
use crate::run::live_run::{Opening, OwnedRun};
use crate::run::{Options, clones};
use crate::store::{Journal, Lock, Run, Runs};
use crate::text::slug;
use crate::workspace::Branches;
use anyhow::{Result, ensure};
use indexmap::IndexSet;
use serde_json::{Map, Value as Json};
use std::collections::HashMap;
use std::fs::File;

/// The file in the run's folder that keeps the playbook as it was at the start.
const SOURCES: &str = "playbook.json";

/// A run that could begin, or go on, and has written nothing yet.
pub struct Launch {
    pub run: Run,
    pub definition: Definition,
    /// Holds only the header and the settings.
    pub outset: State,
    pub repos: Repos,
    pub rows: Vec<Row>,
    pub preflight: Preflight,
    pub(in crate::run) answers: EarlyAnswers,
    /// Of a run on a branch that has not begun.
    branch_wish: Option<BranchWish>,
    /// Keeps the clones from `flow clean` until the journal names them.
    clones: Option<File>,
}

/// This process's hold on a run.
pub struct Claim {
    pub(in crate::run) journal: Journal,
    pub(in crate::run) locks: Vec<Lock>,
    /// For a run that another process began, the events that take it on.
    pub(in crate::run) reopening: Option<Vec<Event>>,
}

impl Launch {
    pub fn new(
        project: &Project,
        loaded: Loaded,
        config: Config,
        task: String,
        options: &Options,
    ) -> Result<Self> {
        let mut launch =
            Self::unsurveyed(project, loaded, config, task, &Map::new(), options, None)?;
        launch.survey(project, &launch.unneeded_clones()?)?;
        launch.foresee();
        Ok(launch)
    }

    /// For looking at a playbook with no task in hand.
    pub fn imagined(project: &Project, name: &str) -> Result<Self> {
        let library = Library::new(project)?;
        let config = Config::load(project)?;
        let loaded = playbook::load(&library, &config, &library.playbook(name, None)?)?;
        Self::new(
            project,
            loaded,
            config,
            "‹task›".into(),
            &Options::default().for_preview(),
        )
    }

    /// It knows nothing of the project yet, and has no rows.
    pub(in crate::run) fn unsurveyed(
        project: &Project,
        loaded: Loaded,
        config: Config,
        task: String,
        known_inputs: &Map<String, Json>,
        options: &Options,
        script: Option<Script>,
    ) -> Result<Self> {
        let plan = &loaded.plan;
        let answers = options.early_answers(plan)?;
        let inputs = options.input_values(plan, known_inputs)?;
        let settings = options.settings(&Overrides::default(), plan, &config, project)?;
        let slug = [slug(&task), slug(&plan.name)]
            .into_iter()
            .find(|slug| !slug.is_empty());
        let run = Runs::of(&project.root).propose(slug.as_deref().unwrap_or("run"));
        let mut header = Header {
            format: FORMAT,
            id: run.id.clone(),
            playbook: plan.name.clone(),
            task,
            inputs,
            ..Header::default()
        };
        header.project.started_in = project.subfolder().into();
        let definition = Definition::new(run.folder.clone(), loaded, config, &project.root, script);
        Ok(Self::of(run, definition, header, settings, answers))
    }

    pub(in crate::run) fn of(
        run: Run,
        definition: Definition,
        header: Header,
        settings: Settings,
        answers: EarlyAnswers,
    ) -> Self {
        let mut outset = State::default();
        outset.header = header;
        outset.settings = settings;
        Self {
            run,
            definition,
            outset,
            repos: Repos::default(),
            rows: Vec::new(),
            preflight: Preflight::default(),
            answers,
            branch_wish: None,
            clones: None,
        }
    }

    /// Takes note of the project and its neighbours as they are now, from where the run was
    /// started. `unfetched` says why a clone cannot be used.
    pub(in crate::run) fn survey(
        &mut self,
        project: &Project,
        unfetched: &HashMap<String, String>,
    ) -> Result<()> {
        let is_needed = self.needed_repos()?;
        let config = &self.definition.config;
        let header = &mut self.outset.header;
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

    /// Tells by its name whether the playbook's `repos` asks for a repo.
    fn needed_repos(&self) -> Result<impl Fn(&str) -> bool + use<>> {
        let names = resolve::listed_repos(self.resolver())?;
        Ok(move |name: &str| names.is_empty() || names.contains(name))
    }

    /// The repos with a `url` that are not to be fetched, each with that as its reason.
    fn unneeded_clones(&self) -> Result<HashMap<String, String>> {
        let is_needed = self.needed_repos()?;
        let urls = self.definition.config.repo_urls().into_iter();
        Ok(urls
            .filter(|(name, _)| !is_needed(name))
            .map(|(name, _)| (name.into(), "the run does not need it".into()))
            .collect())
    }

    /// How many repos [`Self::fetch_repos`] would fetch.
    pub fn clone_count(&self) -> usize {
        let repos = self.outset.header.repos.values();
        repos.filter(|facts| facts.is_clone).count()
    }

    /// For a run that will have no branch.
    pub fn refuse_writing_in_clones(&self) -> Result<()> {
        for row in self.rows.iter().filter(|row| !row.is_off_team) {
            let terms = &row.spec.terms;
            if terms.access != Access::Read && !resolve::is_ruled_out(self.resolver(), row) {
                self.outset
                    .header
                    .facts(terms.repo.as_deref())
                    .refuse_clone()?;
            }
        }
        Ok(())
    }

    /// Brings the needed repos that have a `url` up to date. One that fails counts as out of reach.
    pub fn fetch_repos(&mut self, project: &Project) -> Result<()> {
        self.clones = Some(clones::hold(project)?);
        let mut unfetched = self.unneeded_clones()?;
        let mut urls = self.definition.config.repo_urls();
        urls.retain(|&(name, _)| !unfetched.contains_key(name));
        unfetched.extend(clones::fetch_all(project, &urls)?);
        self.survey(project, &unfetched)?;
        self.foresee();
        Ok(())
    }

    pub(in crate::run) fn foresee(&mut self) {
        self.rows = resolve::rows(self.resolver(), &|_| true);
    }

    /// Carries on with the conversations that the run with this in its id has kept.
    pub fn take_team_of(&mut self, project: &Project, part_of_id: &str) -> Result<()> {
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
        self.outset.header.kept_team = state.conversations();
        Ok(())
    }

    pub fn is_on_branch_by_default(&self) -> bool {
        let keys = self.definition.config.workspace.get();
        keys.is_some_and(|keys| keys.branch.is_true()) && self.rows.iter().any(|row| row.writes)
    }

    /// Has the run work in a tree of its own, and end as a commit.
    pub fn put_on_branch(&mut self, wish: BranchWish) -> Result<()> {
        let header = &self.outset.header;
        let uses_repos = self.definition.plan().uses_repos();
        let branch = plan_branch(header, &wish, self.run.slug(), uses_repos)?;
        self.outset.header.branch = Some(branch);
        self.branch_wish = Some(wish);
        self.settle_branch_name()
    }

    fn settle_branch_name(&mut self) -> Result<()> {
        let header = &mut self.outset.header;
        if let (Some(wish), Some(mut branch)) = (&self.branch_wish, header.branch.clone()) {
            branch.name = reserve_name(header, &branch, wish, self.run.slug())?;
            header.branch = Some(branch);
        }
        Ok(())
    }

    pub(in crate::run) fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.definition, &self.outset)
    }

    pub fn blueprint(&self) -> Blueprint {
        resolve::blueprint(self.resolver(), &self.rows, self.notes())
    }

    /// The playbook's warnings, and those about a provider or model that a flag or a template gave.
    pub fn warnings(&self) -> Vec<String> {
        let model = self.outset.settings.overrides.model.as_deref();
        let mut found = Vec::from_iter(model.and_then(misspelt_tier));
        if !self.outset.header.rehearsal {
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

    /// What will not be as the playbook says.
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
    pub fn check(&mut self, is_left: impl Fn(&Row) -> bool) -> Result<()> {
        let rows: Vec<&Row> = self.rows.iter().filter(|row| is_left(row)).collect();
        self.preflight = Preflight::check(self.resolver(), &rows)?;
        let header = &self.outset.header;
        if let Some(branch) = &header.branch {
            check_branch(header, branch)?;
            self.preflight.in_checkout.clear();
        }
        if self.branch_wish.is_some() {
            self.preflight.left_behind = Branches::of(&header.project.root).uncommitted()?;
        }
        let settings = &mut self.outset.settings;
        if self
            .preflight
            .free_memory
            .is_some_and(|free| free < settings.limits.safe_below)
        {
            settings.mode = Mode::Safe;
        }
        Ok(())
    }

    /// Makes the run's folder and journal. `sources` is the playbook with its templates, as
    /// [`Library::freeze`] gives it.
    pub fn begin(&mut self, sources: &str) -> Result<Claim> {
        let root = self.outset.header.project.root.clone();
        let tree_lock = self.lock_tree()?;
        let is_on_branch = self.branch_wish.is_some();
        let _names = is_on_branch
            .then(|| Runs::of(&root).lock_branch_names())
            .transpose()?;
        // Another run may have taken the proposed name, or the proposed id.
        self.settle_branch_name()?;
        self.run = Runs::of(&root).create(&self.run)?;
        self.definition.folder = self.run.folder.clone();
        self.outset.header.id.clone_from(&self.run.id);

        let run = &self.run;
        let run_lock = run.lock()?;
        if tree_lock.is_some() {
            run.sign_tree(&root)?;
        }
        run.write(TASK, self.outset.header.task.as_bytes())?;
        run.write(SOURCES, sources.as_bytes())?;
        let events = vec![
            Event::Began(Box::new(self.outset.header.clone())),
            Event::Opened(Box::new(self.outset.settings.clone())),
            Event::Planned {
                steps: self.specs(),
                sources: SOURCES.into(),
                redo: Vec::new(),
                note: None,
                header: None,
            },
        ];
        let journal = Journal::create(run, events)?;
        let locks = tree_lock.into_iter().chain([run_lock]).collect();
        Ok(Claim {
            journal,
            locks,
            reopening: None,
        })
    }

    /// Frees what was only needed to begin.
    pub fn into_owned(self, claim: Claim) -> OwnedRun {
        let opening = Opening {
            answers: self.answers,
            reopening: claim.reopening,
        };
        OwnedRun {
            run: self.run,
            definition: self.definition,
            journal: claim.journal,
            locks: claim.locks,
            opening,
        }
    }

    /// The playbook's own steps.
    pub(in crate::run) fn specs(&self) -> Vec<Spec> {
        let own = self.rows.iter().filter(|row| !row.spec.id.contains('/'));
        own.map(|row| row.spec.clone()).collect()
    }

    /// `None` for a run that writes nothing in the project's checkout.
    pub(in crate::run) fn lock_tree(&self) -> Result<Option<Lock>> {
        let writes_here = self
            .rows
            .iter()
            .any(|row| row.writes && row.spec.terms.repo.is_none());
        (writes_here && self.outset.header.branch.is_none())
            .then(|| self.run.lock_tree(&self.outset.header.project.root))
            .transpose()
    }
}
