//! The project that flow works in: its root, configuration, stack and checks.
//!
//! A [`Project`] is a place, and its [`Config`] is what the user has written. [`gather_facts`] adds
//! what the project's own files tell.

mod config;
mod editor;
mod facts;
mod format;
mod keys;
mod names;
mod neighbour;
mod packs;
mod programs;
mod project;
mod provider_keys;
mod repo_url;
mod repos;
mod sandbox_keys;
mod stack;
mod trust;

pub use config::Config;
pub use editor::ConfigEditor;
pub use facts::{gather_facts, gather_facts_at, gather_facts_from};
pub use format::Format;
pub use keys::{Copied, Isolation, LimitKeys, WorkspaceKeys};
pub use names::{EnvName, check_name};
pub use neighbour::Neighbour;
pub use packs::{Packs, Pin};
pub use programs::missing_programs;
pub use project::Project;
pub use provider_keys::{ProviderKeys, declare};
pub use repo_url::RepoUrl;
pub use repos::{Repos, clone_root, clones_folder};
pub use sandbox_keys::SandboxKeys;
pub use stack::{Proposal, linters};
pub use trust::{GrantKind, Trust, script_digests};
