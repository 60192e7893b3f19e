//! What an attempt's work must meet.

use crate::model::{
    Agent, AnswerSchema, Command, Demand, Located, Problem, Prose, Regex, Remarks, RepoPath,
    Setting, TaskRules,
};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::rc::Rc;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Acceptance {
    pub schema: Option<Rc<AnswerSchema>>,
    pub lists: Vec<FanOutList>,
    /// The criteria that flow decides itself, with no judge.
    pub criteria: Vec<Criterion>,
    /// It is decided once all of those hold, and before any judge.
    #[serde(default)]
    pub tests: Option<TestsCriterion>,
    pub judges: Vec<Judge>,
}

/// The criterion `tests`, with its templates rendered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestsCriterion {
    pub label: String,
    pub demand: Demand,
    pub is_strict: bool,
    /// The commit since which changes are judged, whoever has made them.
    pub since: Option<String>,
    /// Whether a miss is only reported, because no agent is there to mend or declare it.
    pub only_reports: bool,
}

/// A list in the answer that a later fan-out will work through.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FanOutList {
    /// The keys that lead from the answer's `data` to the list.
    pub path: Vec<String>,
    /// Whether the list may be missing, since a fan-out with a `when` may never use it.
    pub is_optional: bool,
    pub rules: TaskRules,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Criterion {
    pub description: Option<Located<String>>,
    pub test: Test,
    pub contains: Option<Setting<Regex>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Run(Command),
    Checks,
    File(Setting<RepoPath>),
    Expr(Located<String>),
}

/// A criterion in prose, which a fresh agent that can only read decides.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judge {
    pub description: Option<Located<String>>,
    pub statement: Prose,
    pub agent: Agent,
    pub instructions: Prose,
    /// The file with the run's change, to be judged if the step has none of its own.
    pub run_diff: String,
    #[serde(default)]
    pub remarks: Remarks,
}

impl FanOutList {
    /// What is wrong with the list in an answer's `data`.
    pub fn problem(&self, data: &Json) -> Option<Problem> {
        let list = self.path.iter().fold(data, |data, key| &data[key]);
        if list.is_null() && self.is_optional {
            return None;
        }
        self.rules.read(list).err()
    }

    /// The list's name in messages, such as `data.tasks`.
    pub fn name(&self) -> String {
        let path: String = self.path.iter().map(|key| format!(".{key}")).collect();
        format!("data{path}")
    }
}

impl TestsCriterion {
    pub fn default_label(demand: Demand) -> &'static str {
        match demand {
            Demand::Added => "the earlier tests hold, and a new one fails without the change",
            Demand::Kept | Demand::Off => "the earlier tests hold as they were written",
        }
    }
}

impl Acceptance {
    pub fn is_empty(&self) -> bool {
        self.schema.is_none() && self.criteria.is_empty() && self.judges.is_empty()
    }

    pub fn runs_commands(&self) -> bool {
        self.criteria
            .iter()
            .any(|criterion| matches!(criterion.test, Test::Run(_) | Test::Checks))
    }
}
