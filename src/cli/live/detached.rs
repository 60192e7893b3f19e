//! The process that `--detach` leaves behind. What it prints goes to a file in the run's folder.

use super::session;
use crate::cli::arguments::Flags;
use crate::config::Project;
use crate::run::DetachCaller;
use anyhow::Result;
use std::rc::Rc;

/// Takes over the run from the flow that detached it, drives it, and gives the exit status.
pub fn serve() -> Result<u8> {
    let caller = Rc::new(DetachCaller::connect()?);
    take_over_and_drive(caller.clone()).inspect_err(|error| caller.reply(Err(error)))
}

fn take_over_and_drive(caller: Rc<DetachCaller>) -> Result<u8> {
    let owned = caller.take_over(&Project::here()?)?;
    let flags = Flags {
        wait: true,
        ..Flags::default()
    };
    session::drive_here(owned, &flags, move || caller.reply(Ok(())))
}
