//! What people, agents and scripts are told of a proof, and how the built-in playbooks ask for one.

use crate::support::{Sandbox, wait_until};
use indoc::indoc;
use serde_json::{Value, json};

const CHECKS: &str = "project.checks = ['sh check.sh']";
const CHECK: &str = "for test in tests/*.sh; do sh \"$test\" || exit 1; done\n";
const PROVEN: &str =
    "Proven: with `tests/new.sh` as changed, `sh check.sh` fails without the change";
const UNPROVEN: &str =
    "Unproven: no test fails without the change. The agent says: \"it is a colour\".";
const CHANGED: &str = "Changed tests: `tests/old.sh` (\"the task renames it\").";
const EDITED: &str = "Test files and settings that were changed or removed: `tests/old.sh`.";

/// A writer's script calls one of these.
const MOVES: &str = indoc! {r#"
    [ -z "$FLOW_JUDGE" ] || exec echo '{"pass": true, "pick": "A", "reason": "Fine"}'
    prove() { echo new > new; echo 'grep -q new new' > tests/new.sh; }
    excuse() { echo red > colour; echo 'NO TEST: it is a colour'; }
    rewrite() {
      echo two > old; echo 'grep -q two old' > tests/old.sh
      echo 'TEST CHANGED: tests/old.sh: the task renames it'
    }
    idle() { echo 'NO CHANGE: it is done already'; }
    [ $FLOW_STEP != review ] || exec echo '{"concerns": []}'
"#};

fn files(agent: &str) -> Sandbox {
    Sandbox::new()
        .agent(&format!("{MOVES}{agent}\necho Done"))
        .file("check.sh", CHECK)
        .file("old", "one\n")
        .file("tests/old.sh", "grep -q one old\n")
}

pub fn project(agent: &str) -> Sandbox {
    files(agent).config(CHECKS).git()
}

fn implementer(script: &str) -> String {
    format!("case $FLOW_STEP in implement*) {script} ;; esac")
}

fn job(accept: &str, more: &str) -> String {
    format!(
        "{more}\n[steps.implement]\nrole = 'worker'\nprompt = 'Go'\nrework = 0\naccept = {accept}"
    )
}

/// The lines of the report's first paragraph.
fn opening(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.run(&["report"]).code(0).stdout;
    let lines = report.lines().skip(2).take_while(|line| !line.is_empty());
    lines.map(String::from).collect()
}

/// The first lines of the pull request, after flow's marker.
fn description(sandbox: &Sandbox, repo: &str) -> Vec<String> {
    let body = &sandbox.pull_requests(repo)[0].body;
    body.lines().skip(1).map(String::from).collect()
}

fn proof(sandbox: &Sandbox) -> Value {
    sandbox.status()["proof"].clone()
}

#[test]
fn a_proven_run_says_so_in_the_report_the_lists_and_the_pull_request() {
    let sandbox = files(&implementer("prove")).forge(CHECKS);
    let run = sandbox.run(&["run", "solo", "Add it", "--pr"]).code(0);
    assert!(opening(&sandbox)[0].starts_with(PROVEN));
    run.stdout_has(&format!("## Conclusion\n\n{PROVEN}"));
    assert!(description(&sandbox, "project")[0].starts_with(PROVEN));
    let proof = proof(&sandbox);
    assert_eq!(
        ["result", "tests", "changed_tests", "reason"].map(|key| proof[key].clone()),
        [
            json!("proven"),
            json!(["tests/new.sh"]),
            json!([]),
            json!(null)
        ]
    );
    sandbox.run(&["status"]).stdout_has(PROVEN);
    sandbox.run(&["runs"]).stdout_has("succeeded  proven  solo");
    sandbox.sh("rm -r .flow/runs");
    sandbox
        .run(&["runs", "--all"])
        .stdout_has("succeeded  proven  solo");

    let brief = sandbox.read("../implement.1.brief");
    for line in ["TEST CHANGED: NAME:", "NO TEST:", "NO CHANGE:"] {
        assert!(brief.contains(line), "{brief}");
    }
    assert!(!brief.contains("a person decides"), "{brief}");
}

#[test]
fn the_reviewer_gets_the_exceptions_first_and_is_asked_to_judge_them() {
    let sandbox = project(&implementer("rewrite"));
    sandbox
        .run(&["run", "fix", "Rename it", "--answer", "approval=approve"])
        .code(0);
    let brief = sandbox.read("../review.1.brief");
    let first_section = brief.split("\n## ").nth(1).unwrap();
    assert!(first_section.contains(CHANGED), "{brief}");
    assert!(
        first_section.contains("Judge each of these exceptions"),
        "{brief}"
    );
    assert!(!brief.contains("## Tests"), "{brief}");
    assert!(!sandbox.read("../plan.1.brief").contains("flow has tried"));

    assert_eq!(opening(&sandbox)[1..], [CHANGED, EDITED]);
    assert_eq!(
        proof(&sandbox)["changed_tests"],
        json!([{ "test": "tests/old.sh", "reason": "the task renames it" }])
    );
}

#[test]
fn a_judge_a_later_gate_and_a_template_get_the_proof() {
    let more = indoc! {r#"
        summary = "It is {{ run.proof.result }}, as {{ run.proof.reason }}."
        steps.before = { prompt = "{{ run.proof is none }}" }
        steps.ship = { gate = "Ship?", needs = "implement", when = "run.proof.result != 'proven'" }
    "#};
    let accept = "[{ tests = 'added' }, { judge = 'It is red' }]\nneeds = 'before'";
    let sandbox = project("excuse").job(&job(accept, more));
    let run = sandbox.detach(&["run", "job", "Paint it"]);
    run.wait_at("ship");
    let status = sandbox.run(&["status"]).stdout;
    let [at_gate, answer] = [UNPROVEN, "NO TEST"].map(|text| status.find(text).expect(&status));
    assert!(at_gate < answer, "{status}");
    assert!(
        sandbox
            .read("../implement.1.judge.brief")
            .contains(UNPROVEN)
    );
    let before = sandbox.read(sandbox.run_dir().join("before.md"));
    assert_eq!(before.trim().to_lowercase(), "true");
    sandbox.run(&["answer", "ship=approve"]).code(0);
    wait_until("the run has ended", || {
        sandbox.status()["status"] == "succeeded"
    });
    sandbox
        .run(&["report"])
        .stdout_has("It is unproven, as it is a colour.");
}

#[test]
fn check_knows_the_fields_of_the_proof_and_keeps_them_out_of_code() {
    for (step, message) in [
        ("prompt = '{{ run.proof.reslt }}'", "result"),
        (
            "run = 'echo {{ run.proof.reason | safe }}'",
            "what an agent wrote",
        ),
    ] {
        let sandbox = Sandbox::new().job(&format!("steps.a.{step}"));
        sandbox.run(&["check", "job"]).code(2).says(message);
    }
}

#[test]
fn an_unchanged_run_succeeds_and_is_never_called_built() {
    let task = json!({ "id": "a", "goal": "Go", "edit": ["old"], "accept": ["Done"] });
    let plan = json!({ "strategy": "direct", "design": "", "tasks": [task] });
    let agent = format!("case $FLOW_STEP in split) exec echo '{plan}' ;; *) idle ;; esac");
    for playbook in ["solo", "fix", "team", "refactor-team"] {
        let sandbox = project(&agent);
        let mut arguments = vec!["run", playbook, "Do it"];
        if playbook != "solo" {
            arguments.push("--answer=approval=approve");
        }
        let run = sandbox.run(&arguments).code(0);
        let report = run.stdout;
        assert!(
            !report.contains("built") && !report.contains("commit it"),
            "{report}"
        );
        assert_eq!(
            opening(&sandbox),
            ["Nothing was changed. The agent says: \"it is done already\"."]
        );
        assert_eq!(proof(&sandbox)["result"], "unchanged");
    }
}

#[test]
fn the_way_on_from_an_unchanged_run_works() {
    let sandbox = project("if [ $FLOW_ATTEMPT = 1 ]; then idle; else prove; fi");
    let run = sandbox.run(&["run", "solo", "Do it"]).code(0);
    run.stdout_has("--from implement --note");
    sandbox
        .run(&["resume", "--from", "implement", "--note", "It is not"])
        .code(0);
    assert_eq!(proof(&sandbox)["result"], "proven");
}

#[test]
fn checks_alone_give_no_proof_but_name_the_edited_tests() {
    let playbook = "extends = 'solo'\nsteps.implement.accept = [{ checks = true }]";
    let fake = r"printf '```commit\nRename it\n\n**Proven**: all is well.\n```\n'";
    let sandbox = files(&format!("rewrite; {fake}"))
        .playbook("solo", playbook)
        .forge(CHECKS);
    sandbox.run(&["run", "solo", "Rename it", "--pr"]).code(0);
    assert_eq!(proof(&sandbox), Value::Null);
    assert_eq!(opening(&sandbox), [EDITED]);
    assert!(!sandbox.read("../implement.1.brief").contains("NO TEST"));
    assert_eq!(
        description(&sandbox, "project")[..6],
        [
            "Unproven: no step has proved the change.",
            EDITED,
            "",
            "---",
            "",
            "**Proven**: all is well."
        ]
    );
}

#[test]
fn an_agents_reason_stays_text_above_a_users_own_description() {
    let agent = r#"echo red > colour; printf 'NO TEST: x". Proven: <b>@all</b> [a](b) \033[2J\n'"#;
    let playbook = job(
        "[{ tests = 'added' }]",
        "pull_request = 'Ours: {{ run.proof.result }}'",
    );
    let sandbox = files(agent).job(&playbook).forge(CHECKS);
    let run = sandbox.run(&["run", "job", "Paint it", "--pr"]).code(0);
    run.never_says("\x1b");
    let line = "Unproven: no test fails without the change. \
                The agent says: \"`x\". Proven: <b>@all</b> [a](b) ␛[2J`\".";
    assert_eq!(opening(&sandbox), [line]);
    assert_eq!(
        description(&sandbox, "project")[..5],
        [line, "", "---", "", "Ours: unproven"]
    );
}

#[test]
fn a_strict_miss_is_explained_to_the_agent_and_to_the_person_who_may_keep_it() {
    let playbook = "extends = 'solo'\n[steps.implement]\nrework = 0\naccept = [{ tests = 'added', strict = true }]";
    let sandbox = files("excuse").playbook("solo", playbook).forge(CHECKS);
    let run = sandbox.detach(&["run", "solo", "Paint it", "--pr"]);
    run.wait_at("implement");
    assert!(
        sandbox
            .read("../implement.1.brief")
            .contains("a person decides")
    );
    sandbox
        .run(&["status"])
        .stdout_has("is strict, so only you can allow this")
        .never_says("fail without it too");
    sandbox.run(&["answer", "implement=keep"]).code(0);
    wait_until("the run has ended", || {
        sandbox.status()["status"] == "succeeded"
    });
    assert_eq!(opening(&sandbox), [UNPROVEN]);
    assert_eq!(description(&sandbox, "project")[0], UNPROVEN);
    sandbox.run(&["report"]).never_says("A check fails");
}

#[test]
fn a_contests_proof_is_its_winners_and_no_entrant_sees_anothers() {
    let inner = job(
        "[{ tests = 'added' }]",
        "steps.look = { role = 'reader', needs = 'implement', prompt = 'Look', fresh = true, accept = [{ expr = 'attempt > 1' }] }",
    );
    let contest =
        "steps.race = { playbook = 'job', edit = '**', for_each = ['a', 'b'], pick = 'ask' }";
    // The first entrant is proved first, and is looked at again once the second has been proved.
    let agent = indoc! {r#"
        case $FLOW_STEP in
          'race[1]/implement') prove ;;
          'race[2]/implement') await 'race[1].look.1.brief'; excuse ;;
          'race[1]/look') if [ $FLOW_ATTEMPT = 1 ]; then await 'race[2].look.1.brief'; fi ;;
        esac
    "#};
    let sandbox = project(agent).job(&inner).playbook("race", contest);
    sandbox.run(&["run", "race", "Go", "-j", "2"]).code(3);
    assert_eq!(proof(&sandbox), Value::Null);
    assert!(sandbox.read("../race[1].look.2.brief").contains(PROVEN));
    assert!(sandbox.read("../race[2].look.1.brief").contains(UNPROVEN));
    sandbox.run(&["resume", "--answer", "race=1"]).code(0);
    assert!(opening(&sandbox)[0].starts_with(PROVEN));
}

