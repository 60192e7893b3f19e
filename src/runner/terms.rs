//! Tells the engine what it needs to know of a step.

use super::scene::{Level, Scene, Site};
use crate::engine::{Access, Company, Kind, OnFailure, START_GATE, Spec, Terms};
use crate::playbook::{CriterionKeys, Renderer};
use crate::project::Isolation;
use crate::provider::Tool;
use crate::workspace::{Pattern, Scope};
use anyhow::Result;
use minijinja::Value;
use std::rc::Rc;

const REWORK: u32 = 2;
const AGENT_RETRIES: u32 = 2;

impl Site {
    /// An added task gives another answer than its step, so only the criteria that try the tree apply.
    pub fn criteria(&self) -> impl Iterator<Item = &CriterionKeys> {
        let criteria = self.step.keys.accept.items().iter().map(|criterion| &criterion.0);
        criteria.filter(|criterion| !self.is_added() || criterion.run.is_set() || criterion.checks.is_set())
    }

    /// Without those whose `checks` is a template that gives `false`.
    pub fn criteria_in_force(&self, renderer: Renderer) -> Result<Vec<&CriterionKeys>> {
        let mut in_force = Vec::new();
        for criterion in self.criteria() {
            in_force.extend((renderer.one(&criterion.checks)? != Some(false)).then_some(criterion));
        }
        Ok(in_force)
    }
}

