//! Stands in for this module in a build without the feature `temporal`.

mod interface;

pub use interface::{RemoteAttempt, WorkerOptions};

use crate::attempt::report_of;
use crate::model::{Problem, Report};
use anyhow::Result;

pub struct WorkerClient;

fn not_built() -> anyhow::Error {
    let help = "take a release binary, or build it with `cargo install --path . --locked --features temporal`";
    Problem::new("this flow was built without workers")
        .help(help)
        .into()
}

impl WorkerClient {
    pub fn new() -> Self {
        Self
    }

    pub async fn carry_out(&self, _: RemoteAttempt<'_>) -> Report {
        report_of(&not_built(), false)
    }
}

pub async fn check() -> Result<String> {
    Err(not_built())
}

pub async fn cancel_activities(_: &[String]) -> Result<()> {
    Err(not_built())
}

pub async fn work(_: WorkerOptions) -> Result<()> {
    Err(not_built())
}
