use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub program: String,
    pub args: Vec<String>,
    pub dir: PathBuf,
    /// Added to flow's own environment.
    pub env: Vec<(String, String)>,
}
