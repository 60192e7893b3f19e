//! `flow watch`, with a script in the place of `gh`.

use crate::bench::{Bench, Running, flow, row, seconds};
use crate::waiting::{SETTLING, cpu_row};
use std::time::{Duration, Instant};

/// It notes each call as one byte. `$HOME/issues` has the labelled issues, whose labels the user has set.
const GH: &str = r#"#!/bin/sh
printf . >> "$HOME/calls"
printf 'HTTP/2.0 200 OK\n\n'
case $2 in
  graphql) read -r query; read -r issues < "$HOME/issues"
    echo '{"data": {"viewer": {"login": "me"}, "repository": {"issues": {"nodes": ['"$issues"']},
      "issue": {"userContentEdits": {"nodes": []}}}}}' ;;
  */events*) echo '[{"id": 1, "event": "labeled", "actor": {"login": "me"}, "label": {"name": "flow"},
    "created_at": "2020-01-01T00:00:00Z"}]' ;;
  */comments*|*/pulls*) echo '[]' ;;
  *) echo '{"full_name": "a/b", "title": "Work", "state": "open", "labels": [{"name": "flow"}]}' ;;
esac
"#;

fn watcher(settings: &str, issues: u32) -> (Bench, Running) {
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
        git config url.$HOME/origin.git.insteadOf git@github.com:a/b; git push -q origin HEAD",
    );
    let mut command = bench.command(&[flow(), "watch", "--no-sandbox"]);
    let running = Running::of(command.env(
        "PATH",
        format!("{}:/usr/bin:/bin", bench.path("../bin").display()),
    ));
    (bench, running)
}

fn list(bench: &Bench, issues: u32) {
    let issue = |number| format!(r#"{{"number": {number}, "updatedAt": "2020-01-01T00:00:00Z"}}"#);
    bench.write(
        "../issues",
        &(Vec::from_iter((1..=issues).map(issue)).join(",") + "\n"),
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
    let (bench, running) = watcher("every = '8s'", 0);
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
    let (bench, running) = watcher("every = '1ms'\nbudget = 0", 50);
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
