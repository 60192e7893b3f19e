//! The providers that a run can name.

use super::acp::{Acp, Dialect};
use super::claude::Claude;
use super::codex::Codex;
use super::command::Command;
use super::scripted::Script;
use super::{Abilities, Program, Provider};
use crate::model::{Agent, Problem, Tool};
use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The name under which a rehearsal's agents appear.
const SCRIPTED: &str = "scripted";

/// Looked for on `PATH` in this order: the name, its kind, its arguments, and how to install it.
const BUILT_IN: [(&str, Kind, &[&str], &str); 4] = [
    (
        "claude",
        Kind::Claude,
        &[],
        "npm install -g @anthropic-ai/claude-code",
    ),
    ("codex", Kind::Codex, &[], "npm install -g @openai/codex"),
    (
        "gemini",
        Kind::Acp,
        &["--acp"],
        "npm install -g @google/gemini-cli",
    ),
    (
        "opencode",
        Kind::Acp,
        &["acp"],
        "npm install -g opencode-ai",
    ),
];
const TIERS: [&str; 3] = ["opus", "sonnet", "haiku"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Command,
    Claude,
    Codex,
    Acp,
}

/// A provider as a configuration or a playbook gives it.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub kind: Option<Kind>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub models: Vec<(String, String)>,
}

pub struct Registry {
    root: PathBuf,
    declared: IndexMap<String, Declared>,
    /// Stands in for every provider in a rehearsal.
    script: Option<Rc<Script>>,
    first_installed: OnceCell<Option<&'static str>>,
}

pub fn provider_name(agent: &Agent) -> Result<&str> {
    agent
        .provider
        .as_deref()
        .ok_or_else(Registry::none_installed)
}

impl Kind {
    /// The program that a provider of this kind runs unless it names another.
    pub fn program(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("claude"),
            Self::Codex => Some("codex"),
            Self::Command | Self::Acp => None,
        }
    }
}

impl Declared {
    fn provider(&self, program: Program) -> Rc<dyn Provider> {
        match self.kind.unwrap_or(Kind::Command) {
            Kind::Command => Rc::new(Command(program)),
            Kind::Claude => Rc::new(Claude(program)),
            Kind::Codex => Rc::new(Codex(program)),
            Kind::Acp => Rc::new(Acp {
                program,
                dialect: Dialect::of(&self.command),
            }),
        }
    }
}

impl Registry {
    /// A relative program is taken from `root`.
    pub fn new(
        root: &Path,
        declared: impl IntoIterator<Item = (String, Declared)>,
        script: Option<Script>,
    ) -> Self {
        let mut declared: IndexMap<String, Declared> = declared.into_iter().collect();
        for (name, kind, args, _) in BUILT_IN {
            let entry = declared.entry(name.into()).or_default();
            if *entry.kind.get_or_insert(kind) == kind && entry.command.is_empty() {
                entry.command = [name].iter().chain(args).map(|&word| word.into()).collect();
            }
        }
        Self {
            root: root.into(),
            declared,
            script: script.map(Rc::new),
            first_installed: OnceCell::new(),
        }
    }

    pub fn scripted(&self) -> Option<&Script> {
        self.script.as_deref()
    }

    pub fn is_built_in(name: &str) -> bool {
        Self::built_in().any(|known| known == name)
    }

    /// Any name is passed on as a model, but one this close to a tier is likely a slip.
    pub fn misspelt_tier(model: &str) -> Option<Problem> {
        let is_close =
            |tier: &&str| *tier != model && strsim::osa_distance(tier, &model.to_lowercase()) <= 1;
        let tier = TIERS.into_iter().find(is_close)?;
        let problem = Problem::new(format!(
            "the model `{model}` is no tier, and is passed on as it is"
        ));
        Some(problem.help(format!("did you mean `{tier}`?")))
    }

    pub fn built_in<'a>() -> impl Iterator<Item = &'a str> {
        BUILT_IN.into_iter().map(|(name, ..)| name)
    }

