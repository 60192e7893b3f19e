//! What trying a run's code and its tests apart has shown.

use crate::model::{Change, Problem, Scalar, is_default, keyword};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha1::{Digest, Sha1};

/// The value of the criterion `tests`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    Off,
    /// The earlier tests still hold.
    Kept,
    /// They do, and a new or changed test fails without the change.
    Added,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub demand: Demand,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_strict: bool,
    /// The commit from which the change was taken, if it is not just the run's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Option<String>,
    pub result: ProofResult,
    /// The sentences that people read. They hold the names of tests, which an agent may have chosen.
    pub finding: String,
    /// The tests that prove the change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed_tests: Vec<ChangedTest>,
    /// The agent's words after `NO TEST:` or `NO CHANGE:`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Why the proof could not be worked out. `finding` says it too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<String>,
    /// Whether the work only misses because the criterion is `strict`, so that a person may keep it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_person: bool,
    pub about: ProofSubject,
}

/// The weakest result comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofResult {
    Unproven,
    Kept,
    Proven,
    /// This comes last, so that a repo with no change never speaks for a run that has changed another.
    Unchanged,
}

/// An earlier test, or a file of tests, that no longer holds as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedTest {
    pub test: String,
    /// The files that the test or its change may be in, the likeliest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// The agent's words after `TEST CHANGED:`. It is `None` if nobody has declared the change.
    pub reason: Option<String>,
}

/// Digests of the work that a proof is about. It says nothing of any other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProofSubject {
    /// The change as the journal has it.
    pub recorded: String,
    /// The change as the files have it, with what commands, hooks and people have added.
    pub found: String,
    /// All the files that the checks have passed on, since a moved base or a person's edit elsewhere
    /// may mend the fault too. It is `None` if no pass is at hand.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<String>,
}

impl ProofSubject {
    /// Whether a proof about this one also holds for `now`.
    pub fn covers(&self, now: &Self) -> bool {
        let has_same_files = now.files.is_none() || now.files == self.files;
        has_same_files && (&self.recorded, &self.found) == (&now.recorded, &now.found)
    }

    /// `changes` must have one change for each path, in the order of the paths.
    pub fn digest(changes: &[Change]) -> String {
        let mut hasher = Sha1::new();
        for change in changes {
            let ids = [&change.before, &change.after].map(|blob| blob.as_ref().map(|it| &it.id));
            hasher.update(json!([change.path, ids]).to_string());
        }
        crate::text::hex(&hasher.finalize())
    }
}

impl ProofResult {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unproven => "unproven",
            Self::Kept => "kept",
            Self::Proven => "proven",
            Self::Unchanged => "unchanged",
        }
    }
}

impl Scalar for Demand {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let words = [("kept", Self::Kept), ("added", Self::Added)];
        match value {
            Json::Null | Json::Bool(false) => Ok(Self::Off),
            Json::String(word) if ["", "false"].contains(&word.trim()) => Ok(Self::Off),
            Json::String(_) => keyword("value of `tests`", value, &words),
            _ => Err(Problem::new("`tests` must say what it asks for")
                .help("write `tests = \"added\"` or `tests = \"kept\"`")),
        }
    }

    fn json_schema() -> Json {
        json!({ "enum": ["kept", "added"] })
    }
}
