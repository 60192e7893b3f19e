//! Which agent does a piece of work, and with what.

use super::scene::{Scene, Site};
use crate::document::Problem;
use crate::playbook::{Renderer, RoleKeys};
use crate::provider::{Abilities, Registry, Tool};
use anyhow::Result;
use std::time::Duration;

const MAX_TURNS: u32 = 30;
pub const TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug)]
pub struct Cast {
    pub role: Option<String>,
    /// `None` if no agent program is installed.
    pub provider: Option<String>,
    /// As the playbook or the user names it.
    pub tier: Option<String>,
    /// In the provider's own terms.
    pub model: Option<String>,
    pub tools: Vec<Tool>,
    pub max_turns: u32,
    pub timeout: Duration,
}

impl Cast {
    pub fn provider(&self) -> Result<&str> {
        self.provider.as_deref().ok_or_else(Registry::none_installed)
    }
}

impl Scene<'_> {
    pub(super) fn role_name(self, site: &Site, renderer: Renderer) -> Result<Option<String>> {
        let keys = &site.step.keys;
        let name = match &site.task.role {
            Some(role) => Some(role.clone()),
            None => self.soften(renderer.one(&keys.role))?,
        };
        let name =
            name.or_else(|| keys.roles.items().first().filter(|_| site.item.is_some()).map(|role| role.value.clone()));
        match name {
            Some(name) if site.level.plan.role(&name).is_none() => {
                self.soften(Err(Problem::unknown("role", &name, site.level.plan.keys.roles.names()).into()))
            }
            name => Ok(name),
        }
    }

    /// The step's own agent.
    pub(super) fn cast(self, site: &Site, renderer: Renderer) -> Result<Cast> {
        let keys = &site.step.keys;
        let mut cast = self.cast_role(site, self.role_name(site, renderer)?, renderer)?;
        // An added task has no item of the shape that the step's templates expect.
        let lenient = if site.is_added() { self.preview() } else { self };
        if let Some(model) = lenient.soften(renderer.one(&keys.model))?.filter(|model| !model.is_empty()) {
            self.give_model(&mut cast, Some(model));
        }
        cast.tools = self.soften(renderer.list(&keys.tools))?.unwrap_or(cast.tools);
        cast.max_turns = lenient.soften(renderer.one(&keys.max_turns))?.map_or(cast.max_turns, |turns| turns.0);
        cast.timeout = self.timeout(site, renderer)?.unwrap_or(cast.timeout);
        if site.item.as_ref().and_then(|item| item.added.as_ref()).is_some_and(|added| !added.may_edit) {
            cast.tools.retain(|tool| *tool != Tool::Edit);
        }
        Ok(cast)
    }

    /// The step's own, or else that of the nearest `playbook` step around it.
    pub(super) fn timeout(self, site: &Site, renderer: Renderer) -> Result<Option<Duration>> {
        let own = if site.is_added() { self.preview() } else { self }.soften(renderer.one(&site.step.keys.timeout))?;
        Ok(own.or(self.inherited(site, |keys, renderer| renderer.one(&keys.timeout))?.into_iter().next()))
    }

    /// A judge has its role's agent, or else the step's, and can only read.
    pub(super) fn cast_judge(self, site: &Site, role: Option<&String>, renderer: Renderer) -> Result<Cast> {
        let cast = match role {
            None if site.step.kind == crate::engine::Kind::Agent => {
                Cast { role: None, max_turns: MAX_TURNS, timeout: TIMEOUT, ..self.cast(site, renderer)? }
            }
            role => self.cast_role(site, role.cloned(), renderer)?,
        };
        Ok(Cast { tools: vec![Tool::Read], ..cast })
    }

    pub(super) fn cast_role(self, site: &Site, name: Option<String>, renderer: Renderer) -> Result<Cast> {
        let none = RoleKeys::default();
        let role = name.as_ref().and_then(|name| site.level.plan.role(name)).unwrap_or(&none);
        let subagent = name.as_ref().and_then(|name| site.level.plan.subagents.get(name));
        let tools = self.soften(renderer.list(&role.tools))?.or_else(|| subagent?.tools.clone());
        let mut cast = Cast {
            provider: self.provider(self.soften(renderer.one(&role.provider))?.filter(|name| !name.is_empty())),
            tools: tools.unwrap_or_else(|| vec![Tool::Read]),
            max_turns: self.soften(renderer.one(&role.max_turns))?.map_or(MAX_TURNS, |turns| turns.0),
            timeout: self.soften(renderer.one(&role.timeout))?.unwrap_or(TIMEOUT),
            role: name,
            tier: None,
            model: None,
        };
        let model = self.soften(renderer.one(&role.model))?.filter(|model| !model.is_empty());
        self.give_model(&mut cast, model.or_else(|| subagent?.model.clone()));
        Ok(cast)
    }

    fn give_model(self, cast: &mut Cast, model: Option<String>) {
        cast.tier = self.state.settings.overrides.model.clone().or(model);
        let provider = cast.provider.as_deref().unwrap_or_default();
        cast.model = cast.tier.as_ref().and_then(|tier| self.stage.providers.model(provider, tier));
    }

    pub(super) fn provider(self, of_role: Option<String>) -> Option<String> {
        let wanted =
            self.state.settings.overrides.provider.as_ref().or(of_role.as_ref()).or(self.stage.config.provider.get());
        self.stage.providers.choose(wanted.map(String::as_str))
    }

    pub fn abilities(self, provider: Option<&str>) -> Abilities {
        provider.map(|name| self.stage.providers.abilities(name)).unwrap_or_default()
    }

    pub(super) fn has_team_tools(self) -> bool {
        self.abilities(self.provider(None).as_deref()).team_tools
    }
}
