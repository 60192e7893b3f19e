//! A folder to measure in, and how to measure.

use crate::processes::Processes;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// The binary to measure: `FLOW_BINARY`, or the one that cargo built.
pub fn flow() -> &'static str {
    static GIVEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("FLOW_BINARY").ok());
    GIVEN.as_deref().unwrap_or(env!("CARGO_BIN_EXE_flow"))
}

pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        bench.write(
            ".flow/config.toml",
            "provider = 'script'\nproviders.script.command = ['sh', '-c', 'eval \"$WORK\"']\n",
        );
        bench
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("project").join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    pub fn bytes_under(&self, path: &str) -> u64 {
        bytes_under(&self.path(path))
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(self.path(""))
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    /// The seconds that a command takes to succeed.
    pub fn time(&self, words: &[&str]) -> f64 {
        let mut command = self.command(words);
        let started = Instant::now();
        assert!(command.status().unwrap().success(), "{words:?}");
        started.elapsed().as_secs_f64()
    }

    pub fn sh(&self, script: &str) {
        self.time(&["sh", "-ec", script]);
    }

    /// Makes the project a git repo, and commits the files written so far.
    pub fn commit(&self) {
        // git reads any file that is as new as its index.
        std::thread::sleep(Duration::from_secs(2));
        self.sh("git init -q; git add .");
        self.sh("git -c user.name=b -c user.email=b@localhost \
             -c maintenance.auto=false commit -qm Files");
    }

    /// Starts a run, and returns once its journal holds `event`.
    pub fn run_until(&self, event: &str, flags: &[&str]) -> Running {
        _ = std::fs::remove_dir_all(self.path(".flow/runs"));
        let mut running = Running(
            self.command(&[&[flow(), "run", "job.toml", "--wait"], flags].concat())
                .spawn()
                .unwrap(),
        );
        while !self.has_recorded(event) {
            assert!(
                running.0.try_wait().unwrap().is_none(),
                "the run ended early"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        running
    }

    /// Starts a server, and gives the rest of the line in which it prints `sign`.
    pub fn start_until(&self, words: &[&str], sign: &str) -> (Running, String) {
        let mut child = self.command(words).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let mut lines = lines.map(Result::unwrap);
        let rest = lines.find_map(|line| Some(line.split_once(sign)?.1.to_owned()));
        (Running(child), rest.unwrap())
    }

    pub fn has_recorded(&self, event: &str) -> bool {
        self.journal().contains(&format!("\"event\":\"{event}\""))
    }

    /// Of the only run.
    pub fn journal(&self) -> String {
        let runs = self
            .path(".flow/runs")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        runs.filter_map(|run| std::fs::read_to_string(run.path().join("journal.jsonl")).ok())
            .collect()
    }
}

fn bytes_under(path: &Path) -> u64 {
    let metadata = path.symlink_metadata().unwrap();
    if metadata.is_dir() {
        path.read_dir()
            .unwrap()
            .map(|entry| bytes_under(&entry.unwrap().path()))
            .sum()
    } else {
        metadata.len()
    }
}

pub struct Running(Child);

impl Running {
    pub fn of(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn processes(&self) -> Processes {
        Processes::of(self.0.id())
    }

    pub fn megabytes(&self) -> f64 {
        self.processes().megabytes()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Takes the measures in turn, so that each meets the same noise, and gives their medians.
pub fn compare<const N: usize>(rounds: usize, measures: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let all: Vec<[f64; N]> = (0..rounds)
        .map(|_| measures.map(|measure| measure()))
        .collect();
    std::array::from_fn(|at| median(all.iter().map(|round| round[at]).collect()))
}

pub fn seconds(time: f64) -> String {
    if time < 0.1 {
        format!("{:.1} ms", time * 1e3)
    } else {
        format!("{time:.2} s")
    }
}

pub fn row(cells: [&str; 5], is_met: bool) {
    println!(
        "| {} | {} |",
        cells.join(" | "),
        if is_met { "yes" } else { "no" }
    );
}

pub fn ratio_row(work: &str, own: f64, peer: &str, theirs: f64, most: f64) {
    let cells = [
        seconds(own),
        format!("{peer} {}", seconds(theirs)),
        format!("{:.2}×", own / theirs),
        format!("at most {most}×"),
    ];
    row(
        [work, &cells[0], &cells[1], &cells[2], &cells[3]],
        own / theirs <= most,
    );
}
