//! From a checked playbook to a run that has begun.

use super::Failed;
use super::flags::Flags;
use crate::document::Problem;
use crate::engine::{Event, FORMAT, Header, Mode, Overrides, Settings, Spec, State};
use crate::playbook::{self, Library, Loaded};
use crate::project::{Config, Facts, Project, Repos, declare};
use crate::provider::Registry;
use crate::runner::{Row, Scene, Stage, memory};
use crate::store::{Journal, Lock, Run, Runs, TASK};
use crate::text::{printable, slug};
use crate::view::{self, blueprint};
use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use indexmap::IndexMap;
use serde_json::{Map, Value as Json};

/// A run that could begin, or go on, and has written nothing yet.
pub struct Launch {
    pub stage: Stage,
    /// Holds only the header and the settings.
    pub outset: State,
    pub repos: Repos,
    pub rows: Vec<Row>,
    /// In bytes. Only measured for a run with agents.
    pub free_memory: Option<u64>,
    /// The steps whose agents will edit the user's own files.
    pub in_checkout: Vec<String>,
    /// What `preflight` had doubts about.
    pub warnings: Vec<String>,
}

/// A run that this process owns.
pub struct Owned {
    pub journal: Journal,
    pub locks: Vec<Lock>,
}

pub fn stage(run: Run, loaded: Loaded, config: Config, project: &Project) -> Stage {
    let own = loaded.plan.with_inner().into_iter().rev().flat_map(|plan| declare(&plan.keys.providers));
    let providers = Registry::new(&project.root, own.chain(declare(&config.providers)));
    Stage { run, loaded, config, providers, cache: Default::default() }
}

impl Launch {
    pub fn new(
        project: &Project,
        loaded: Loaded,
        config: Config,
        task: String,
        inputs: Map<String, Json>,
        flags: &Flags,
    ) -> Result<Self> {
        let settings = flags.settings(&Overrides::default(), &loaded.plan, &config)?;
        let slug = [slug(&task), slug(&loaded.plan.name)].into_iter().find(|slug| !slug.is_empty());
        let run = Runs::of(&project.root).propose(slug.as_deref().unwrap_or("run"));
        let header = Header {
            format: FORMAT,
            id: run.id.clone(),
            playbook: loaded.plan.name.clone(),
            task,
            inputs,
            ..Header::default()
        };
        let mut launch = Self::of(stage(run, loaded, config, project), header, settings);
        launch.outset.header.project.started_in = project.subfolder().into();
        launch.survey(project)?;
        Ok(launch)
    }

    /// For looking at a playbook with no task in hand.
    pub fn imagined(project: &Project, name: &str) -> Result<Self> {
        let (library, config) = (Library::new(project)?, Config::load(project)?);
        let loaded = playbook::load(&library, &config, &library.playbook(name, None)?)?;
        let flags = Flags { dry_run: true, ..Flags::default() };
        let inputs = flags.inputs(&loaded.plan, &Map::new())?;
        Ok(Self::new(project, loaded, config, "‹task›".into(), inputs, &flags)?.foresee())
    }

