//! Attempts on workers, through a real Temporal server.

#[cfg(target_os = "linux")]
mod apart;
mod attempts;
mod evals;
mod fleet;
mod kills;
mod liar;
mod promises;
mod proof;
mod refusals;
mod relay;
mod reports;