impl Scene<'_> {
    /// A playbook's steps, with their terms as far as they can be foreseen.
    pub(super) fn specs(self, level: &Rc<Level>, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Spec> {
        let start = level.plan.keys.confirm.is_true().then(|| format!("{}{START_GATE}", level.prefix));
        let gate = start.iter().map(|id| Spec { id: id.clone(), kind: Kind::Gate, gated: true, ..Spec::default() });
        let steps = level.plan.steps.values().filter(|step| is_wanted(&step.id)).map(|step| {
            let needs = step.needs.iter().map(|need| format!("{}{need}", level.prefix));
            self.spec(&Site::new(level, step), needs.chain(start.clone().filter(|_| step.needs.is_empty())).collect())
        });
        gate.chain(steps).collect()
    }

    pub(super) fn spec(self, site: &Site, needs: Vec<String>) -> Spec {
        let (scene, keys, kind) = (self.preview(), &site.step.keys, site.kind());
        // What cannot be foreseen is worked out again when the step's turn comes, and a mistake is reported then.
        let context = scene.context_if_needed(site, site.level.repo.as_deref(), None).unwrap_or_default();
        let terms = scene.terms(site, &context);
        let is_foreseen = terms.is_ok();
        let terms = terms.unwrap_or_default();
        let is_absent =
            terms.role.as_ref().is_some_and(|role| kind == Kind::Agent && !self.team(&site.level).contains(role));
        let company = match kind {
            _ if is_absent
                || !(site.step.may_ask_agents()
                    || site.level.plan.may_write(&site.step)
                    || terms.provider.is_some()) =>
            {
                Company::Nowhere
            }
            Kind::FanOut | Kind::Playbook => Company::Anywhere,
            _ if keys.repo.get().is_some_and(|repo| repo.fixed().is_none()) && site.item.is_none() => Company::Anywhere,
            _ => Company::InItsRepo,
        };
        let is_plain =
            company == Company::Nowhere && !site.step.is_computed && !keys.repo.is_set() && site.task.repo.is_none();
        Spec {
            id: site.id.clone(),
            kind,
            needs,
            revise: keys
                .revise
                .get()
                .filter(|_| site.item.is_none())
                .map(|target| format!("{}{target}", site.level.prefix)),
            item: site.item.clone().map(Box::new),
            fixed: is_foreseen && is_plain && matches!(kind, Kind::Command | Kind::Text | Kind::Check),
            tentative: is_absent || self.may_be_ruled_out(site, &context),
            gated: site.step.has_gate(),
            company,
            terms,
        }
    }

    /// A step with no template costs no context.
    pub(super) fn context_if_needed(
        self,
        site: &Site,
        repo: Option<&str>,
        workspace: Option<&std::path::Path>,
    ) -> Result<Value> {
        if site.step.is_computed || !site.task.accept.is_empty() {
            self.context(site, repo, workspace)
        } else {
            Ok(Value::default())
        }
    }

    /// The name of the repo that a step works in, if that is not the project.
    pub(super) fn repo(self, site: &Site, renderer: Renderer) -> Result<Option<String>> {
        let named = match &site.task.repo {
            Some(repo) => Some(repo.clone()),
            None => self.soften(renderer.one(&site.step.keys.repo))?,
        };
        let is_other =
            |name: &String| *name != self.state.header.project.name || self.state.header.repos.contains_key(name);
        Ok(match named.filter(|name| !name.is_empty()) {
            Some(name) => Some(name).filter(is_other),
            None => site.level.repo.clone(),
        })
    }

    /// The step's own, or else that of the nearest `playbook` step around it in the same repo.
    fn dir(self, site: &Site, repo: Option<&str>, renderer: Renderer) -> Result<Option<String>> {
        if site.step.keys.dir.is_set() {
            return Ok(self.soften(renderer.one(&site.step.keys.dir))?.map(|dir| dir.0).filter(|dir| !dir.is_empty()));
        }
        Ok(site.level.dir.clone().filter(|_| site.level.repo.as_deref() == repo))
    }

    pub(super) fn terms(self, site: &Site, context: &Value) -> Result<Terms> {
        let (keys, renderer) = (&site.step.keys, self.stage.renderer(context));
        let cast = (site.step.kind == Kind::Agent).then(|| self.cast(site, renderer)).transpose()?;
        let judge_role =
            site.criteria().find(|criterion| criterion.judge.is_set()).map(|criterion| criterion.role.get());
        let judge_role = judge_role.or((!site.task.accept.is_empty()).then_some(None));
        let judge =
            judge_role.filter(|_| cast.is_none()).map(|role| self.cast_judge(site, role, renderer)).transpose()?;
        let asks_agents = cast.as_ref().or(judge.as_ref());
        let runs_commands = site.step.kind == Kind::Command
            || (site.step.kind == Kind::Check
                && site.criteria().any(|criterion| criterion.run.is_set() || criterion.checks.is_set()));
        let access =
            match self.scope(site, cast.as_ref().is_some_and(|cast| cast.tools.contains(&Tool::Edit)), renderer)? {
                Some(scope) => Access::Write(Box::new(scope)),
                None if runs_commands => Access::Command,
                None => Access::Read,
            };
        let retries = if asks_agents.is_some() && site.step.kind != Kind::Command { AGENT_RETRIES } else { 0 };
        let outer_retries = self.inherited(site, |keys, renderer| renderer.one(&keys.retries))?;
        let retries = outer_retries.first().map_or(retries, |retries| retries.0);
        let outer_hint = self.inherited(site, |keys, renderer| renderer.text(&keys.hint))?.into_iter().next();
        let lenient = if site.is_added() { self.preview() } else { self };
        let criteria = self.soften(site.criteria_in_force(renderer))?;
        let repo = self.repo(site, renderer)?;
        let mut terms = Terms {
            description: match site.item.as_ref().filter(|_| site.is_added()) {
                Some(item) => item.value["prompt"].as_str().map(|prompt| crate::text::excerpt(prompt, 80)),
                None => self.soften(renderer.text(&keys.description))?,
            },
            role: cast.as_ref().and_then(|cast| cast.role.clone()),
            provider: self.soften(asks_agents.map(|cast| cast.provider().map(String::from)).transpose())?,
            model: cast.as_ref().and_then(|cast| cast.model.clone()),
            checks: criteria.iter().any(|criterion| criterion.checks.is_set())
                && !self.facts(repo.as_deref()).checks.is_empty(),
            dir: self.dir(site, repo.as_deref(), renderer)?,
            repo,
            access,
            isolated: false,
            criteria: criteria
                .iter()
                .map(|criterion| label(criterion, renderer))
                .chain(site.task.accept.iter().cloned())
                .collect(),
            rework: lenient.soften(renderer.one(&keys.rework))?.map_or(REWORK, |rework| rework.0),
            retries: lenient.soften(renderer.one(&keys.retries))?.map_or(retries, |retries| retries.0),
            on_failure: lenient.soften(renderer.one(&keys.on_failure))?.unwrap_or_default(),
            hint: lenient.soften(renderer.text(&keys.hint))?.or(outer_hint),
            reuse: lenient.soften(renderer.one(&keys.reuse))?.unwrap_or_default(),
        };
        terms.isolated = self.is_isolated(site, &terms);
        Ok(terms)
    }

    fn scope(self, site: &Site, has_edit_tool: bool, renderer: Renderer) -> Result<Option<Scope>> {
        let keys = &site.step.keys;
        let is_barred = site.item.as_ref().and_then(|item| item.added.as_ref()).is_some_and(|added| !added.may_edit);
        if is_barred || !(has_edit_tool || keys.edit.is_set()) {
            return Ok(None);
        }
        let paths = |patterns: Vec<Pattern>| patterns.into_iter().map(|pattern| pattern.0).collect::<Vec<_>>();
        let protect = self.soften(renderer.list(&keys.protect))?.map(paths).unwrap_or_default();
        Ok(Some(Scope {
            edit: self.soften(renderer.list(&keys.edit))?.map(paths),
            narrowed: site.task.edit.clone(),
            protect: [protect, site.task.protect.clone()].concat(),
        }))
    }

    fn is_isolated(self, site: &Site, terms: &Terms) -> bool {
        let step = self.state.find(&site.id).filter(|_| !self.is_preview);
        match (self.stage.isolation(), terms.scope()) {
            (_, Some(_)) if step.is_some_and(|step| !self.state[step].detail().kept.is_empty()) => true,
            (Isolation::Always, scope) => scope.is_some() || site.step.kind == Kind::Agent,
            (Isolation::Auto, Some(scope)) => {
                scope.is_limited()
                    || site.step.keys.protect.is_set()
                    || site.is_added()
                    || terms.on_failure == OnFailure::Continue
                    || site.level.outlives_failure
                    || step.is_some_and(|step| self.state.has_company(step, terms.repo.as_deref()))
            }
            (Isolation::Never | Isolation::Auto, _) => false,
        }
    }
}

/// A command shows as it is written: its values stay out of the journal.
/// So does a text that cannot be rendered yet, whose mistake is reported when the criterion is tried.
pub(super) fn label(criterion: &CriterionKeys, renderer: Renderer) -> String {
    let prose = criterion.description.or(&criterion.judge);
    if let Some(prose) = renderer.text(prose).ok().flatten().or_else(|| prose.get().cloned()) {
        return prose.trim().into();
    }
    let file = renderer.one(&criterion.file).ok().flatten().map(|file| file.0);
    let subject = None
        .or_else(|| criterion.run.get().map(|command| format!("`{command}` passes")))
        .or_else(|| criterion.file.is_set().then(|| format!("{} exists", file.as_deref().unwrap_or("the file"))))
        .or_else(|| criterion.expr.get().map(|expression| format!("`{}`", expression.0.trim())))
        .unwrap_or_else(|| "the project's checks pass".into());
    match renderer.one(&criterion.contains).ok().flatten() {
        Some(pattern) => format!("{subject} and matches /{}/", pattern.0),
        None => subject,
    }
}
