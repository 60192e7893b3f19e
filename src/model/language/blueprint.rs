//! The preview of a playbook that flow shows before a run.

use crate::model::{Agent, Spec, Tool};
use serde_json::Value as Json;

pub struct Blueprint {
    pub name: String,
    pub description: Option<String>,
    pub file: String,
    pub inputs: Vec<BlueprintInput>,
    /// The roles on the team.
    pub roles: Vec<String>,
    /// The roles that some step gives work to, judges included.
    pub members: Vec<Member>,
    pub steps: Vec<BlueprintStep>,
    /// Notes on where the run will differ from what the playbook says.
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
    /// The step's command or question, which is shown if it has no description.
    pub gist: Option<String>,
    pub when: Option<String>,
    /// The tools of the step's agent.
    pub tools: Option<Vec<Tool>>,
}
