use super::{Abilities, AgentRequest, Listener, Reply};
use crate::model::Tool;
use crate::process::Launcher;
use futures_util::future::LocalBoxFuture;
use std::io;

pub trait Provider {
    fn abilities(&self) -> Abilities;

    /// Completes "It …" with how it falls short for an agent with these tools, whose step may have
    /// a `dir`.
    fn caveat(&self, _tools: &[Tool], _has_dir: bool) -> Option<&'static str> {
        None
    }

    /// Has one agent do one piece of work. `Err` means that flow itself could not go on.
    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>>;
}
