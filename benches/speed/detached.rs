//! Runs in the background, alone and ten at once.

use crate::bench::{Bench, compare, flow, median, ratio_row, row, seconds};
use crate::processes::Processes;
use crate::waiting::{SETTLING, cpu_row};
use std::process::Stdio;
use std::time::{Duration, Instant};

const WRITER: &str = "roles.r.tools = ['read', 'edit']\n\
    steps.a = { role = 'r', prompt = 'Go', env.WORK = 'sleep 2; echo $FLOW_RUN > made' }";

/// A hundred files, and room for `max_agents`.
fn small_repo(playbook: &str, max_agents: usize) -> Bench {
    let bench = Bench::new();
    bench.write("job.toml", playbook);
    for number in 0..100 {
        bench.write(&format!("src/{number}.txt"), &format!("{number}\n"));
    }
    bench.commit();
    bench.sh("git config user.name b; git config user.email b@localhost");
    // How much memory is free must not decide how many agents work.
    let config = format!("machine.max_agents = {max_agents}\nlimits.safe_below = '0 B'\n");
    bench.write("../.config/flow/config.toml", &config);
    bench
}

/// Gives the run's id.
fn detach(bench: &Bench, flags: &[&str]) -> String {
    let mut command = bench.command(&[&[flow(), "run", "job.toml", "--detach"], flags].concat());
    let output = command.stdout(Stdio::piped()).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub fn start() {
    let bench = small_repo(&format!("{WRITER}\nconfirm = true"), 1);
    for (place, flags) in [("in the checkout", &[][..]), ("on a branch", &["--branch"])] {
        let measure = |_| {
            let started = Instant::now();
            let id = detach(&bench, flags);
            let time = started.elapsed().as_secs_f64();
            bench.time(&[flow(), "stop", &id]);
            time
        };
        let time = median((0..21).map(measure).collect());
        let work = format!("`flow run --detach` {place}, until it returns");
        row([&work, &seconds(time), "", "", "under 0.2 s"], time < 0.2);
    }
}

pub fn ten_at_once() {
    let bench = small_repo(WRITER, 10);
    let at_once = |runs: usize| {
        let started = Instant::now();
        let start = |_| {
            let mut command = bench.command(&[flow(), "run", "job.toml", "--branch"]);
            command.spawn().unwrap()
        };
        let children: Vec<_> = (0..runs).map(start).collect();
        for mut child in children {
            assert!(child.wait().unwrap().success());
        }
        let time = started.elapsed().as_secs_f64();
        bench.sh(&format!(
            "branches=$(git branch --list 'flow/*'); test $(echo $branches | wc -w) = {runs}; \
             git branch -D $branches"
        ));
        // No round gets the trees that another has left warm.
        bench.time(&[flow(), "clean"]);
        time
    };
    let [ten, one] = compare(5, [&|| at_once(10), &|| at_once(1)]);
    let work = "Ten branch runs of a two-second agent, at once";
    ratio_row(work, ten, "one run", one, 1.5);
}

pub fn waiting() {
    let at_gate = format!("{WRITER}\nconfirm = true");
    for (what, playbook, event) in [
        ("at a gate", at_gate.as_str(), "asked"),
        ("for a place", WRITER, "crowded"),
    ] {
        let bench = small_repo(playbook, 1);
        let only_place = "../.local/state/flow/agents/1";
        bench.write(only_place, "");
        let place = std::fs::File::open(bench.path(only_place)).unwrap();
        place.lock().unwrap();

        let id = detach(&bench, &["--branch"]);
        while !bench.has_recorded(event) {
            assert!(!bench.has_recorded("finished"), "the run ended early");
            std::thread::sleep(Duration::from_millis(10));
        }
        std::thread::sleep(SETTLING);
        let processes = Processes::detached_in(&bench.path(""));
        cpu_row(&format!("of a detached run that waits {what}"), &processes);
        let megabytes = processes.megabytes();
        let size = format!("{megabytes:.1} MB");
        row(
            ["Its peak memory", &size, "", "", "under 20 MB"],
            megabytes < 20.0,
        );
        bench.time(&[flow(), "stop", &id]);
    }
}
