//! The machine's record of every project's runs, which outlives their folders. Each line is a
//! [`RunSummary`], and a run's last line counts.

use super::Run;
use crate::engine::{State, run_proof};
use crate::model::{ProofResult, RunStatus, state_folder};
use anyhow::{Context, Result};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Line<'a> {
    format: u32,
    #[serde(flatten)]
    summary: &'a RunSummary,
}

#[derive(Default)]
pub struct History {
    pub path: PathBuf,
    /// The key is a run's id and start time, since a removed run's id can be used again.
    runs: IndexMap<(String, Timestamp), RunSummary>,
    /// The numbers of the lines that could not be parsed.
    pub damaged_lines: Vec<usize>,
    pub newer_lines: Vec<usize>,
}

impl History {
    pub fn path() -> Result<PathBuf> {
        Ok(state_folder()?.join("history.jsonl"))
    }

    /// Appends a summary. A failed write is only an error if the run has a cost to record.
    pub fn add(summary: &RunSummary) -> Result<()> {
        let write = || {
            let path = Self::path()?;
            let line = serde_json::to_string(&Line {
                format: FORMAT,
                summary,
            })?;
            append(&path, &line).with_context(|| format!("cannot write {}", path.display()))
        };
        match write() {
            Err(_) if summary.cost.is_none() => Ok(()),
            written => written,
        }
    }

    pub fn read() -> Result<Self> {
        let mut history = Self {
            path: Self::path()?,
            ..Self::default()
        };
        match history.read_lines() {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).context(format!("cannot read {}", history.path.display()))
            }
            _ => Ok(history),
        }
    }

    fn read_lines(&mut self) -> io::Result<()> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let lines = BufReader::new(File::open(&self.path)?).split(b'\n');
        for (line, number) in lines.zip(1..) {
            let line = line?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            if line.trim_ascii().is_empty() {
                continue;
            }
            match (serde_json::from_slice(line), serde_json::from_slice(line)) {
                (Ok(Version { format }), _) if format > FORMAT => self.newer_lines.push(number),
                (Ok(_), Ok(summary)) => self.insert(summary),
                _ => self.damaged_lines.push(number),
            }
        }
        Ok(())
    }

    fn insert(&mut self, summary: RunSummary) {
        self.runs
            .insert((summary.id.clone(), summary.began), summary);
    }

    /// Gives the root of each project that has had a run. Some may no longer exist.
    pub fn projects(&self) -> BTreeSet<PathBuf> {
        self.runs.values().map(RunSummary::project).collect()
    }

    /// Gives the current summaries of the runs active since `since`, oldest first. The caller has
    /// just read the `known` runs, which replace their entries or may be missing from the history.
    pub fn runs_since(mut self, since: Timestamp, known: Vec<RunSummary>) -> Vec<RunSummary> {
        for summary in &known {
            self.runs.swap_remove(&(summary.id.clone(), summary.began));
        }
        let recorded = self.runs.into_values();
        let recent = recorded.filter(|summary| summary.is_active_since(since));
        let mut runs: Vec<RunSummary> = recent.map(up_to_date).chain(known).collect();
        runs.retain(|summary| summary.is_active_since(since));
        runs.sort_by_key(|summary| summary.began);
        runs
    }
}

/// Appends a line in one write, so that it cannot be mixed with another process's line.
fn append(path: &Path, line: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    let mut last_byte = *b"\n";
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last_byte, offset)?;
    }
    // A line that a full disk has cut short must not spoil this one.
    let start = if &last_byte == b"\n" { "" } else { "\n" };
    file.write_all(format!("{start}{line}\n").as_bytes())
}

/// Refreshes a recorded summary from the run's own journal, if that is still there.
fn up_to_date(mut recorded: RunSummary) -> RunSummary {
    let run = recorded.run();
    match run.state() {
        Ok(state) if state.clock.began() == recorded.began => return RunSummary::new(&run, &state),
        Ok(_) => recorded.is_removed = true,
        Err(_) => recorded.is_removed = !run.dir.exists(),
    }
    if recorded.status == RunStatus::Running {
        recorded.status = RunStatus::Interrupted;
        recorded.cost_complete = false;
    }
    recorded
}

/// One run, as lists show it. This is a stored format: see docs/journal.md before changing it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSummary {
    pub id: String,
    pub dir: PathBuf,
    pub playbook: String,
    pub status: RunStatus,
    pub undone: bool,
    pub began: Timestamp,
    pub updated: Timestamp,
    pub seconds: f64,
    pub cost: Option<f64>,
    pub cost_complete: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub branch: Option<String>,
    #[serde(default)]
    pub pull_requests: Vec<String>,
    #[serde(default)]
    pub proof: Option<ProofResult>,

    /// The steps that wait for a person's answer.
    #[serde(skip)]
    pub waiting: Vec<String>,
    /// Whether the run waits for a permit, because `machine.max_agents` agents are at work.
    #[serde(skip)]
    pub waits_for_permit: bool,
    /// Whether the run's folder has been removed, so that only the history knows of the run.
    #[serde(skip)]
    pub is_removed: bool,
}

impl RunSummary {
    pub fn new(run: &Run, state: &State) -> Self {
        let may_go_on = matches!(state.status, RunStatus::Running | RunStatus::Paused);
        let asking = state.asking().filter(|_| may_go_on && !state.undone);
        Self {
            id: run.id.clone(),
            dir: run.dir.clone(),
            playbook: state.header.playbook.clone(),
            status: state.status,
            undone: state.undone,
            began: state.clock.began(),
            updated: state.clock.updated(),
            seconds: state.worked_by(Timestamp::now()).as_secs_f64(),
            cost: state.spending.cost,
            cost_complete: state.cost_is_complete(),
            input_tokens: state.spending.input_tokens,
            output_tokens: state.spending.output_tokens,
            branch: state
                .header
                .branch
                .as_ref()
                .map(|branch| branch.name.clone()),
            pull_requests: state
                .branches
                .pull_requests()
                .map(|(_, pull)| pull.url.clone())
                .collect(),
            proof: run_proof(state, None).map(|proof| proof.result),
            waiting: asking.map(|step| state[step].id().into()).collect(),
            waits_for_permit: state.process.reached_agent_limit.is_some(),
            is_removed: false,
        }
    }

    pub fn run(&self) -> Run {
        Run::new(self.dir.clone(), self.id.clone())
    }

    pub fn project(&self) -> PathBuf {
        self.run().project().into()
    }

    pub fn is_active_since(&self, time: Timestamp) -> bool {
        self.status == RunStatus::Running || self.updated >= time
    }
}
