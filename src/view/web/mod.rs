//! A run in the browser: one page, served live or saved as one file.

mod data;
mod html;
mod server;

pub use server::Server;

use crate::engine::State;
use crate::model::RunStatus;
use crate::store::Run;
use anyhow::Result;
use serde_json::Value as Json;

const SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("graph.js"),
    include_str!("views.js"),
    include_str!("main.js")
);

/// The page of a run, with no need of a server.
pub fn report(run: &Run, state: &State) -> Result<String> {
    anyhow::ensure!(
        state.status != RunStatus::Running,
        "run {} is still running; `flow ui` shows it live",
        run.id
    );

    page(&data::whole(run, state)?)
}

fn page(saved: &Json) -> Result<String> {
    let page = include_str!("page.html").replace("$NONCE", &secret()?);
    let page = page
        .replace("$STYLE", include_str!("page.css"))
        .replace("$SCRIPT", SCRIPT);
    // Last, so that nothing in it is taken for a placeholder.
    Ok(page.replace("$SAVED", &saved.to_string().replace('<', "\\u003c")))
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| anyhow::anyhow!("cannot get random bytes: {error}"))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
