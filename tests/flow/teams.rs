//! The built-in teams.

use crate::support::Sandbox;
use crate::support::model::{Hold, Model, Move};
use serde_json::json;

pub const PASS: &str = r#"{"pass": true, "reason": "It is there"}"#;
/// A team that changes nothing would be sent back.
const INTEGRATE: &str = "[ $FLOW_STEP != integrate ] || touch whole";

pub fn write(path: &str, content: &str) -> Move {
    Move::call("Write", json!({"file_path": path, "content": content}))
}

#[test]
fn review_reports_a_finding_scored_80_and_drops_one_scored_79() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["run", "review", "--rehearse"])
        .code(0)
        .stdout_has("web/page.sh:1 (correctness, 80): A name with a space")
        .never_says("is slow");
    sandbox
        .run(&["run", "review", "--rehearse", "--set", "confidence=79"])
        .code(0)
        .stdout_has("(performance, 79)");
}

#[test]
fn review_needs_no_task_and_shows_the_screener_every_changed_file() {
    let sandbox = Sandbox::new()
        .agent(r#"echo '{"keep": [], "drop": ["é.lock", "new"]}'"#)
        .file("é.lock", "1")
        .git()
        .file("é.lock", "2")
        .file("new", "");
    sandbox
        .run(&["run", "review", "--answer", "start=approve"])
        .code(0)
        .stdout_has("nothing to review");
    assert!(sandbox.read("../screen.1.brief").contains("é.lock\nnew\n"));
}

#[test]
fn the_gate_shows_the_ownership_table() {
    let task = |id: &str, edit: &str| json!({"id": id, "goal": "Build\nit", "edit": [edit], "accept": ["a | b", "c"]});
    let mut tasks = [
        task("api", "src"),
        task("auth", "src/auth"),
        task("docs", "docs"),
    ];
    (tasks[2]["role"], tasks[2]["needs"], tasks[0]["protect"]) =
        (json!("assistant"), json!(["api"]), json!(["src/lock"]));
    let plan = json!({"strategy": "swarm", "design": "The design.", "tasks": tasks});
    let sandbox = Sandbox::new()
        .agent("cat $SANDBOX/plan")
        .file("../plan", plan.to_string());
    sandbox
        .run(&["run", "team", "build it"])
        .code(3)
        .stderr_has("Must not touch");
    insta::assert_snapshot!(sandbox.read(sandbox.run_dir().join("table.md")), @r#"
    The design.

    Strategy: lead, since the provider has no team tools for a swarm.

    | Task | Role | Model | May edit | Must not touch | Done when | Needs | Overlaps |
    |---|---|---|---|---|---|---|---|
    | api | developer | sonnet | src | src/lock, all else | a \| b; c |  | auth |
    | auth | developer | sonnet | src/auth | all else | a \| b; c |  | api |
    | docs | assistant | haiku | docs | all else | a \| b; c | api |  |

    - api: Build it
    - auth: Build it
    - docs: Build it
    "#);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn four_members_do_six_parts_and_a_trespass_harms_nothing() {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .config("project.checks = 'test $(cat */part | tr -d \"\\n\") = abcdef'")
        .git();
    let parts = ["a", "b", "c", "d", "e", "f"];
    let tasks = parts
        .map(|id| json!({"id": id, "goal": "Write it", "edit": [id], "accept": ["It is written"]}));
    model.step(
        "split",
        [Move::say(
            &json!({"strategy": "parallel", "design": "Six files.", "tasks": tasks}).to_string(),
        )],
    );
    model
        .step("integrate", [Move::say("They fit.")])
        .when("# You are the judge", [Move::say(PASS)]);
    let (first, others) = (Hold::default(), Hold::default());
    for id in parts {
        let own = write(&format!("{id}/part"), id).held(if id == "a" { &first } else { &others });
        let trespass = (id == "b")
            .then(|| Move::call("Bash", json!({"command": "mkdir -p a; echo mine > a/part"})));
        model.step(
            &format!("work[{id}]"),
            [own]
                .into_iter()
                .chain(trespass)
                .chain([Move::say("Written.")]),
        );
    }
    let at_work = || parts.map(|id| !model.requests(&format!("work[{id}]")).is_empty());

    let mut flow = sandbox.spawn(&[
        "run",
        "team",
        "Write six parts",
        "--answer",
        "approval=approve",
    ]);
    flow.wait_until("four are at work", || {
        at_work() == [true, true, true, true, false, false]
    });
    assert_eq!(
        sandbox.status()["steps"]["work[e]"]["reason"],
        "waits for a free slot"
    );
    first.release();
    flow.wait_until("the fifth starts while three still work", || at_work()[4]);
    assert_eq!(sandbox.status()["steps"]["work[b]"]["status"], "running");
    others.release();
    flow.wait()
        .code(0)
        .stdout_has("work[b] changed a/part, which did not land")
        .stdout_has("integrate, passed: `test");

    assert_eq!(sandbox.status()["steps"]["work[b]"]["attempts"], 2);
    let fifth = &model.requests("work[e]")[0];
    assert!(
        fifth.briefs[0].contains("step work[a]") && fifth.brief().contains("Drop the earlier one"),
        "{:?}",
        fifth.briefs
    );
    assert_eq!(
        model.requests("work[f]")[0].briefs.len().min(2),
        2,
        "no fifth member is started"
    );
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_kept_team_carries_on_in_another_run() {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .job("steps.a = { role = 'reader', prompt = '{{ task }}' }");
    model.step("a", [Move::say("Done.")]);
    sandbox.run(&["run", "job", "unkept"]).code(0);
    sandbox
        .run(&["run", "job", "again", "--team", "unkept"])
        .code(2)
        .stderr_has("--keep-team");
    sandbox.run(&["run", "job", "first", "--keep-team"]).code(0);
    sandbox
        .run(&["run", "job", "second", "--team", "first"])
        .code(0);
    let briefs = model.requests("a").pop().unwrap().briefs;
    assert!(
        briefs.len() == 2 && briefs[0].contains("\nfirst\n"),
        "{briefs:?}"
    );
}

#[test]
fn the_conclusion_names_the_parts_that_are_missing() {
    let task = |id: &str| json!({"id": id, "goal": "Go", "edit": [id], "accept": ["Done"]});
    let plan = json!({"strategy": "parallel", "design": "", "tasks": [task("a"), task("b")]});
    let agent = format!(
        "[ -z \"$FLOW_JUDGE\" ] || exec echo '{PASS}'\n{INTEGRATE}\ncat $SANDBOX/plan; [ $FLOW_STEP != 'work[b]' ]"
    );
    let sandbox = Sandbox::new()
        .agent(&agent)
        .file("../plan", plan.to_string());
    let outcome = sandbox
        .run(&[
            "run",
            "team",
            "go",
            "--answer",
            "approval=approve",
            "--answer",
            "work=skip",
        ])
        .code(0);
    outcome
        .stdout_has("The change is not finished: it lacks b.")
        .never_says("is built");
    sandbox
        .run(&["run", "team", "go", "--agents", "assistant"])
        .code(1)
        .stdout_has(r#"Each task's role is on the team (not so for ["developer","developer"])"#);
}

#[test]
fn skipping_the_first_agent_of_a_team_ends_it_with_nothing_built() {
    let sandbox = Sandbox::new().agent("exit 1").git();
    for (playbook, step) in [
        ("team", "split"),
        ("refactor-team", "split"),
        ("cross-repo", "split"),
        ("full-stack", "design"),
    ] {
        sandbox
            .run(&["run", playbook, "go", "--answer", &format!("{step}=skip")])
            .code(0)
            .stdout_has("Nothing was built.");
    }
    sandbox
        .run(&[
            "run",
            "review",
            "--answer",
            "start=approve",
            "--answer",
            "screen=skip",
        ])
        .code(0)
        .stdout_has("Nothing was reviewed.");
}

#[test]
fn review_leaves_out_what_the_base_has_gained_since() {
    let sandbox = Sandbox::new()
        .agent(r#"echo '{"keep": [], "drop": []}'"#)
        .git();
    sandbox.sh("git branch ours; touch theirs; git add .; git commit -qm Theirs; git switch -q ours; touch mine; git add .; git commit -qm Mine");
    sandbox
        .run(&[
            "run",
            "review",
            "--answer",
            "start=approve",
            "--set",
            "base=main",
        ])
        .code(1)
        .says(r#"not so for ["mine"]"#);
}

#[test]
fn the_panel_and_the_briefs_show_only_the_work() {
    let task = |id: &str| json!({"id": id, "goal": "Go", "edit": [id], "accept": ["Done"]});
    let plan = json!({"strategy": "parallel", "design": "", "tasks": [task("a"), task("b")]});
    let agent =
        format!("[ -z \"$FLOW_JUDGE\" ] || exec echo '{PASS}'\n{INTEGRATE}\ncat $SANDBOX/plan");
    let sandbox = Sandbox::new()
        .agent(&agent)
        .file("../plan", plan.to_string());
    sandbox.run(&["run", "team", "go"]).code(3);
    sandbox
        .run(&["status"])
        .stdout_has("3 of at least 4 done")
        .never_says("assess");
    sandbox
        .run(&["report"])
        .stdout_has("3 of at least 4 steps done")
        .never_says("assess, not checked");
    sandbox
        .run(&["resume", "--answer", "approval=approve"])
        .code(0);
    sandbox
        .run(&["status"])
        .stdout_has("7 of 7 done")
        .stdout_has("work[b]")
        .never_says("is false")
        .never_says("round");
    assert_eq!(
        sandbox.status()["steps"]["assess"]["reason"],
        "`steps.strategy.text == 'lead'` is false"
    );
    let brief = sandbox.read("../integrate.1.brief");
    assert!(
        brief.contains("- work[b] (done)") && !brief.contains("(skipped)"),
        "{brief}"
    );
}

#[test]
fn every_built_in_writer_and_the_lead_of_a_team_may_use_skills() {
    let sandbox = Sandbox::new();
    let mut checked = Vec::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/playbooks")).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".toml") else {
            continue;
        };
        let shown = sandbox.run(&["show", name, "--format", "json"]).code(0);
        for (id, step) in shown.json()["steps"].as_object().unwrap() {
            let tools = step["tools"].as_array().cloned().unwrap_or_default();
            let is_lead = name == "team" && step["role"] == "lead";
            if is_lead || tools.contains(&json!("edit")) {
                assert!(tools.contains(&json!("skills")), "{name}: {id}");
                checked.push(format!("{name}/{id}"));
            }
        }
    }
    for known in ["solo/implement", "team/split"] {
        assert!(checked.contains(&known.into()), "{checked:?}");
    }
}