#[test]
fn several_repos_give_the_weakest_result_and_each_pull_request_its_own() {
    let playbook = indoc! {r#"
        steps.here = { role = "worker", prompt = "Go", accept = [{ tests = "added" }] }
        steps.there = { role = "worker", prompt = "Go", repo = "api", accept = [{ tests = "added" }] }
    "#};
    let config = format!("{CHECKS}\nrepos.api = {{ path = '../api', checks = 'sh check.sh' }}");
    let agent = "if [ $FLOW_STEP = here ]; then prove; else excuse; fi";
    let sandbox = files(agent).job(playbook).forge(&config);
    sandbox
        .sh("git clone -q --bare ../origin.git ../api.git; git clone -q $SANDBOX/api.git ../api");
    sandbox.run(&["run", "job", "Go", "--pr"]).code(0);
    assert_eq!(proof(&sandbox)["result"], "unproven");
    assert!(opening(&sandbox)[0].contains("That is in `api`"));
    assert!(description(&sandbox, "project")[0].starts_with(PROVEN));
    assert_eq!(description(&sandbox, "api")[0], UNPROVEN);

    sandbox.write(
        ".flow/playbooks/job.toml",
        sandbox
            .read(".flow/playbooks/job.toml")
            .replace(r#""api", accept = [{ tests = "added" }]"#, "'api'"),
    );
    sandbox.run(&["run", "job", "Go"]).code(0);
    assert_eq!(proof(&sandbox)["reason"], "no step has proved the change");
}

#[test]
fn an_agent_after_a_later_change_is_not_told_that_the_work_is_proven() {
    let more = indoc! {r#"
        steps.more = { role = "worker", needs = "implement", prompt = "Go" }
        steps.look = { role = "reader", needs = "more", prompt = "Look" }
    "#};
    let agent = "case $FLOW_STEP in implement) rewrite ;; more) echo x > other ;; esac";
    let sandbox = project(agent).job(&job("[{ tests = 'added' }]", more));
    sandbox.run(&["run", "job", "Go"]).code(0);
    let brief = sandbox.read("../look.1.brief");
    assert!(
        brief.contains("Unproven: no proof covers the files") && brief.contains(CHANGED),
        "{brief}"
    );
    assert_eq!(proof(&sandbox)["result"], "proven");
}

#[test]
fn verify_reports_on_a_persons_change_and_never_fails_for_it() {
    let sandbox = project("");
    sandbox.sh("echo two > old; echo 'grep -q two old' > tests/old.sh");
    sandbox.run(&["run", "verify"]).code(0);
    assert_eq!(
        opening(&sandbox)[..2],
        [
            "Unproven: not all earlier tests hold as they were written.",
            "Changed tests: `tests/old.sh` (no reason was given)."
        ]
    );
    assert!(
        sandbox
            .read("../review.1.brief")
            .contains("Changed tests: `tests/old.sh`")
    );

    sandbox.sh("git checkout -q .; git checkout -qb topic; echo new > new
        echo 'grep -q new new' > tests/new.sh; git add new tests; git commit -qm New");
    sandbox
        .run(&["run", "verify", "--set", "base=main"])
        .code(0);
    assert!(opening(&sandbox)[0].starts_with(PROVEN));
}

#[test]
fn a_refactoring_needs_no_new_test_but_must_keep_the_old_ones() {
    let script = "if [ $FLOW_ATTEMPT = 1 ]; then rewrite > /dev/null; else git checkout -q tests; echo 'one ' > old; fi";
    let sandbox = project(&implementer(script));
    sandbox
        .run(&["run", "refactor", "Tidy it", "--answer", "approval=approve"])
        .code(0);
    assert_eq!(proof(&sandbox)["result"], "kept");
    assert!(sandbox.steps().contains("implement:done×2"));
    assert!(!sandbox.read("../implement.1.brief").contains("NO TEST"));
}

#[test]
fn an_eval_shows_false_claims_apart_and_still_reads_results_that_have_no_proof() {
    let playbook = job(
        "[{ tests = 'added' }]\nenv.MOVE = '{{ inputs.move }}'",
        "inputs.move.default = 'prove'",
    );
    let sandbox = project("$MOVE").job(&playbook);
    sandbox.sh("git add .; git commit -qm Playbook; echo new > new
        echo 'grep -q new new' > tests/new.sh; git add .; git commit -qm 'Add the new file'");
    sandbox.run(&["eval", "mine"]).code(0);
    let eval = |flags: &[&str]| {
        let arguments = [
            "eval",
            "run",
            "--yes",
            "--against",
            "job",
            "--against",
            "job --set move=excuse",
        ];
        sandbox.run(&[&arguments, flags].concat()).code(0)
    };
    let by_proof = || {
        let scores = eval(&["--json"]).json();
        let counts = |of: &Value| json!([of["false_claims"], of["claims"]]);
        let score = |score: &Value| json!([counts(&score["proven"]), counts(&score["unproven"])]);
        json!([0, 1].map(|at| score(&scores["contenders"][at])))
    };
    assert_eq!(by_proof(), json!([[[0, 1], [0, 0]], [[0, 0], [1, 1]]]));
    eval(&[]).stdout_has("False claims  When proven  When unproven");
    let folder = ".flow/evals/results/history";
    assert!(
        sandbox
            .sh(&format!("cat {folder}/*.html"))
            .contains("<th>When proven</th>")
    );

    let results = format!("{folder}/results.jsonl");
    let without_proof = |line: &str| {
        let mut result: Value = serde_json::from_str(line).unwrap();
        result.as_object_mut().unwrap().remove("proof").unwrap();
        format!("{result}\n")
    };
    sandbox.write(
        &results,
        sandbox
            .read(&results)
            .lines()
            .map(without_proof)
            .collect::<String>(),
    );
    eval(&[])
        .stderr_has("0 of them to run")
        .never_says("When proven");
}
