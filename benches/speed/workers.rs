//! What it costs to send attempts through Temporal's development server, on this machine.

use crate::bench::{Bench, Running, compare, ratio_row, row, seconds};
use crate::processes::Processes;
use crate::relay::Relay;
use std::net::TcpListener;
use std::sync::LazyLock;
use std::time::Duration;

/// The binary to measure: `FLOW_WORKERS_BINARY` if the usual one lacks the feature `temporal`.
fn flow() -> &'static str {
    static GIVEN: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::var("FLOW_WORKERS_BINARY").ok());
    GIVEN.as_deref().unwrap_or(crate::bench::flow())
}

const TEMPORAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/bin/temporal");
const PROVIDER: &str = "provider = 'script'\nproviders.script.command = ['sh', '-c', 'eval \"$WORK\"']\n\
                        [limits]\nsafe_below = '0 B'\nabort_below = '0 B'\n";

struct Fleet {
    workers: Vec<Running>,
    server: Running,
    address: String,
    bench: Bench,
}

impl Fleet {
    fn start(files: usize, workers: usize) -> Self {
        let bench = Bench::new();
        let mut random = fastrand::Rng::with_seed(1);
        for file in 0..files {
            let lines = (0..100).map(|line| format!("Line {line}: {:x}\n", random.u64(..)));
            bench.write(
                &format!("src/{}/{file}", file / 50),
                &lines.collect::<String>(),
            );
        }
        bench.commit();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let address = format!("127.0.0.1:{port}");
        let start = format!(
            "TEMPORAL_VERSION_CHECK_DISABLED=1 exec '{TEMPORAL}' server start-dev --headless --ip 127.0.0.1 --port {port} --db-filename ../temporal.db"
        );
        let server = Running::of(&mut bench.command(&["sh", "-c", &start]));
        bench.sh(&format!(
            "until '{TEMPORAL}' operator namespace describe -n default --address {address}; do sleep 0.1; done"
        ));
        let mut fleet = Self {
            workers: Vec::new(),
            server,
            address,
            bench,
        };
        let start_worker = |number| fleet.worker(&format!("{number}"), &fleet.address, "flow");
        fleet.workers = (0..workers).map(start_worker).collect();
        fleet
    }

    fn worker(&self, name: &str, address: &str, queue: &str) -> Running {
        let home = format!("../worker-{name}");
        self.bench
            .write(&format!("{home}/.config/flow/config.toml"), PROVIDER);
        let words = [
            flow(),
            "worker",
            "--no-sandbox",
            "--slots",
            "5",
            "--queue",
            queue,
        ];
        let mut command = self.bench.command(&words);
        Running::of(
            command
                .env("HOME", self.bench.path(&home))
                .env("TEMPORAL_ADDRESS", address),
        )
    }

    fn time(&self, flags: &[&str]) -> f64 {
        let address = format!("TEMPORAL_ADDRESS={}", self.address);
        self.bench
            .time(&[&["env", &address, flow(), "run", "job.toml"], flags].concat())
    }
}

pub fn overhead() {
    let fleet = Fleet::start(1000, 1);
    fleet.bench.write(
        "job.toml",
        "roles.writer.tools = 'edit'\n[steps.a]\nrole = 'writer'\nprompt = 'Go'\nedit = 'src'\n\
         env.WORK = 'for file in $(seq 0 9); do echo more >> src/0/$file; done'\n",
    );
    let cold = fleet.time(&["--workers"]);
    let [remote, local] = compare(9, [&|| fleet.time(&["--workers"]), &|| fleet.time(&[])]);
    let beside = format!("a local one {}", seconds(local));
    let work = "A whole run of one attempt on a warm worker, among 1,000 files";
    row(
        [work, &seconds(remote), &beside, "", "at most 0.5 s more"],
        remote - local <= 0.5,
    );
    println!(
        "| The same on a worker that has yet to get the repo | {} | | | | |",
        seconds(cold)
    );

    // Another queue, so that the meter's delay is in no other figure.
    let relay = Relay::to(fleet.address.parse().unwrap());
    let _metered = fleet.worker("metered", &relay.address.to_string(), "metered");
    let carried = || {
        fleet.time(&["--workers", "--queue", "metered"]);
        relay.bytes_carried() as f64 / 1e3
    };
    let first = carried();
    let second = carried() - first;
    let work = "What a warm worker sends and gets for it, with ten files changed";
    let beside = format!("with the repo {first:.0} KB");
    row(
        [work, &format!("{second:.0} KB"), &beside, "", "kilobytes"],
        second < 100.0,
    );
}

pub fn fleet() {
    const ATTEMPTS: usize = 200;
    let fleet = Fleet::start(100, 4);
    fleet.bench.write(
        "job.toml",
        &format!(
            "roles.writer.tools = 'edit'\n[steps.a]\nrole = 'writer'\nprompt = 'Go'\nfor_each = 'range({ATTEMPTS}) | list'\n\
             edit = 'out/{{{{ item }}}}'\nenv.WORK = 'sleep 5; mkdir -p out; echo done > out/{{{{ item }}}}'\n"
        ),
    );
    let cpu = |processes: Processes| processes.cpu_nanoseconds() as f64 / 1e9;
    let before = cpu(fleet.server.processes());
    let address = format!("TEMPORAL_ADDRESS={}", fleet.address);
    let timed = [
        "time",
        "-o",
        "../used",
        "-f",
        "%U %S",
        "env",
        &address,
        flow(),
        "run",
        "job.toml",
        "--workers",
    ];
    let time = fleet.bench.time(&timed);
    let server = cpu(fleet.server.processes()) - before;
    let used = std::fs::read_to_string(fleet.bench.path("../used")).unwrap();
    let run: f64 = used
        .split_whitespace()
        .map(|part| part.parse::<f64>().unwrap())
        .sum();
    let work = "200 five-second attempts on four workers of five slots";
    ratio_row(work, time, "the ideal", 50.0, 1.2);
    for (whose, total) in [("run's", run), ("server's", server)] {
        println!(
            "| The {whose} CPU time for each | {} | | | | |",
            seconds(total / ATTEMPTS as f64)
        );
    }

    std::thread::sleep(Duration::from_secs(1));
    let megabytes = fleet
        .workers
        .iter()
        .map(Running::megabytes)
        .fold(0.0, f64::max);
    let work = "A worker's peak memory, once idle after that";
    row(
        [work, &format!("{megabytes:.1} MB"), "", "", "under 50 MB"],
        megabytes < 50.0,
    );
}
