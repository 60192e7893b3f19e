use serde::{Deserialize, Serialize};

/// The gate that `confirm = true` puts before a playbook's steps.
pub const START_GATE: &str = "start";
/// The gate that opens when memory runs short in safe mode.
pub const MEMORY_GATE: &str = "memory";

/// The choices whose meaning flow defines.
pub mod choice {
    pub const APPROVE: &str = "approve";
    pub const REVISE: &str = "revise";
    pub const STOP: &str = "stop";
    pub const ANSWER: &str = "answer";
    pub const RETRY: &str = "retry";
    pub const SKIP: &str = "skip";
    pub const ABORT: &str = "abort";
    pub const KEEP: &str = "keep";
    pub const LAND: &str = "land";
    /// This choice is only typed at a terminal. It is no answer, since the gate asks again.
    pub const EDIT: &str = "edit";

    pub fn passes_gate(choice: &str) -> bool {
        ![REVISE, STOP].contains(&choice)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub text: String,
    pub choices: Vec<String>,
    /// The steps whose answers are shown above the question.
    pub show: Vec<String>,
    /// Whether `--yes` may give the first choice.
    pub optional: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<Editable>,
}

/// A step whose answer a person may edit while a gate asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Editable {
    pub step: String,
    /// The hash of the answer's file when the gate asked, by which an edit is noticed.
    pub digest: String,
}

impl Question {
    /// A gate of flow's own, which can be approved or stop the run.
    pub fn approval(text: String) -> Self {
        Self {
            text,
            choices: Self::gate_choices(Vec::new(), false),
            ..Self::default()
        }
    }

    /// A gate's own choices or else `approve`, followed by those that flow adds.
    pub fn gate_choices(own: Vec<String>, revises: bool) -> Vec<String> {
        let mut choices = if own.is_empty() {
            vec![choice::APPROVE.into()]
        } else {
            own
        };
        choices.extend(revises.then(|| choice::REVISE.into()));
        choices.push(choice::STOP.into());
        choices
    }

    /// The choices after a failure. A gate that failed to ask cannot be skipped, since that would
    /// open it unanswered.
    pub fn failure_choices(gate: bool) -> Vec<String> {
        let all = [choice::RETRY, choice::SKIP, choice::ABORT];
        all.into_iter()
            .filter(|&choice| !gate || choice != choice::SKIP)
            .map(Into::into)
            .collect()
    }
}
