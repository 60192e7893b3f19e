//! What the user has said in the course of a run. Every later agent is told of it.

use crate::model::Remark;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserRemarks {
    all: Vec<Remark>,
    /// How many there were when an agent last started.
    read: usize,
}

impl UserRemarks {
    pub fn all(&self) -> &[Remark] {
        &self.all
    }

    /// The remarks after which no agent has started.
    pub fn unread(&self) -> &[Remark] {
        &self.all[self.read..]
    }

    /// Records a remark that came with no choice.
    pub(super) fn add_message(&mut self, step: &str, text: &str) {
        self.add(Remark {
            step: step.into(),
            choice: None,
            question: None,
            text: text.into(),
        });
    }

    pub(super) fn add(&mut self, remark: Remark) {
        self.all.push(remark);
    }

    pub(super) fn mark_read(&mut self) {
        self.read = self.all.len();
    }
}
