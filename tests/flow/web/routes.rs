//! The server, with no browser.

use super::{Ui, link, project};
use crate::support::Sandbox;
use crate::support::browser::http;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};

#[test]
fn only_the_links_holder_on_this_machine_is_served() {
    let sandbox = project().file("../go", "");
    let mut flow = sandbox.spawn(&["run", "job", "--web", "--wait"]);
    flow.wait_for_stderr("Waiting for");
    let link = link(&flow);
    let (site, token) = link
        .split('#')
        .next()
        .unwrap()
        .split_once("/?token=")
        .unwrap();
    let bearer = format!("Bearer {token}");
    let run = http()
        .get(format!("{site}/api/run?run=job"))
        .header("Authorization", &bearer)
        .call()
        .unwrap()
        .body_mut()
        .read_to_string()
        .unwrap();
    let question = serde_json::from_str::<Value>(&run).unwrap()["questions"][0].take();
    let asked = question["asked"].as_u64().unwrap();
    let answer = |headers: &[(&str, &str)], asked: u64| {
        let request = http()
            .post(format!("{site}/api/act?run=job"))
            .content_type("application/json");
        let shown = json!({"step": "approval", "asked": asked, "digest": question["digest"]});
        let action = json!({"action": "answer", "questions": [shown], "choice": "stop"});
        headers
            .iter()
            .fold(request, |request, (name, value)| {
                request.header(*name, *value)
            })
            .send(action.to_string())
            .unwrap()
            .status()
            .as_u16()
    };
    for path in [
        "/",
        "/?token=",
        "/api/inbox",
        &format!("/?token={}", &token[1..]),
    ] {
        assert_eq!(
            http().get(format!("{site}{path}")).call().unwrap().status(),
            403,
            "{path}"
        );
    }
    assert_eq!(answer(&[], asked), 403);
    assert_eq!(
        answer(
            &[("Authorization", &bearer), ("Origin", "http://example.com")],
            asked
        ),
        403
    );
    assert_eq!(
        answer(
            &[
                ("Authorization", &bearer),
                ("Host", "127.0.0.1.example.com")
            ],
            asked
        ),
        403
    );
    assert_eq!(
        answer(&[("Authorization", &bearer)], asked - 1),
        400,
        "an answer to an earlier question"
    );
    assert_eq!(
        sandbox.sh(&format!("grep -rl {token} .flow ../env || true")),
        ""
    );
    assert_eq!(
        answer(&[("Authorization", &bearer), ("Origin", site)], asked),
        200
    );
    flow.wait().code(4);
}

#[test]
fn no_request_reads_outside_the_runs_folder() {
    let sandbox = project().file("../go", "").file("../secret", "hunter2");
    sandbox.run(&["run", "job"]).code(3);
    sandbox.sh("cd .flow/runs/*job; for name in plan.md logs/plan.1.log logs/plan.1.brief.md summary.txt; do ln -sf $SANDBOX/secret $name; done");
    let ui = sandbox.spawn(&["ui"]);
    let link = link(&ui);
    let (site, token) = link.split_once("/?token=").unwrap();
    for (path, status) in [
        ("inbox", 200),
        ("run?run=job", 200),
        ("changes?run=job&step=plan", 200),
        ("changes?run=job", 200),
        ("report?run=job", 200),
        ("attempt?run=job&step=plan&attempt=1", 200),
        ("brief?run=job&step=plan&attempt=1", 200),
        ("log?run=job&step=plan&attempt=1", 200),
        (
            "log?run=job&step=plan&attempt=1&log=../../../../../secret",
            200,
        ),
        ("copy?run=job", 200),
        ("draft?run=job&step=plan", 400),
        ("run?id=..", 400),
        ("inbox?project=/", 400),
        ("run?run=../..", 400),
        ("attempt?run=job&step=../../../../secret", 400),
    ] {
        let mut response = http()
            .get(format!("{site}/api/{path}"))
            .header("Authorization", format!("Bearer {token}"))
            .call()
            .unwrap();
        assert_eq!(response.status(), status, "{path}");
        assert!(
            !response
                .body_mut()
                .read_to_string()
                .unwrap()
                .contains("hunter2"),
            "{path}"
        );
    }
}

