//! A run as it can be foreseen, for the blueprint and for a dry run.

use super::brief::Circumstances;
use super::cast::Cast;
use super::scene::{Level, Scene, Site};
use crate::engine::{Kind, Spec};
use anyhow::Result;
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
