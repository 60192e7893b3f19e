//! `flow watch`, with a script in the place of `gh`.

use crate::bench::{Bench, Running, flow, row, seconds};
use crate::waiting::{SETTLING, cpu_row};
use serde_json::{Value, json};
use std::process::Command;
use std::time::{Duration, Instant};

/// It notes each call as one byte. `$HOME/issues` has a line of issues, and one of pull requests.
const GH: &str = r#"#!/bin/sh
printf . >> "$HOME/calls"
printf 'HTTP/2.0 200 OK\n\n'
case $2 in
  graphql) read -r query; { read -r issues; read -r pulls; } < "$HOME/issues"
    echo '{"data": {"viewer": {"login": "me"}, "repository": {"issues": {"nodes": ['"$issues"']},
      '"$pulls"' "issue": {"userContentEdits": {"nodes": []}}, "pullRequest": {"reviewThreads": {}}}}}' ;;
  */events*) echo '[{"id": 1, "event": "labeled", "actor": {"login": "me"}, "label": {"name": "flow"},
    "created_at": "2020-01-01T00:00:00Z"}]' ;;
  */comments*|*/reviews*|*/commits/*|*/pulls\?*) echo '[]' ;;
  */pulls/*) echo '{"state": "open", "head": {"ref": "work"}, "base": {"ref": "work"}}' ;;
  *) echo '{"full_name": "a/b", "title": "Work", "state": "open", "labels": [{"name": "flow"}]}' ;;
esac
"#;

fn project(settings: &str, issues: u32) -> Bench {
    let bench = Bench::new();
    bench.write(
        ".flow/config.toml",
        &format!("[watch]\nlabels.flow = 'job'\n{settings}"),
    );
    bench.write(".flow/playbooks/job.toml", "steps.a.run = 'true'");
    bench.write("../bin/gh", GH);
    list(&bench, issues);
    bench.commit();
    bench.sh(
        "chmod +x ../bin/gh; git config user.name b; git config user.email b@localhost
        git init -q --bare ../origin.git; git remote add origin git@github.com:a/b
        git config url.$HOME/origin.git.insteadOf git@github.com:a/b; git push -q origin HEAD HEAD:refs/heads/work",
    );
    bench
}

fn watcher(bench: &Bench) -> Command {
    let mut command = bench.command(&[flow(), "watch", "--no-sandbox"]);
    command.env(
        "PATH",
        format!("{}:/usr/bin:/bin", bench.path("../bin").display()),
    );
    command
}

/// Each issue's pull request has 100 more as its number.
fn list(bench: &Bench, count: u32) {
    let item = |number: u32| json!({ "number": number, "updatedAt": "2020-01-01T00:00:00Z" });
    let issues = Vec::from_iter((1..=count).map(|it| item(it).to_string())).join(",");
    let pulls: String = (101..=100 + count)
        .map(|it| format!("\"p{it}\": {},", item(it)))
        .collect();
    bench.write("../issues", &format!("{issues}\n{pulls}\n"));
}

/// Writes the pull requests into the watcher's memory, which spares fifty runs.
pub fn idle_look() {
    let bench = project("budget = 0", 50);
    let look = || {
        let before = calls(&bench);
        assert!(watcher(&bench).arg("--once").status().unwrap().success());
        calls(&bench) - before
    };
    look();
    let mut folders = bench.path("../.local/state/flow/watch").read_dir().unwrap();
    let file = folders.next().unwrap().unwrap().path().join("memory.json");
    let mut memory: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    for issue in 1..=50 {
        let (pull, claim) = (
            json!({ "number": issue + 100, "url": "" }),
            json!({ "event": "1", "may_start": false }),
        );
        memory["tickets"][issue.to_string()] = json!({ "pull": pull, "claim": claim });
    }
    std::fs::write(file, memory.to_string()).unwrap();
    assert!(look() > 250);
    // The request for the rate limit does not count against it.
    let requests = look() - 1;
    let work = "Requests of `flow watch --once` at 50 unchanged issues and 50 pull requests";
    row(
        [work, &requests.to_string(), "", "", "at most 5"],
        requests <= 5,
    );
}

fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(900),
            "the watcher has stalled"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn calls(bench: &Bench) -> u64 {
    bench
        .path("../calls")
        .metadata()
        .map_or(0, |file| file.len())
}

pub fn looks() {
    let bench = project("every = '8s'", 0);
    let running = Running::of(&mut watcher(&bench));
    wait_until(|| calls(&bench) == 3);
    std::thread::sleep(SETTLING);
    cpu_row("of `flow watch` between looks", &running.processes());
    list(&bench, 1);
    wait_until(|| calls(&bench) > 3);
    let started = Instant::now();
    wait_until(|| bench.has_recorded("started"));
    let time = started.elapsed().as_secs_f64();
    let work = "From the look that finds a label to the run's first step";
    row([work, &seconds(time), "", "", "within 2 s"], time < 2.0);
    drop(running);

    // With no budget the issues all wait. The first look takes five calls for each.
    let bench = project("every = '1ms'\nbudget = 0", 50);
    let running = Running::of(&mut watcher(&bench));
    let megabytes_after = |looks: u64| {
        wait_until(|| calls(&bench) >= 252 + looks);
        running.megabytes()
    };
    let (early, late) = (megabytes_after(100), megabytes_after(10_000));
    let work = "Peak memory of `flow watch` after 10,000 looks at 50 issues";
    let cells = [
        format!("{late:.1} MB"),
        format!("after 100: {early:.1} MB"),
        format!("{:.2}×", late / early),
    ];
    row(
        [work, &cells[0], &cells[1], &cells[2], "at most 1.02×"],
        late / early <= 1.02,
    );
}
