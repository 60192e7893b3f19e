//! A run as it can be foreseen, for the blueprint and for a dry run.
//!
//! What cannot be rendered yet is left out, with no error: it may need a step's answer, and the run
//! reports it when the step's turn comes.

use super::brief::Circumstances;
use super::cast::Cast;
use super::scene::{Level, Scene, Site};
use crate::document::Located;
use crate::engine::{Event, Kind, Record, Spec, State};
use crate::playbook::Step;
use crate::project::{Isolation, Missing};
use crate::template::{Form, scan};
use anyhow::Result;
use std::collections::HashMap;
use std::rc::Rc;

/// One step of a playbook, or of a playbook inside it.
pub struct Row {
    pub spec: Spec,
    /// The step's own agent, or those that its items may ask for.
    pub casts: Vec<Cast>,
    pub asks_agents: bool,
    pub writes: bool,
    pub is_off_team: bool,
    /// What it does, if it has no description: its command or its question.
    pub gist: Option<String>,
    pub when: Option<String>,
    pub wants_team_tools: bool,
    site: Option<Site>,
}

impl Row {
    /// Its site, and those of the `playbook` steps around it.
    fn sites(&self) -> impl Iterator<Item = &Site> {
        std::iter::successors(self.site.as_ref(), |site| site.level.outer.as_ref())
    }

    /// Whether it may find programs that flow cannot find now: it has a `PATH` of its own, or a command comes first.
    pub fn may_find_more_programs(&self) -> bool {
        let is_command = |step: &Rc<Step>| step.kind == Kind::Command;
        let has_command = |step: &Rc<Step>| {
            let mut inner = step.inner.iter().flat_map(|plan| plan.with_inner());
            is_command(step) || inner.any(|plan| plan.steps.values().any(is_command))
        };
        self.sites().any(|Site { step, level, .. }| {
            let before = level.plan.upstream(step);
            is_command(step)
                || step.keys.env.named("PATH").is_some()
                || level.plan.steps.values().any(|other| before.contains(other.id.as_str()) && has_command(other))
        })
    }
}