    pub fn of(stage: Stage, header: Header, settings: Settings) -> Self {
        let mut outset = State::default();
        (outset.header, outset.settings) = (header, settings);
        Self {
            stage,
            outset,
            repos: Repos::default(),
            rows: Vec::new(),
            free_memory: None,
            in_checkout: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Takes note of the project and its neighbours as they are now, from where the run was started.
    pub fn survey(&mut self, project: &Project) -> Result<()> {
        let config = &self.stage.config;
        self.repos = Repos::gather(project, config, self.stage.plan().uses_repos())?;
        let facts = &mut self.outset.header.project;
        *facts = Facts::gather_from(&project.root, &facts.started_in, config.project.get());
        self.outset.header.repos = self.repos.reachable.clone();
        Ok(())
    }

    pub fn foresee(mut self) -> Self {
        self.rows = self.scene().rows();
        self
    }

    pub fn scene(&self) -> Scene<'_> {
        Scene::new(&self.stage, &self.outset)
    }

    /// Refuses a run that could not get far. `is_left` says which steps are still to do.
    pub fn preflight(&mut self, is_left: impl Fn(&Row) -> bool) -> Result<()> {
        if let Some(provider) = &self.outset.settings.overrides.provider {
            self.stage.providers.check_declared(provider)?;
        }
        let rows: Vec<&Row> = self.rows.iter().filter(|row| row.asks_agents && is_left(row)).collect();
        let casts = rows.iter().flat_map(|row| &row.casts);
        for provider in casts.map(|cast| cast.provider.as_deref()).collect::<indexmap::IndexSet<_>>() {
            self.stage.providers.check_installed(provider.ok_or_else(Registry::none_installed)?)?;
        }
        self.warnings = [self.doubts(), self.find_check_programs(&is_left)?].concat();
        self.in_checkout = self.scene().writers_in_checkout(rows.iter().copied());
        self.free_memory = (!rows.is_empty() && !self.outset.header.rehearsal).then(memory::available).flatten();
        let settings = &mut self.outset.settings;
        match self.free_memory {
            Some(free) if free < settings.limits.abort_below => bail!(Failed(anyhow!(
                "only {} of memory is free, and agents need {}; free some, or lower `abort_below` under [limits] in .flow/config.toml",
                ByteSize(free),
                ByteSize(settings.limits.abort_below),
            ))),
            Some(free) if free < settings.limits.safe_below => settings.mode = Mode::Safe,
            _ => {}
        }
        Ok(())
    }

    /// The playbook's warnings, and those about a provider or model that a flag or a template gave.
    fn doubts(&self) -> Vec<String> {
        let mut doubts = self.stage.loaded.warnings.clone();
        let model = self.outset.settings.overrides.model.as_deref();
        let mut found: Vec<String> = model.and_then(Registry::misspelt_tier).iter().map(ToString::to_string).collect();
        let casts = self.rows.iter().flat_map(|row| &row.casts).filter(|_| !self.outset.header.rehearsal);
        for provider in casts.filter_map(|cast| cast.provider.as_deref()).collect::<indexmap::IndexSet<_>>() {
            found.extend(self.stage.providers.check_declared(provider).err().map(|error| error.to_string()));
        }
        found.retain(|doubt| doubts.iter().all(|placed| !placed.ends_with(doubt)));
        doubts.extend(found);
        doubts
    }

    pub fn print_doubts(&self) {
        self.doubts().iter().for_each(|doubt| view::tell(view::progress::warning(doubt)));
    }

    /// Refuses checks that are sure not to start, and gives a warning for those that may not.
    fn find_check_programs(&self, is_left: impl Fn(&Row) -> bool) -> Result<Vec<String>> {
        let (scene, mut warnings) = (self.scene(), Vec::new());
        let mut users: IndexMap<Option<&str>, Vec<&Row>> = IndexMap::new();
        for row in self.rows.iter().filter(|row| row.spec.terms.checks && is_left(row) && !scene.rules_out(row)) {
            users.entry(row.spec.terms.repo.as_deref()).or_default().push(row);
        }
        for (repo, rows) in users {
            let place = repo.map(|repo| format!("in the repo `{repo}`, ")).unwrap_or_default();
            for missing in scene.missing_programs(repo) {
                let is_certain = missing.is_certain && !rows.iter().all(|row| row.may_find_more_programs());
                ensure!(!is_certain, Problem::new(format!("{place}{missing}")).help(missing.help()));
                warnings.push(format!("{place}{missing}; unless the run brings it, {}", missing.help()));
            }
        }
        Ok(warnings)
    }

    /// The playbook's own steps.
    pub fn specs(&self) -> Vec<Spec> {
        self.rows.iter().filter(|row| !row.spec.id.contains('/')).map(|row| row.spec.clone()).collect()
    }

    /// Frees what was only needed to begin.
    pub fn into_stage(self) -> Stage {
        self.stage
    }

    pub fn lock_tree(&self) -> Result<Option<Lock>> {
        let writes_here = self.rows.iter().any(|row| row.writes && row.spec.terms.repo.is_none());
        writes_here.then(|| self.stage.run.lock_tree(&self.outset.header.project.root)).transpose()
    }

    /// `sources` is the playbook with its templates, as [`Library::freeze`] gives it.
    pub fn begin(&mut self, project: &Project, sources: &str) -> Result<Owned> {
        const SOURCES: &str = "playbook.json";
        let tree = self.lock_tree()?;
        let run = Runs::of(&project.root).create(&self.stage.run)?;
        let lock = run.lock()?;
        tree.iter().try_for_each(|_| run.sign_tree(&project.root))?;
        self.outset.header.id.clone_from(&run.id);
        self.stage.run = run.clone();
        run.write(TASK, self.outset.header.task.as_bytes())?;
        run.write(SOURCES, sources.as_bytes())?;
        let events = vec![
            Event::Began(Box::new(self.outset.header.clone())),
            Event::Opened(Box::new(self.outset.settings.clone())),
            Event::Planned { steps: self.specs(), sources: SOURCES.into(), redo: Vec::new(), header: None },
        ];
        Ok(Owned { journal: Journal::create(&run, events)?, locks: tree.into_iter().chain([lock]).collect() })
    }

    pub fn print_dry_run(&self) {
        self.print_doubts();
        view::print(blueprint::table(self.scene(), &self.rows, view::stdout_width(), &console::Style::new()));
        for row in &self.rows {
            if let Some(brief) = self.scene().foresee_brief(row) {
                let brief = brief.unwrap_or_else(|error| format!("‹it cannot be rendered yet: {error:#}›\n"));
                view::print(format!(
                    "\n{}\n\n{}",
                    console::style(format!("── The brief of {} ──", row.spec.id)).bold(),
                    printable(&brief)
                ));
            }
        }
    }
}
