//! What a run and a worker say to each other.
//!
//! A parcel is a list of named items. The items that are declared here have names that begin with a
//! dot, and any other is a file of the run's folder.

use crate::model::{Event, Report, Request, Usage};
use crate::workspace::Shipment;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// This item holds [`VERSION`]. It and [`REFUSAL`] must never change their form, so that any two
/// versions can tell that they differ.
pub const SENDER: &str = ".version";
/// This item says, as text, why a worker has not begun.
pub const REFUSAL: &str = ".refusal";
pub const ASSIGNMENT: &str = ".assignment";
/// This item holds the objects that the shipment's files add to its base, if they are few.
pub const PACK: &str = ".pack";
pub const PROGRESS: &str = ".progress";
pub const RESULT: &str = ".result";

/// The number goes up with any change to these messages, or to a request or an event.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 2)");

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub request: Request,
    /// These keys identify the run and the repo. A worker names its folders after them.
    pub run_key: String,
    pub repo_key: String,
    /// The name of the repo's folder.
    pub repo_name: String,
    pub shipment: Shipment,
    /// The attempt's share of the run's budget.
    pub budget: Option<f64>,
    pub time: Option<Duration>,
}

/// The content of a heartbeat. The server keeps only the latest, so each says all that matters.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    #[serde(rename = "lack")]
    pub pack_request: Option<PackRequest>,
    /// Whether a program of the attempt may have started.
    pub has_begun: bool,
    pub activity: Option<String>,
    pub usage: Usage,
    /// The end of the step's own log, which begins at `log_offset` in the whole.
    pub log: String,
    pub log_offset: u64,
}

/// A worker's request for the objects of the git tree `wanted`, less those of a tree that it `had`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PackRequest {
    pub wanted: String,
    pub had: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct AttemptResult {
    pub events: Vec<Event>,
    pub report: Report,
}

impl PackRequest {
    /// Gives the id under which the run uploads the pack, for this worker and any other.
    pub fn storage_id(&self) -> String {
        let had = self.had.as_deref().unwrap_or("nothing");
        format!("flow/pack/{}/{had}", self.wanted)
    }
}

/// Names the queue that only this worker polls, for attempts that carry on its conversations.
pub fn own_queue(queue: &str, worker: &str) -> String {
    format!("{queue}@{worker}")
}

/// Gives the name by which the server knows this process.
pub fn identity() -> String {
    format!("{}:{}", machine(), std::process::id())
}

pub fn machine() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
