use super::{Abilities, AgentRequest, Assignment, Listener, Reply};
use crate::model::ProgramNeeds;
use crate::process::Launcher;
use futures_util::future::LocalBoxFuture;
use std::io;

pub trait Provider {
    fn abilities(&self) -> Abilities;

    /// Each completes "It …" with a way in which it falls short of the assignment.
    fn caveats(&self, _: Assignment) -> Vec<String> {
        Vec::new()
    }

    fn needs(&self) -> ProgramNeeds {
        ProgramNeeds::default()
    }

    /// Has one agent do one piece of work. `Err` means that flow itself could not go on.
    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>>;
}
