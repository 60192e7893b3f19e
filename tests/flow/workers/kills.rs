//! Seeded kills of the workers, the run and the server.

use super::fleet::{Fleet, RUN, Worker};
use crate::support::{Sandbox, wait_until};
use indoc::indoc;
use std::time::Duration;

const PARTS: usize = 12;
const PLAYBOOK: &str = indoc! {"
    [steps.build]
    role = 'worker'
    for_each = 'range(12) | list'
    prompt = 'Build'
    edit = 'parts/{{ item }}'
    accept = { run = 'grep -q checked parts/{{ item }}' }
    retries = 20

    [steps.join]
    role = 'worker'
    needs = 'build'
    prompt = 'Join'
    retries = 20
"};

/// Each part needs rework. It appends, so that work which landed twice would show.
const AGENT: &str = indoc! {r#"
    [ $FLOW_STEP != join ] || { cat parts/* >> all; exit; }
    part=parts/$(sed -n 's/.*parts\/\([0-9][0-9]*\).*/\1/p' "$SANDBOX/$FLOW_STEP.$FLOW_ATTEMPT.brief" | head -1)
    mkdir -p parts
    if [ -e $part ]; then echo checked >> $part; else echo written >> $part; fi
"#};

fn journal_lines(project: &Sandbox) -> usize {
    let runs = project
        .path(".flow/runs")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let journals =
        runs.filter_map(|run| std::fs::read_to_string(run.path().join("journal.jsonl")).ok());
    journals.map(|journal| journal.lines().count()).sum()
}

/// Gives how often it has killed a worker, the run and the server.
fn play(seed: u64) -> [usize; 3] {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut fleet = Fleet::new(Sandbox::new().job(PLAYBOOK), AGENT).worker_timeout("4s");
    let start_worker = |fleet: &Fleet| Worker::on(fleet.machine("any"), &["--slots", "2"]);
    let mut workers = [start_worker(&fleet), start_worker(&fleet)];
    let mut flow = fleet.project.spawn(RUN);
    let mut victims = [0, 0, 1, 1, 1, 2];
    rng.shuffle(&mut victims);
    let mut kills = [0; 3];
    for victim in victims {
        let target = journal_lines(&fleet.project) + rng.usize(4..30);
        wait_until("the instant has come", || {
            journal_lines(&fleet.project) >= target || !flow.is_running()
        });
        std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
        if !flow.is_running() {
            break;
        }
        kills[victim] += 1;
        match victim {
            0 => {
                let worker = &mut workers[rng.usize(..2)];
                worker.process.kill();
                wait_until("its agents are gone", || {
                    worker.machine.processes().is_empty()
                });
                *worker = start_worker(&fleet);
            }
            1 => {
                flow.kill();
                if fleet.project.status_so_far()["status"] != "succeeded" {
                    flow = fleet.project.spawn(&["resume"]);
                }
            }
            _ => {
                fleet.server.kill();
                fleet.server.start_again();
            }
        }
    }
    let outcome = flow.wait();
    let project = &fleet.project;
    assert_eq!(
        project.status()["status"],
        "succeeded",
        "seed {seed}\n{outcome:?}"
    );
    assert_eq!(
        project.read("all"),
        "written\nchecked\n".repeat(PARTS),
        "seed {seed}"
    );
    let passed = fleet
        .events("ended")
        .into_iter()
        .filter(|event| event["outcome"] == "passed");
    let mut steps: Vec<_> = passed.map(|event| event["step"].to_string()).collect();
    let count = steps.len();
    steps.sort();
    steps.dedup();
    assert_eq!(steps.len(), count, "seed {seed}: a step passed twice");
    wait_until("no agent is left", || {
        !workers.iter().any(Worker::has_agents)
    });
    kills
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn kills_lose_nothing_and_land_nothing_twice() {
    let rounds = std::env::var("FLOW_KILLS").map_or(3, |kills| kills.parse::<u64>().unwrap() / 6);
    let kills: Vec<_> = (0..rounds).map(play).collect();
    for victim in 0..3 {
        assert!(kills.iter().any(|round| round[victim] > 0), "{kills:?}");
    }
}