#[test]
fn every_route_that_acts_needs_the_token_and_the_pages_origin() {
    let sandbox = project().file("../go", "");
    sandbox.run(&["run", "job"]).code(3);
    let ui = sandbox.ui(&[]);
    let journal = sandbox.read(sandbox.run_dir().join("journal.jsonl"));
    for (route, body) in [
        ("act?run=job", json!({"action": "stop"})),
        ("act?run=job", json!({"action": "resume"})),
        ("start", json!({"playbook": "job", "place": "checkout"})),
    ] {
        let (url, bearer) = ui.route(route);
        for headers in [
            vec![],
            vec![("Authorization", "Bearer wrong")],
            vec![("Authorization", &bearer), ("Origin", "http://example.com")],
            vec![("Authorization", &bearer), ("Host", "example.com")],
        ] {
            let request = http().post(&url).content_type("application/json");
            let request = headers.iter().fold(request, |request, (name, value)| {
                request.header(*name, *value)
            });
            assert_eq!(
                request.send(body.to_string()).unwrap().status(),
                403,
                "{route} {headers:?}"
            );
        }
    }
    assert_eq!(
        http().get(ui.route("events").0).call().unwrap().status(),
        403
    );
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("journal.jsonl")),
        journal
    );
    assert_eq!(ui.get("inbox")["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn only_names_that_flow_knows_are_taken_and_text_is_never_a_flag() {
    let sandbox = Sandbox::new()
        .job("inputs.word.default = 'a'\nsteps.a.run = 'printf %s {{ task }}/{{ inputs.word }} > $SANDBOX/said'")
        .file("../other/.flow/playbooks/job.toml", "steps.a.run = 'touch $SANDBOX/ran'");
    let ui = sandbox.ui(&["--all"]);
    let other = sandbox.path("../other").display().to_string();
    let form = |playbook: &str| json!({"playbook": playbook, "place": "checkout", "task": "x"});
    for (route, body, refusal) in [
        (
            "start",
            form("../other/.flow/playbooks/job.toml"),
            "unknown playbook",
        ),
        ("start", form("--help"), "unknown playbook"),
        (
            &format!("start?project={other}"),
            form("job"),
            "not a project of this page",
        ),
        (
            "start",
            json!({"playbook": "job", "place": "checkout", "flags": ["--yes"]}),
            "unknown field",
        ),
        (
            "act?id=../../../other",
            json!({"action": "undo"}),
            "there is no run",
        ),
        ("act?run=job", json!({"action": "clean"}), "unknown variant"),
    ] {
        let refused = ui.post(route, body).unwrap_err();
        assert!(refused.contains(refusal), "{refused}");
    }
    assert!(!sandbox.exists("../ran") && !sandbox.exists("../said"));

    let form = json!({"playbook": "job", "place": "checkout", "task": "--dry-run $(x)", "inputs": {"word": "--yes"}});
    let id = ui.post("start", form).unwrap();
    assert_eq!(sandbox.detached(id.as_str().unwrap()).wait(), "succeeded");
    assert_eq!(sandbox.read("../said"), "--dry-run $(x)/--yes");
}

#[test]
fn the_routes_give_a_paused_runs_evidence_and_keep_an_answer() {
    let sandbox = project().file("../go", "");
    sandbox
        .run(&["run", "job", "--answer", "approval=approve"])
        .code(3);
    let ui = sandbox.ui(&[]);
    let listed = &ui.get("inbox")["runs"][0];
    assert_eq!(
        [&listed["status"], &listed["playbook"], &listed["task"]],
        ["paused", "job", ""]
    );
    assert!(
        listed["totals"]
            .as_str()
            .unwrap()
            .starts_with("3 of 4 done")
    );

    let run = ui.get("run?run=job");
    let attempt = ui.get("attempt?run=job&step=build&attempt=1");
    let log = ui.get("log?run=job&step=build&attempt=1&log=check-1");
    let changes = ui.get("changes?run=job&step=build");
    assert_eq!(attempt["verdicts"][0]["log"], "check-1");
    assert_eq!(log["text"], "All is well\n");
    assert_eq!(attempt["verdicts"][0]["output"], "All is well\n");
    let hunks = changes["files"][0]["hunks"].as_str().unwrap();
    assert!(hunks.ends_with("-old\n+new\n"), "{hunks}");
    assert_eq!(changes, ui.get("changes?run=job"));
    assert_eq!(run["steps"][2]["owns"]["edit"], json!(["file"]));

    // The saved copy holds the whole run, as the single routes give it.
    let copy = ui.get("copy?run=job");
    let parts: Vec<&Value> = copy["views"].as_object().unwrap().values().collect();
    for part in [&attempt, &changes, &ui.get("report?run=job")] {
        assert!(parts.contains(&part), "{part} is not in {copy}");
    }

    let kept = answer(&ui, &run["questions"][0], "approve").unwrap();
    assert!(kept.as_str().unwrap().starts_with("The answer is kept"));
}

fn answer(ui: &Ui, question: &Value, choice: &str) -> Result<Value, String> {
    let shown =
        json!({"step": question["step"], "asked": question["asked"], "digest": question["digest"]});
    ui.post(
        "act?run=job",
        json!({"action": "answer", "questions": [shown], "choice": choice}),
    )
}

#[test]
fn an_answer_to_one_failure_is_none_to_the_next() {
    let sandbox = Sandbox::new().job("steps.a.run = 'false'");
    sandbox.run(&["run", "job"]).code(1);
    let ui = sandbox.ui(&[]);
    let first = ui.get("run?run=job")["questions"][0].take();
    sandbox.run(&["resume"]).code(1);
    assert!(
        answer(&ui, &first, "skip")
            .unwrap_err()
            .contains("has asked again")
    );
    answer(&ui, &ui.get("run?run=job")["questions"][0], "skip").unwrap();
    sandbox.run(&["resume"]).code(0);
}

#[test]
fn an_edit_is_refused_if_it_would_write_over_another() {
    let sandbox = project().file("../go", "");
    sandbox.run(&["run", "job"]).code(3);
    let ui = sandbox.ui(&[]);
    let asked = ui.get("run?run=job")["questions"][0]["asked"].take();
    let digest = ui.get("draft?run=job&step=plan")["digest"].take();
    let edit = |step: &str, text: &str| {
        let edit = json!({"action": "edit", "gate": "approval", "asked": asked, "step": step, "digest": digest, "text": text});
        ui.post("act?run=job", edit)
    };
    assert!(
        edit("build", "Mine")
            .unwrap_err()
            .contains("does not offer")
    );
    assert!(edit("plan", " ").unwrap_err().contains("is empty"));
    edit("plan", "Mine").unwrap();
    assert!(
        edit("plan", "Another")
            .unwrap_err()
            .contains("has changed since")
    );
    assert_eq!(sandbox.read(sandbox.run_dir().join("plan.md")), "Mine");
}

#[test]
fn the_first_run_of_a_project_and_its_death_are_pushed() {
    let sandbox = Sandbox::new().playbook("../../../job", "steps.a.gate = 'Go?'");
    std::fs::remove_dir_all(sandbox.path(".flow")).unwrap();
    let ui = sandbox.ui(&[]);
    let (url, bearer) = ui.route("events");
    let stream = http()
        .get(url)
        .header("Authorization", bearer)
        .call()
        .unwrap();
    let mut lines = BufReader::new(stream.into_body().into_reader()).lines();
    // It only looks when it is told to, as the page does.
    let mut hear_of = |status: &str, need: &str| {
        while ui.get("waiting")[0]["status"] != status || ui.get("waiting")[0]["need"] != need {
            lines.next().unwrap().unwrap();
        }
    };
    let mut run = sandbox.spawn(&["run", "../job.toml", "--wait"]);
    hear_of("running", "Go?");
    run.kill();
    hear_of("interrupted", "Its process has died.");
}

#[test]
fn a_log_is_whole_when_its_pieces_are_joined() {
    let sandbox = Sandbox::new().job(r#"steps.a.run = "seq -f 'é %g' 60000; printf 'no end'""#);
    sandbox.run(&["run", "job"]).code(0);
    let whole = sandbox.read(sandbox.run_dir().join("logs/a.1.log"));
    let [backwards, forwards] = joined_log(&sandbox.ui(&[]));
    assert!(backwards == whole && forwards == whole);
}

/// Reads the log of `a` in pieces, from its end and from its start.
fn joined_log(ui: &Ui) -> [String; 2] {
    let piece = |range: String| ui.get(&format!("log?run=job&step=a&attempt=1{range}"));
    let text = |piece: &Value| {
        [&piece["text"], &piece["rest"]]
            .map(|part| part.as_str().unwrap())
            .concat()
    };
    let mut last = piece(String::new());
    let mut backwards = text(&last);
    assert_ne!(last["start"], 0);
    while last["start"] != 0 {
        last = piece(format!("&until={}", last["start"]));
        backwards.insert_str(0, &text(&last));
    }
    let mut forwards = String::new();
    last = json!({"end": 0, "has_more": true});
    while last["has_more"] == true {
        last = piece(format!("&from={}", last["end"]));
        forwards += &text(&last);
    }
    [backwards, forwards]
}

#[test]
fn every_kind_of_change_is_listed_under_its_own_path() {
    let agent = r#"mv moved 'now b/"é".txt'; echo 31 >> 'now b/"é".txt'; chmod +x script; rm gone link; ln -s script link
        : > empty; printf 'diff --git a/x b/x\n@@ -1 +1 @@\nno end' > tricky; printf '\0\1' > binary"#;
    let sandbox = Sandbox::new()
        .agent(agent)
        .job("steps.a = { role = 'worker', prompt = 'Go' }");
    sandbox.sh("mkdir 'now b'; seq 30 > moved; echo s > script; echo g > gone; echo l > link");
    let sandbox = sandbox.git();
    sandbox.run(&["run", "job"]).code(0);
    let changes = sandbox.ui(&[]).get("changes?run=job");
    let describe = |file: &Value| {
        let facts = ["path", "status", "former_path", "added", "removed", "note"]
            .map(|key| file[key].to_string());
        facts.join(" ") + "\n"
    };
    insta::assert_snapshot!(changes["files"].as_array().unwrap().iter().map(describe).collect::<String>(), @r#"
    "binary" "added" null 0 0 "It is binary or too large to show: 2 B."
    "empty" "added" null 0 0 null
    "gone" "deleted" null 0 1 null
    "link" "changed" null 1 1 "It is a link."
    "now b/\"é\".txt" "renamed" "moved" 1 0 null
    "script" "changed" null 0 0 "It is now executable."
    "tricky" "added" null 3 0 null
    "#);
}

#[test]
fn an_answer_is_refused_if_the_plan_has_been_edited_since_it_was_shown() {
    let sandbox = project().file("../go", "");
    sandbox.run(&["run", "job"]).code(3);
    let ui = sandbox.ui(&[]);
    let shown = ui.get("run?run=job")["questions"][0].take();
    sandbox.write(sandbox.run_dir().join("plan.md"), "Delete it all");
    let refusal = answer(&ui, &shown, "approve").unwrap_err();
    assert!(refusal.contains("has changed"), "{refusal}");
    assert_eq!(sandbox.status()["waiting"], json!(["approval"]));
    answer(&ui, &ui.get("run?run=job")["questions"][0], "approve").unwrap();
}

#[test]
fn an_edit_behind_a_text_that_lays_it_out_is_shown_and_asked_about_again() {
    let sandbox = Sandbox::new().agent("echo Old plan").job(
        "steps.plan = { role = 'reader', prompt = 'Go' }
        steps.table = { needs = 'plan', prompt = 'Laid out: {{ steps.plan.text }}' }
        steps.approval = { gate = 'Go?', needs = 'table', revise = 'plan' }",
    );
    sandbox.run(&["run", "job"]).code(3);
    sandbox.write(sandbox.run_dir().join("plan.md"), "New plan");
    let ui = sandbox.ui(&[]);
    let question = || ui.get("run?run=job")["questions"][0].take();
    let shown = question();
    assert!(shown["grounds"].as_str().unwrap().contains("New plan"));
    let approve =
        json!({"action": "answer", "questions": [shown], "choice": "approve", "resume": true});
    let notice = ui.post("act?run=job", approve).unwrap();
    assert!(notice.as_str().unwrap().contains("asks again"), "{notice}");
    let run = sandbox.detached(&sandbox.latest_run());
    run.wait_at("approval");
    assert!(
        question()["grounds"]
            .as_str()
            .unwrap()
            .contains("Laid out: New plan")
    );
}

#[test]
fn a_long_line_is_cut_between_characters_and_progress_has_lines() {
    let print = "printf '10%%\\r20%%\\r30%%\\r\\n'; seq 100000 | sed 's/.*/漢/' | tr -d '\\n'";
    let sandbox = Sandbox::new().job(&format!("steps.a.run = \"{print}\""));
    sandbox.run(&["run", "job"]).code(0);
    let whole = format!("10%\n20%\n30%\n{}", "漢".repeat(100_000));
    let [backwards, forwards] = joined_log(&sandbox.ui(&[]));
    assert!(backwards == whole && forwards == whole);
}

#[test]
fn the_inbox_has_each_runs_date_branch_and_cost_and_an_attempt_has_its_own() {
    let step = "steps.a = { role = 'worker', prompt = 'Go', accept.expr = 'attempt == 2' }";
    let sandbox = Sandbox::new()
        .stand_in("claude", crate::limits::PRICED)
        .job(step)
        .git();
    let before = jiff::Timestamp::now().as_millisecond();
    sandbox.run(&["run", "job", "old"]).code(0);
    let journal = sandbox.run_dir().join("journal.jsonl");
    let dates = regex::Regex::new(r"\d{4}-\d\d-\d\dT").unwrap();
    sandbox.write(
        &journal,
        &*dates.replace_all(&sandbox.read(&journal), "2020-01-01T"),
    );
    sandbox.run(&["run", "job", "new", "--branch"]).code(0);

    let ui = sandbox.ui(&[]);
    assert_eq!(ui.get("inbox")["total"], "2 runs, $4.00");
    let week = ui.get("inbox?days=7");
    assert_eq!(week["total"], "1 run, $2.00");
    let run = &week["runs"][0];
    assert_eq!([&run["branch"], &run["cost"]], ["flow/new", "$2.00"]);
    assert!(run["began"].as_i64().unwrap() >= before, "{run}");
    for number in [1, 2] {
        let attempt = ui.get(&format!("attempt?run=new&step=a&attempt={number}"));
        assert_eq!(attempt["cost"], "$1.00");
    }
}

#[test]
fn a_run_that_the_page_has_started_outlives_the_server() {
    let sandbox = Sandbox::new().job("steps.a.run = 'touch $SANDBOX/started; await go'");
    let mut ui = sandbox.ui(&[]);
    let form = json!({"playbook": "job", "place": "checkout", "task": "x"});
    let id = ui.post("start", form).unwrap();
    ui.server
        .wait_until("the step is at work", || sandbox.exists("../started"));
    sandbox.sh(&format!("kill -9 -{}", ui.server.pid()));
    ui.server.kill();
    sandbox.write("../go", "");
    assert_eq!(sandbox.detached(id.as_str().unwrap()).wait(), "succeeded");
}

#[test]
fn a_run_of_an_issue_is_listed_by_its_title() {
    let sandbox = Sandbox::new()
        .job("steps.a.run = 'true {{ task }}'")
        .forge("");
    sandbox.put_on_forge("issue-7", json!({ "title": "Add notes", "body": "Please" }));
    sandbox.run(&["run", "job", "--issue", "7"]).code(0);
    assert_eq!(
        sandbox.ui(&[]).get("inbox")["runs"][0]["task"],
        "Add notes (#7)"
    );
}

#[test]
fn an_agents_json_is_laid_out_and_a_commands_is_left_as_it_is() {
    let sandbox = Sandbox::new()
        .agent(r#"echo '[3.10,{},{"a\":,":123456789012345678901234567890}]'"#)
        .job("steps.ask = { role = 'reader', prompt = 'Go' }\nsteps.say.run = \"echo '[2,1]'\"");
    sandbox.run(&["run", "job"]).code(0);
    let ui = sandbox.ui(&[]);
    let laid_out =
        "[\n  3.10,\n  {},\n  {\n    \"a\\\":,\": 123456789012345678901234567890\n  }\n]";
    for (step, shown) in [("ask", laid_out), ("say", "[2,1]")] {
        let attempt = ui.get(&format!("attempt?run=job&step={step}&attempt=1"));
        let answer = attempt["answer"].as_str().unwrap();
        assert!(answer.contains(shown), "{attempt}");
    }
}
