//! What a run and a worker say to each other.
//!
//! A parcel is a list of named items. These have names that begin with a dot, and any other is a
//! file of the run's folder.

use crate::model::{Event, Report, Request, Usage};
use crate::workspace::Shipment;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The text [`VERSION`]. It and [`REFUSAL`] must never change their form, so that any two
/// versions can tell that they differ.
pub const SENDER: &str = ".version";
/// As text, why a worker has not begun.
pub const REFUSAL: &str = ".refusal";
pub const ASSIGNMENT: &str = ".assignment";
/// The objects of the shipment's files that its base lacks, if they are few.
pub const PACK: &str = ".pack";
pub const PROGRESS: &str = ".progress";
pub const RESULT: &str = ".result";

/// The number goes up with any change to these messages, or to a request or an event.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 2)");

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub request: Request,
    /// These tell the run and the repo from all others. A worker names its folders after them.
    pub run_key: String,
    pub repo_key: String,
    /// That of the repo's folder.
    pub repo_name: String,
    pub shipment: Shipment,
    pub budget: Option<f64>,
    pub time: Option<Duration>,
}

/// Only the latest is kept, so each says all that matters.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    #[serde(rename = "lack")]
    pub pack_request: Option<PackRequest>,
    /// Whether a program of the attempt may have started.
    pub has_begun: bool,
    pub activity: Option<String>,
    pub usage: Usage,
    /// The end of the step's own log, and where in it that begins.
    pub log: String,
    pub log_offset: u64,
}

/// A tree that a worker needs, and one that it has.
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
    /// Where the run shelves the pack, for this worker and any other.
    pub fn storage_id(&self) -> String {
        let had = self.had.as_deref().unwrap_or("nothing");
        format!("flow/pack/{}/{had}", self.wanted)
    }
}

/// The queue that only this worker polls, for attempts that carry on one of its conversations.
pub fn own_queue(queue: &str, worker: &str) -> String {
    format!("{queue}@{worker}")
}

/// What the server knows this process by.
pub fn identity() -> String {
    format!("{}:{}", machine(), std::process::id())
}

pub fn machine() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
