//! A project, a Temporal server on loopback, and workers that each have a home of their own.

use crate::support::{Background, Sandbox, free_address};
use serde_json::Value;
use std::net::SocketAddr;

pub const RUN: &[&str] = &["run", "job", "--workers"];
pub const ONE_WRITER: &str = "steps.a = { role = 'worker', prompt = 'Go', edit = 'out' }";

pub struct Temporal {
    pub address: SocketAddr,
    settings: Vec<String>,
    process: Option<Background>,
    home: Sandbox,
}

impl Temporal {
    /// `settings` are those of its dynamic configuration.
    pub fn start(settings: &[&str]) -> Self {
        let mut server = Self {
            address: free_address(),
            settings: settings.iter().map(ToString::to_string).collect(),
            process: None,
            home: Sandbox::new()
                .tools(&["temporal"])
                .env("TEMPORAL_VERSION_CHECK_DISABLED", "1"),
        };
        server.start_again();
        server
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn start_again(&mut self) {
        let mut command = self.home.command("temporal");
        command
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"])
            .args(["--db-filename", "temporal.db"])
            .args(["--port", &self.address.port().to_string()]);
        for setting in &self.settings {
            command.args(["--dynamic-config-value", setting]);
        }
        let mut process = self.home.start(&mut command, b"");
        process.wait_until("Temporal answers", || {
            let describe = ["operator", "namespace", "describe", "-n", "default"];
            self.ask(&describe).is_some()
        });
        self.process = Some(process);
    }

    /// What Temporal's own program prints, if it succeeds.
    pub fn ask(&self, args: &[&str]) -> Option<String> {
        let mut command = self.home.command("temporal");
        command
            .args(args)
            .args(["--address", &self.address.to_string()]);
        let outcome = self.home.start(&mut command, b"").wait();
        outcome.status.success().then_some(outcome.stdout)
    }
}

pub struct Fleet {
    pub project: Sandbox,
    pub server: Temporal,
    agent: String,
}

pub struct Worker {
    pub process: Background,
    pub machine: Sandbox,
}

impl Fleet {
    /// `agent` is the workers' script. It has its worker's name in `$WORKER`, and the project's `$SANDBOX`.
    pub fn new(project: Sandbox, agent: &str) -> Self {
        let server = Temporal::start(&[]);
        let project = project
            .agent("touch $SANDBOX/ran-at-home")
            .env("TEMPORAL_ADDRESS", &server.address.to_string())
            .git();
        Self {
            project,
            server,
            agent: agent.into(),
        }
    }

    /// How long the run lets a worker be silent.
    pub fn worker_timeout(self, time: &str) -> Self {
        let path = "../home/.config/flow/config.toml";
        let config = self.project.read(path) + &format!("[machine]\nworker_timeout = '{time}'");
        self.project.write(path, config);
        self
    }

    pub fn machine(&self, name: &str) -> Sandbox {
        Sandbox::new()
            .agent(&self.agent)
            .env("SANDBOX", self.project.path("..").to_str().unwrap())
            .env("WORKER", name)
            .env("TEMPORAL_ADDRESS", &self.server.address.to_string())
    }

    pub fn worker(&self, name: &str) -> Worker {
        Worker::on(self.machine(name), &[])
    }

    /// Starts the playbook `job`, and returns once a script has made `$SANDBOX/started`.
    pub fn run_until_started(&self) -> Background {
        let mut flow = self.project.spawn(RUN);
        flow.wait_until("the agent has started", || {
            self.project.exists("../started")
        });
        flow
    }

    /// The latest run's events of one kind.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let journal = self
            .project
            .read(self.project.run_dir().join("journal.jsonl"));
        let events = journal
            .lines()
            .map(|line| serde_json::from_str(line).unwrap());
        events
            .filter(|event: &Value| event["event"] == kind)
            .collect()
    }
}

impl Worker {
    pub fn on(machine: Sandbox, flags: &[&str]) -> Self {
        let mut process = machine.spawn(&[&["worker", "--no-sandbox"], flags].concat());
        process.wait_for_stderr("at a time from the queue");
        Self { process, machine }
    }

    /// What runs call it.
    pub fn name(&self) -> String {
        let said = self.process.stderr();
        said.split(' ').nth(1).unwrap().into()
    }

    pub fn has_agents(&self) -> bool {
        let mut processes = self.machine.processes().into_iter();
        processes.any(|(_, name)| name != "flow")
    }
}
