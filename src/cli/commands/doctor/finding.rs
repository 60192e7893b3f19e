use crate::model::StepStatus;
use crate::view::words;
use anyhow::Result;

/// One line of what `flow doctor` prints.
pub struct Finding {
    /// A step's status is reused here for its sign. `Failed` marks a fault.
    status: StepStatus,
    subject: String,
    text: String,
}

impl Finding {
    pub fn good(subject: &str, text: impl Into<String>) -> Self {
        Self::new(StepStatus::Done, subject, text.into())
    }

    /// Reports that something is missing which flow can do without.
    pub fn lack(subject: &str, text: impl Into<String>) -> Self {
        Self::new(StepStatus::Skipped, subject, text.into())
    }

    pub fn fault(subject: &str, text: impl Into<String>) -> Self {
        Self::new(StepStatus::Failed, subject, text.into())
    }

    pub fn of(subject: &str, found: Result<String>, is_needed: bool) -> Self {
        match found {
            Ok(text) => Self::good(subject, text),
            Err(error) if is_needed => Self::fault(subject, format!("{error:#}")),
            Err(error) => Self::lack(subject, format!("{error:#}")),
        }
    }

    fn new(status: StepStatus, subject: &str, text: String) -> Self {
        Self {
            status,
            subject: subject.into(),
            text,
        }
    }

    pub fn is_fault(&self) -> bool {
        self.status == StepStatus::Failed
    }

    pub fn row(&self) -> Vec<String> {
        let (sign, colour) = words::sign(self.status);
        let subject = words::line(&self.subject, 40);
        vec![
            format!("{} {subject}", colour.apply_to(sign)),
            words::line(&self.text, 1000),
        ]
    }
}
