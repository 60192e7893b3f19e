//! The providers that a run can name.

use super::acp::{Acp, Dialect};
use super::claude::Claude;
use super::codex::Codex;
use super::command::CommandProvider;
use super::scripted::Script;
use super::{Abilities, PlannedWork, Program, Provider};
use crate::model::{
    Agent, BuiltInProvider, DeclaredProvider, Problem, ProviderKind, Sandbox, TIERS,
};
use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The name under which a rehearsal's agents appear.
const SCRIPTED: &str = "scripted";

pub struct Registry {
    root: PathBuf,
    declared: IndexMap<String, DeclaredProvider>,
    /// In a rehearsal, this script stands in for every provider.
    script: Option<Rc<Script>>,
    first_installed: OnceCell<Option<&'static str>>,
}

pub fn provider_name(agent: &Agent) -> Result<&str> {
    agent
        .provider
        .as_deref()
        .ok_or_else(Registry::none_installed)
}

fn provider(declared: &DeclaredProvider, program: Program) -> Rc<dyn Provider> {
    match declared.kind.unwrap_or(ProviderKind::Command) {
        ProviderKind::Command => Rc::new(CommandProvider(program)),
        ProviderKind::Claude => Rc::new(Claude(program)),
        ProviderKind::Codex => Rc::new(Codex(program)),
        ProviderKind::Acp => Rc::new(Acp {
            program,
            dialect: Dialect::of(&declared.command),
        }),
    }
}

/// Returns the declared program with its arguments and variables, but with no path yet.
fn unlocated(declared: &DeclaredProvider) -> Program {
    Program {
        name: String::new(),
        args: declared.command.iter().skip(1).cloned().collect(),
        env: declared.env.clone(),
    }
}

impl Registry {
    /// A program with a relative path is looked for from `root`.
    pub fn new(
        root: &Path,
        declared: impl IntoIterator<Item = (String, DeclaredProvider)>,
        script: Option<Script>,
    ) -> Self {
        let mut declared: IndexMap<String, DeclaredProvider> = declared.into_iter().collect();
        for built_in in BuiltInProvider::ALL {
            let entry = declared.entry(built_in.name.into()).or_default();
            let kind = *entry.kind.get_or_insert(built_in.kind);
            if kind == built_in.kind && entry.command.is_empty() {
                let words = [built_in.name]
                    .into_iter()
                    .chain(built_in.arguments.iter().copied());
                entry.command = words.map(Into::into).collect();
            }
        }
        Self {
            root: root.into(),
            declared,
            script: script.map(Rc::new),
            first_installed: OnceCell::new(),
        }
    }

    /// The `env` of every provider, which may hold its key.
    pub fn variables(&self) -> impl Iterator<Item = &(String, String)> {
        self.declared.values().flat_map(|declared| &declared.env)
    }

    pub fn scripted(&self) -> Option<&Script> {
        self.script.as_deref()
    }

    /// Names the provider to use. Without `wanted`, that is the first built-in one installed.
    pub fn choose(&self, wanted: Option<&str>) -> Option<String> {
        if self.script.is_some() {
            return Some(SCRIPTED.into());
        }
        wanted
            .or_else(|| {
                *self
                    .first_installed
                    .get_or_init(|| BuiltInProvider::names().find(|name| self.locate(name).is_ok()))
            })
            .map(Into::into)
    }

    pub fn none_installed() -> anyhow::Error {
        let ways: Vec<String> = BuiltInProvider::ALL
            .iter()
            .map(|provider| format!("  {}\n", provider.install_command()))
            .collect();
        anyhow!(
            "no agent program is installed\nInstall one and log in to it:\n{}\
             or declare your own under [providers] in .flow/config.toml.\n\
             To see a playbook play with scripted agents and no model, add --rehearse.",
            ways.concat(),
        )
    }

    fn declared(&self, name: &str) -> Result<&DeclaredProvider> {
        self.declared.get(name).ok_or_else(|| {
            Problem::unknown("provider", name, self.declared.keys().map(String::as_str)).into()
        })
    }

