//! Listing the runs of a machine, and telling which of several a command means.

use crate::support::Sandbox;
use insta::assert_snapshot;
use serde_json::{Value, json};

const HISTORY: &str = "../home/.local/state/flow/history.jsonl";

/// Each run of `job`, here or in `../other`, costs 25 cents.
fn with_costs() -> Sandbox {
    let init = json!({"type": "system", "subtype": "init", "session_id": "one"});
    let result = json!({
        "type": "result",
        "subtype": "success",
        "result": "Done",
        "total_cost_usd": 0.25,
        "model_usage_since_last_result": {"m": {"costUSD": 0.25}},
    });
    let sandbox = Sandbox::new()
        .stand_in("claude", &format!("echo '{init}'; echo '{result}'"))
        .job("steps.work = { role = 'reader', prompt = 'Do {{ task }}' }");
    sandbox.sh("cp -R . ../other");
    sandbox
}

fn all(sandbox: &Sandbox, flags: &[&str]) -> Value {
    let args = [&["runs", "--all", "--json"], flags].concat();
    sandbox.run(&args).code(0).json()
}

fn each(list: &Value, key: &str) -> Value {
    let runs = list["runs"].as_array().unwrap();
    runs.iter().map(|run| run[key].clone()).collect()
}

#[test]
fn every_projects_runs_are_listed_and_their_costs_outlive_clean() {
    let sandbox = with_costs().file("../other/ask.toml", "steps.approval.gate = 'Go?'");
    sandbox.run(&["run", "job", "one"]).code(0);
    sandbox
        .run(&["-C", "../other", "run", "job", "two"])
        .code(0);
    sandbox.run(&["-C", "../other", "run", "ask.toml"]).code(3);
    sandbox.run(&["clean"]).code(0);
    // It may get the id of the removed one.
    sandbox.run(&["run", "job", "one"]).code(0);

    let listed = sandbox.run(&["runs", "--all", "--since", "7d"]).code(0);
    let columns = regex::Regex::new(" {2,}").unwrap();
    assert_snapshot!(columns.replace_all(&listed.normal_stdout(), " | "), @r"
    project | [RUN] | succeeded | job | [TIME] | $0.25 | removed
    other | [RUN] | succeeded | job | [TIME] | $0.25
    other | [RUN] | paused | ask | [TIME] | waits for you at approval
    project | [RUN] | succeeded | job | [TIME] | $0.25
    Total: 4 runs, $0.75
    ");
    let list = all(&sandbox, &[]);
    assert_eq!(list["cost"], 0.75);
    assert_eq!(list["cost_complete"], true);
    assert_eq!(each(&list, "removed"), json!([true, false, false, false]));
    assert_eq!(list["runs"][2]["waiting"], json!(["approval"]));
    assert_eq!(list["runs"][2]["project"], json!(sandbox.path("../other")));

    sandbox.sh("rm -r ../other");
    assert_eq!(all(&sandbox, &[])["cost"], 0.75);
}

#[test]
fn since_leaves_out_runs_that_ended_earlier() {
    let sandbox = with_costs();
    sandbox.run(&["run", "job", "old"]).code(0);
    let dates = regex::Regex::new(r"\d{4}-\d\d-\d\dT").unwrap();
    for file in [sandbox.run_dir().join("journal.jsonl"), HISTORY.into()] {
        sandbox.write(
            &file,
            &*dates.replace_all(&sandbox.read(&file), "2020-01-01T"),
        );
    }
    sandbox.run(&["run", "job", "new"]).code(0);
    sandbox
        .run(&["runs", "--since", "7d"])
        .stdout_has("-new")
        .never_says("-old");
    let here = sandbox.run(&["runs", "--since", "7d", "--json"]).json();
    assert_eq!(here.as_array().unwrap().len(), 1);
    sandbox.run(&["clean"]).code(0);
    assert_eq!(all(&sandbox, &["--since", "7d"])["cost"], 0.25);
    assert_eq!(all(&sandbox, &[])["cost"], 0.5);
    sandbox
        .run(&["runs", "--since", "lately"])
        .code(2)
        .stderr_has("is not a duration");
}

#[test]
fn a_crashed_run_and_one_from_before_the_history_keep_their_cost() {
    let job = "steps.work = { role = 'reader', prompt = 'Do {{ task }}' }\n\
        steps.crash = { needs = 'work', run = 'touch $SANDBOX/started; await never' }";
    let sandbox = with_costs().job(job);
    let mut run = sandbox.spawn(&["run", "job", "crash"]);
    run.wait_until("it is paid for", || sandbox.exists("../started"));
    let from_afar = || {
        let args = ["-C", "../other", "runs", "--all", "--json"];
        sandbox.run(&args).code(0).json()
    };
    assert_eq!(each(&from_afar(), "status"), json!(["running"]));
    assert!(run.kill());
    assert_eq!(from_afar()["cost"], 0.25);

    std::fs::remove_file(sandbox.path(HISTORY)).unwrap();
    assert_eq!(all(&sandbox, &[])["cost"], 0.25);
    sandbox.run(&["clean", "--yes"]).code(0);
    assert_eq!(from_afar()["cost"], 0.25);
    assert_eq!(each(&from_afar(), "status"), json!(["interrupted"]));
}

#[test]
fn the_history_takes_many_writers_and_survives_damaged_and_newer_lines() {
    let damage = b"\xff\xfe\n{\"format\":2,\"what\":\"later\"}\n\r\n{\"format\":1,\"id\":\"cut sh";
    let sandbox = with_costs().file(HISTORY, damage);
    let runs: Vec<_> = (0..8)
        .map(|_| sandbox.spawn(&["run", "job", "x"]))
        .collect();
    for run in runs {
        run.wait().code(0);
    }
    sandbox.sh("rm -r .flow/runs");
    let listed = sandbox
        .run(&["runs", "--all"])
        .code(0)
        .stdout_has("Total: 8 runs, $2.00");
    assert_snapshot!(listed.normal_stderr(), @r"
    warning: runs may be missing, since these lines of [SANDBOX]/home/.local/state/flow/history.jsonl are damaged: 1, 4
    warning: runs may be missing, since these lines of [SANDBOX]/home/.local/state/flow/history.jsonl are written by a newer flow: 2
    ");
}

#[test]
fn a_history_that_cannot_be_written_fails_no_run_and_loses_no_cost() {
    let sandbox = with_costs()
        .file("../home/.local/state/flow", "")
        .playbook("free", "steps.a.run = 'true'");
    sandbox.run(&["run", "free"]).code(0).never_says("warning");
    sandbox.run(&["clean"]).code(0);
    sandbox
        .run(&["run", "job", "paid"])
        .code(0)
        .stderr_has("may miss this run's cost");
    sandbox.run(&["clean"]).code(2).stderr_has("history.jsonl");
    assert_eq!(sandbox.status()["cost"], 0.25);
}

#[test]
fn a_rehearsal_is_not_in_the_history() {
    let sandbox = Sandbox::new();
    sandbox.run(&["run", "solo", "--rehearse"]).code(0);
    sandbox.run(&["runs", "--all"]).stdout_is("Total: 0 runs\n");
}

fn gated(gate: &str, step: &str) -> String {
    format!(
        "roles.worker.tools = ['read', 'edit']\nsteps.{gate}.gate = 'Go?'\n\
         steps.{step} = {{ needs = '{gate}', role = 'worker', prompt = 'Do {{{{ task }}}}' }}"
    )
}

#[test]
fn among_branch_runs_a_command_with_no_run_acts_only_if_one_can_be_meant() {
    let sandbox = Sandbox::new()
        .playbook("job", &gated("approval", "work"))
        .playbook("odd", &gated("consent", "toil"))
        .agent("echo made > made")
        .git();
    let odd = sandbox.detach(&["run", "odd", "odd", "--branch"]);
    let first = sandbox.detach(&["run", "job", "first", "--branch"]);
    let second = sandbox.detach(&["run", "job", "second", "--branch"]);
    odd.wait_at("consent");
    first.wait_at("approval");
    second.wait_at("approval");
    sandbox
        .run(&["runs"])
        .stdout_has("waits for you at consent")
        .stdout_has("flow/first");

    for command in [
        &["stop"][..],
        &["undo"],
        &["resume"],
        &["answer", "no=approve"],
    ] {
        let refusal = sandbox.run(command).code(2).stderr;
        for run in [&odd, &first, &second] {
            assert!(refusal.contains(&run.id), "{refusal}");
        }
    }
    for command in [&["answer", "approval=approve"][..], &["tell", "work", "hi"]] {
        sandbox
            .run(command)
            .code(2)
            .stderr_has(&first.id)
            .stderr_has(&second.id)
            .never_says(&odd.id);
    }
    assert_eq!(sandbox.status()["id"], second.id);

    sandbox.run(&["stop", "first"]).code(0);
    let resumed = sandbox.detach(&["resume"]);
    assert_eq!(resumed.id, first.id);

    sandbox.run(&["tell", "toil", "mind the gap"]).code(0);
    sandbox.run(&["answer", "consent=approve"]).code(0);
    assert_eq!(odd.wait(), "succeeded");
    assert!(sandbox.read("../toil.1.brief").contains("mind the gap"));
    first.wait_at("approval");
    second.wait_at("approval");
}