    /// The provider to use where `wanted` is asked for, or where none is.
    pub fn choose(&self, wanted: Option<&str>) -> Option<String> {
        if self.script.is_some() {
            return Some(SCRIPTED.into());
        }
        wanted
            .or_else(|| {
                *self
                    .first_installed
                    .get_or_init(|| Self::built_in().find(|name| self.locate(name).is_ok()))
            })
            .map(Into::into)
    }

    pub fn none_installed() -> anyhow::Error {
        let ways: Vec<String> = BUILT_IN
            .iter()
            .map(|(_, _, _, install)| format!("  {install}\n"))
            .collect();
        anyhow!(
            "no agent program is installed\nInstall one and log in to it:\n{}\
             or declare your own under [providers] in .flow/config.toml.\n\
             To see a playbook play with scripted agents and no model, add --rehearse.",
            ways.concat(),
        )
    }

    fn declared(&self, name: &str) -> Result<&Declared> {
        self.declared.get(name).ok_or_else(|| {
            Problem::unknown("provider", name, self.declared.keys().map(String::as_str)).into()
        })
    }

    /// The provider's program on this machine.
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
        which::which_in(program, own_path.or_else(|| std::env::var_os("PATH")), &self.root).map_err(|_| {
            let fix = match BUILT_IN.iter().find(|(known, ..)| *known == program) {
                Some((.., install)) => {
                    format!("install it with `{install}`")
                }
                None => {
                    "install it, or correct the provider's `command`: a list of the program and its arguments".into()
                }
            };
            anyhow!("`{program}` was not found; {fix}")
        })
    }

    pub fn check_declared(&self, name: &str) -> Result<()> {
        self.declared(name).map(drop)
    }

    /// What a provider that holds agents to their tools still cannot do for these.
    pub fn caveat(&self, name: &str, tools: &[Tool], has_dir: bool) -> Option<&'static str> {
        self.declared
            .get(name)?
            .provider(Program::default())
            .caveat(tools, has_dir)
    }

    pub fn check_installed(&self, name: &str) -> Result<()> {
        if self.script.is_some() {
            Ok(())
        } else {
            self.locate(name).map(drop).map_err(|error| anyhow!("cannot use the provider `{name}`: {error}\nTo play with scripted agents and no model, add --rehearse."))
        }
    }

    pub fn get(&self, name: &str) -> Result<Rc<dyn Provider>> {
        if let Some(script) = &self.script {
            return Ok(script.clone());
        }
        let declared = self.declared(name)?;
        let program = Program {
            name: self.locate(name)?.to_string_lossy().into_owned(),
            args: declared.command.iter().skip(1).cloned().collect(),
            env: declared.env.clone(),
        };
        Ok(declared.provider(program))
    }

    pub fn abilities(&self, name: &str) -> Abilities {
        let declared = || Some(self.declared.get(name)?.provider(Program::default()));
        self.scripted()
            .map(Script::abilities)
            .or_else(|| Some(declared()?.abilities()))
            .unwrap_or_default()
    }

    /// Each provider's name, and whether its program is one that answers `--version`.
    pub fn all(&self) -> impl Iterator<Item = (&str, bool)> {
        self.declared.iter().map(|(name, declared)| {
            (
                name.as_str(),
                declared.kind.is_some_and(|kind| kind != Kind::Command),
            )
        })
    }

    /// The provider's own name for a model. `None` for a tier that it has no model for.
    pub fn model(&self, provider: &str, model: &str) -> Option<String> {
        let Some(declared) = self.declared.get(provider) else {
            return Some(model.into());
        };
        if let Some((_, own)) = declared.models.iter().find(|(tier, _)| tier == model) {
            return Some(own.clone());
        }
        match (TIERS.iter().position(|&tier| tier == model), declared.kind) {
            (Some(_), Some(Kind::Codex)) => None,
            (Some(tier), Some(Kind::Acp)) => Dialect::of(&declared.command)
                .tiers()
                .map(|models| models[tier].into()),
            _ => Some(model.into()),
        }
    }
}
