use super::AgentRequest;
use crate::process::Job;

/// An agent program, as the configuration starts it.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl Program {
    pub fn job(&self, request: &AgentRequest, args: Vec<String>) -> Job {
        Job {
            program: self.name.clone(),
            args: [self.args.clone(), args].concat(),
            dir: request.start().into(),
            env: [self.env.clone(), request.env.clone()].concat(),
        }
    }
}
