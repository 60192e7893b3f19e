use super::{AgentRequest, Fault};
use crate::model::{Session, Usage};

#[derive(Clone, Debug)]
pub struct Reply {
    pub answer: Result<String, Fault>,
    pub usage: Usage,
    pub session: Option<Session>,
}

impl Reply {
    /// For a request that the program was never given.
    pub(super) fn unstarted(request: &AgentRequest, fault: Fault) -> Self {
        Self {
            answer: Err(fault),
            usage: Usage::default(),
            session: request.conversation.resumed(),
        }
    }
}
