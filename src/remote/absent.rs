//! Stands in for this module in a build without the feature `temporal`.

mod interface;

pub use interface::{Errand, WorkerOptions};

use crate::attempt::report_of;
use crate::model::{Problem, Report};
use anyhow::Result;

pub struct Courier;

fn lack() -> anyhow::Error {
    let help = "take a release binary, or build it with `cargo install --path . --locked --features temporal`";
    Problem::new("this flow was built without workers")
        .help(help)
        .into()
}

impl Courier {
    pub fn new() -> Self {
        Self
    }

    pub async fn carry_out(&self, _: Errand<'_>) -> Report {
        report_of(&lack(), false)
    }
}

pub async fn check() -> Result<String> {
    Err(lack())
}

pub async fn call_off(_: &[String]) -> Result<()> {
    Err(lack())
}

pub async fn work(_: WorkerOptions) -> Result<()> {
    Err(lack())
}