impl Scene<'_> {
    pub fn rows(self) -> Vec<Row> {
        self.rows_where(&|_| true)
    }

    /// Only of the playbook's steps whose ids pass, and of those inside them.
    pub fn rows_where(self, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Row> {
        self.preview().rows_of(&self.top(), is_wanted)
    }

    fn rows_of(self, level: &Rc<Level>, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Row> {
        let mut rows = Vec::new();
        for spec in self.specs(level, is_wanted) {
            let site = level.plan.steps.get(spec.name()).map(|step| Site::new(level, step));
            let keys = site.as_ref().map(|site| &site.step.keys);
            let context = site
                .as_ref()
                .and_then(|site| self.context_if_needed(site, spec.terms.repo.as_deref(), None).ok())
                .unwrap_or_default();
            let renderer = self.stage.renderer(&context);
            let inner = site.as_ref().and_then(|site| site.inner(self.with(site, renderer).ok()?, &spec.terms).ok());
            let is_off_team =
                spec.terms.role.as_ref().is_some_and(|role| {
                    !self.team(level).contains(role) && keys.is_none_or(|keys| !keys.roles.is_set())
                });
            let gate =
                keys.and_then(|keys| renderer.text(&keys.gate).ok().flatten().or_else(|| keys.gate.get().cloned()));
            rows.push(Row {
                casts: site.as_ref().map(|site| self.casts(site, renderer)).unwrap_or_default(),
                asks_agents: !is_off_team
                    && site.as_ref().is_some_and(|site| site.step.inner.is_none() && site.step.may_ask_agents()),
                writes: !is_off_team && site.as_ref().is_some_and(|site| level.plan.may_write(&site.step)),
                is_off_team,
                gist: keys.and_then(|keys| {
                    keys.run.get().map(ToString::to_string).or(gate).or_else(|| keys.playbook.get().cloned())
                }),
                when: keys.and_then(|keys| Some(keys.when.get()?.0.value.clone())),
                wants_team_tools: keys
                    .is_some_and(|keys| renderer.one(&keys.swarm).is_ok_and(|swarm| swarm == Some(true))),
                spec,
                site,
            });
            rows.extend(inner.iter().flat_map(|inner| self.rows_of(inner, &|_| true)));
        }
        rows
    }

    fn casts(self, site: &Site, renderer: crate::playbook::Renderer) -> Vec<Cast> {
        let keys = &site.step.keys;
        let own = self.role_name(site, renderer).ok().flatten();
        let roles: indexmap::IndexSet<String> =
            own.into_iter().chain(keys.roles.values().unwrap_or_default()).collect();
        let agents = roles.into_iter().map(|role| {
            let mut site = site.clone();
            site.task.role = Some(role);
            self.cast(&site, renderer)
        });
        let judges = site
            .criteria()
            .filter(|criterion| criterion.judge.is_set())
            .map(|criterion| self.cast_judge(site, criterion.role.get(), renderer));
        agents.chain(judges).filter_map(Result::ok).collect()
    }

    /// Whether it is sure to be skipped. A `when` that waits on other steps may turn out true.
    pub fn rules_out(self, row: &Row) -> bool {
        let is_false = |site: &Site| {
            let Some(when) = site.step.keys.when.get().map(|when| &when.0) else { return false };
            let is_known = scan(when, Form::Expression).uses.iter().all(|used| used.path[0].0 != "steps");
            let context = self.preview().context(site, site.level.repo.as_deref(), None);
            let value = context.and_then(|context| self.stage.loaded.templates.expression(when, &context));
            is_known && value.is_ok_and(|value| !value.is_true())
        };
        let is_unreachable = |repo: &String| !self.state.header.repos.contains_key(repo);
        row.is_off_team || row.spec.terms.repo.as_ref().is_some_and(is_unreachable) || row.sites().any(is_false)
    }

    /// Whether a `when` may skip it: its own, or that of the step that gives it its list.
    pub(super) fn may_be_ruled_out(self, site: &Site, context: &minijinja::Value) -> bool {
        let may_be_false = |when: &Located<String>| {
            let reads = |name: &str| scan(when, Form::Expression).uses.iter().any(|used| used.path[0].0 == name);
            // An instance only exists once a `when` that is the same for all has held.
            if site.item.is_some() {
                return !site.is_added() && reads("item");
            }
            reads("steps") || !self.stage.loaded.templates.expression(when, context).is_ok_and(|value| value.is_true())
        };
        let may_give_no_list =
            |step: &Rc<Step>| step.keys.when.is_set() && step.feeds.iter().any(|(fed, _)| *fed == site.step.id);
        site.step.keys.when.get().is_some_and(|when| may_be_false(&when.0))
            || (site.kind() == Kind::FanOut && site.level.plan.steps.values().any(may_give_no_list))
    }

    /// The project's checks, or a repo's, that name a program which is not there.
    pub fn missing_programs(self, repo: Option<&str>) -> Vec<Missing> {
        let setup = self.stage.workspace(|keys| keys.setup.values());
        self.facts(repo).missing_programs(setup.is_some_and(|setup| !setup.is_empty()))
    }

    /// The ids of those agent steps that will edit the user's own files, with no worktree between.
    pub fn writers_in_checkout<'a>(self, rows: impl Iterator<Item = &'a Row>) -> Vec<String> {
        let is_never_isolated = self.stage.isolation() == Isolation::Never;
        let is_exposed = |row: &&Row| {
            let is_writing_agent = row.site.as_ref().is_some_and(|site| site.step.kind == Kind::Agent) && row.writes;
            is_writing_agent && !row.spec.terms.isolated && !self.rules_out(row)
        };
        let mut graphs = HashMap::new();
        let mut is_shielded = |site: &Site, repo: Option<&str>| {
            let graph = graphs.entry(site.level.prefix.clone()).or_insert_with(|| self.graph(&site.level));
            let Some(step) = graph.find(&site.id) else { return false };
            // Items mostly have files of their own, or run side by side.
            site.kind() == Kind::FanOut || graph[step].terms().isolated || graph.has_company(step, repo)
        };
        let rows = rows.filter(is_exposed).filter(|row| {
            is_never_isolated || !row.sites().any(|site| is_shielded(site, row.spec.terms.repo.as_deref()))
        });
        rows.map(|row| row.spec.id.clone()).collect()
    }

    /// A run of one playbook's steps in which nothing has happened yet.
    fn graph(self, level: &Rc<Level>) -> State {
        let steps = self.specs(level, &|_| true);
        let planned = Event::Planned { steps, sources: String::new(), redo: Vec::new(), header: None };
        let mut state = State::default();
        for (event, seq) in [Event::Began(Box::default()), planned].into_iter().zip(1..) {
            // If it is refused, the run is too.
            _ = state.apply(&Record { event, seq, at: Default::default() });
        }
        state
    }

    /// An agent step's brief, as far as it can be rendered.
    pub fn foresee_brief(self, row: &Row) -> Option<Result<String>> {
        let site = row.site.as_ref().filter(|site| site.step.kind == Kind::Agent && !row.is_off_team)?;
        let (scene, cast) = (self.preview(), row.casts.first()?);
        let has_team_tools = row.wants_team_tools && self.abilities(cast.provider.as_deref()).team_tools;
        let circumstances = Circumstances { has_team_tools, ..Circumstances::default() };
        let context = scene.context(site, row.spec.terms.repo.as_deref(), None);
        Some(context.and_then(|context| scene.brief(site, &row.spec.terms, cast, &context, &circumstances)))
    }
}
