//! The finished trials of an eval. Each is a line of a file that only grows.

use super::EvalPaths;
use crate::model::{ProofResult, RunStatus};
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Resolved,
    Unresolved,
    ProviderFault,
    InstallFault,
    /// flow refused to start the run, or could not go on with it.
    RunFault,
}

impl Grade {
    /// Whether the trial failed for a reason that says nothing about the contender.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Resolved | Self::Unresolved)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Resolved => "resolved",
            Self::Unresolved => "unresolved",
            Self::ProviderFault => "provider fault",
            Self::InstallFault => "install fault",
            Self::RunFault => "run fault",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialResult {
    pub format: u32,
    /// A digest of the case, the contender and the repeat.
    pub key: String,
    pub case: String,
    pub contender: String,
    /// Which repeat of the case this was, counted from 1.
    pub repeat: u32,
    pub grade: Grade,
    /// Why the case was not resolved.
    pub reason: Option<String>,
    /// How its run ended, if there was one.
    pub status: Option<RunStatus>,
    /// The result of its run's proof, if it has one.
    #[serde(default)]
    pub proof: Option<ProofResult>,
    pub cost: Option<f64>,
    pub cost_complete: bool,
    /// The run's working time.
    pub seconds: f64,
    /// Whether its agents could have read the checkout, which holds the answer.
    pub exposed: bool,
    /// The folder with the trial's logs, relative to the folder of results.
    pub evidence: String,
    pub ended: Timestamp,
}

impl TrialResult {
    /// Whether the run succeeded, and so claimed to have done the task.
    pub fn is_claim(&self) -> bool {
        self.status == Some(RunStatus::Succeeded)
    }

    pub fn is_false_claim(&self) -> bool {
        self.is_claim() && self.grade == Grade::Unresolved
    }
}

pub struct Results {
    path: PathBuf,
    /// The stored results, oldest first.
    pub lines: Vec<TrialResult>,
    pub warnings: Vec<String>,
    /// Whether a crash has cut the last line short.
    is_torn: bool,
}

impl Results {
    pub fn read(paths: &EvalPaths) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let path = paths.results.join("results.jsonl");
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = Vec::new();
        let mut warnings = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let place = || format!("{}:{number}", path.display());
            match (serde_json::from_str(line), serde_json::from_str(line)) {
                (Ok(Version { format }), _) if format > FORMAT => {
                    bail!(
                        "{} has format {format}, which is newer than this flow knows; upgrade flow",
                        place()
                    )
                }
                (_, Ok(result)) => lines.push(result),
                _ if line.trim().is_empty() => {}
                _ => warnings.push(format!("{} is damaged, and is passed over", place())),
            }
        }
        Ok(Self {
            is_torn: !text.is_empty() && !text.ends_with('\n'),
            path,
            lines,
            warnings,
        })
    }

    /// Appends a result, which is on the disk when this returns.
    pub fn add(&mut self, result: TrialResult) -> Result<()> {
        let start = if self.is_torn { "\n" } else { "" };
        let line = format!("{start}{}\n", serde_json::to_string(&result)?);
        let write = || {
            let mut file = File::options().append(true).create(true).open(&self.path)?;
            file.write_all(line.as_bytes())?;
            file.sync_data()
        };
        let written = write();
        self.is_torn = written.is_err();
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        self.lines.push(result);
        Ok(())
    }
}
