//! What a playbook will do, before it does it.

use crate::model::{Agent, Spec, Tool};
use serde_json::Value as Json;

pub struct Blueprint {
    pub name: String,
    pub description: Option<String>,
    pub file: String,
    pub inputs: Vec<BlueprintInput>,
    /// The roles on the team.
    pub roles: Vec<String>,
    /// Those that some step gives work to, judges included.
    pub members: Vec<Member>,
    pub steps: Vec<BlueprintStep>,
    /// What will not be as the playbook says.
    pub notes: Vec<String>,
}

pub struct BlueprintInput {
    pub name: String,
    pub description: Option<String>,
    pub default: Option<Json>,
    pub choices: Option<Vec<Json>>,
    pub choice_names: Vec<String>,
}

pub struct Member {
    pub role: String,
    pub duty: Option<String>,
    pub agent: Agent,
}

pub struct BlueprintStep {
    pub spec: Spec,
    pub is_off_team: bool,
    /// What it does, if it has no description: its command or its question.
    pub gist: Option<String>,
    pub when: Option<String>,
    /// Those of its agent.
    pub tools: Option<Vec<Tool>>,
}