    /// Finds the provider's program on this machine.
    pub fn locate(&self, name: &str) -> Result<PathBuf> {
        let declared = self.declared(name)?;
        let program = declared
            .command
            .first()
            .map(String::as_str)
            .or_else(|| declared.kind?.program())
            .unwrap_or(name);
        let own_path = declared
            .env
            .iter()
            .find(|(name, _)| name == "PATH")
            .map(|(_, path)| path.into());
        let path = own_path.or_else(|| std::env::var_os("PATH"));
        which::which_in(program, path, &self.root).map_err(|_| {
            let fix = match BuiltInProvider::named(program) {
                Some(provider) => format!("install it with `{}`", provider.install_command()),
                None => "install it, or correct the provider's `command`: \
                         a list of the program and its arguments"
                    .into(),
            };
            anyhow!("`{program}` was not found; {fix}")
        })
    }

    /// Returns the built-in provider whose program the provider `name` runs.
    pub fn built_in(&self, name: &str) -> Option<&'static BuiltInProvider> {
        let declared = self.declared.get(name)?;
        let own = declared.command.first().map(String::as_str);
        let program = own.or_else(|| declared.kind?.program())?;
        BuiltInProvider::named(program.rsplit('/').next()?)
            .filter(|built_in| declared.kind == Some(built_in.kind))
    }

    pub fn check_declared(&self, name: &str) -> Result<()> {
        self.declared(name).map(drop)
    }

    /// Lists how the provider falls short of `work`. Each item completes the sentence "It …".
    pub fn caveats(&self, name: &str, work: PlannedWork) -> Vec<String> {
        let Some(declared) = self.declared.get(name) else {
            return Vec::new();
        };
        provider(declared, unlocated(declared)).caveats(work)
    }

    pub fn check_installed(&self, name: &str) -> Result<()> {
        if self.script.is_none()
            && let Err(error) = self.locate(name)
        {
            bail!(
                "cannot use the provider `{name}`: {error}\n\
                 To play with scripted agents and no model, add --rehearse."
            );
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<Rc<dyn Provider>> {
        if let Some(script) = &self.script {
            return Ok(script.clone());
        }
        let declared = self.declared(name)?;
        let program = Program {
            name: self.locate(name)?.to_string_lossy().into_owned(),
            ..unlocated(declared)
        };
        Ok(provider(declared, program))
    }

    /// Whether the provider's `command` or `env` gives it more in the sandbox than its kind gets.
    pub fn widens_sandbox(&self, name: &str) -> bool {
        self.declared.get(name).is_some_and(|declared| {
            let needs = |program| provider(declared, program).needs();
            needs(unlocated(declared)) != needs(Program::default())
        })
    }

    /// Refuses a sandbox in which the provider could not reach its model.
    pub fn check_access(&self, name: &str, sandbox: &Sandbox) -> Result<()> {
        if let Some(declared) = self.declared.get(name).filter(|_| self.script.is_none()) {
            provider(declared, unlocated(declared)).check_access(sandbox, &self.root)?;
        }
        Ok(())
    }

    pub fn abilities(&self, name: &str) -> Abilities {
        let declared = || {
            self.declared
                .get(name)
                .map(|it| provider(it, unlocated(it)))
        };
        self.scripted()
            .map(Script::abilities)
            .or_else(|| Some(declared()?.abilities()))
            .unwrap_or_default()
    }

    /// Lists each provider's name, and whether its program answers `--version`.
    pub fn all(&self) -> impl Iterator<Item = (&str, bool)> {
        self.declared.iter().map(|(name, declared)| {
            let is_command = declared
                .kind
                .is_none_or(|kind| kind == ProviderKind::Command);
            (name.as_str(), !is_command)
        })
    }

    /// Returns the provider's own name for a model, or `None` for a tier that it has no model for.
    pub fn model(&self, provider: &str, model: &str) -> Option<String> {
        let Some(declared) = self.declared.get(provider) else {
            return Some(model.into());
        };
        if let Some((_, own)) = declared.models.iter().find(|(tier, _)| tier == model) {
            return Some(own.clone());
        }
        match (TIERS.iter().position(|&tier| tier == model), declared.kind) {
            (Some(_), Some(ProviderKind::Codex)) => None,
            (Some(tier), Some(ProviderKind::Acp)) => Dialect::of(&declared.command)
                .tiers()
                .map(|models| models[tier].into()),
            _ => Some(model.into()),
        }
    }
}
