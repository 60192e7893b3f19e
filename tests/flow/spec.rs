//! The built-in `spec`. Its rehearsal plays the case of a task with no change.

use crate::support::Sandbox;
use indoc::{formatdoc, indoc};
use serde_json::json;

const CHANGE: &str = "openspec/changes/add-export";
/// As an editor on Windows leaves it, with no final line end.
const TASKS: &str = "## 1. CSV\r\n\r\n- [x] 1.1 Done before\r\n- [ ] 1.2 Write [ ] rows é\r\n\r\n## 2. PDF\r\n\r\n- [ ] 2.1 Write pages";

/// The judge passes a capability once its file has two lines. The PDF's author writes none until it is `able`.
const AGENT: &str = indoc! {r#"
    part=$(printf %s "$FLOW_STEP" | tr -d '[]' | sed s/^work//)
    case $FLOW_STEP$FLOW_JUDGE in
      split) cat $SANDBOX/team ;;
      tasks) cp $SANDBOX/tasks openspec/changes/add-export/tasks.md ;;
      work*1) [ "$(cat $part | wc -l)" -ge 2 ] && echo '{"pass": true}' || echo '{"pass": false, "reason": "A scenario is missing"}' ;;
      work*) [ $part = pdf -a ! -e $SANDBOX/able ] || echo line >> $part ;;
    esac
"#};

fn member(capability: &str, line: usize, requirements: &[&str]) -> serde_json::Value {
    let sentence = |name| format!("The code meets the requirement `{name}` in {CHANGE}/specs/{capability}/spec.md");
    let accept: Vec<String> = requirements.iter().map(sentence).collect();
    json!({"id": capability, "goal": "Export", "lines": [line], "edit": [capability], "accept": accept})
}

fn team(members: &[serde_json::Value]) -> String {
    json!({"design": "Two files.", "tasks": members}).to_string()
}

fn change() -> Sandbox {
    let requirement = |name: &str| {
        formatdoc! {"
        ### Requirement: {name}
        The system SHALL export {name}.

        #### Scenario: Asked
        - **WHEN** a user asks
        - **THEN** there are {name}

    "}
    };
    let proposal = "## Why\n\nUsers need to take their invoices to other programs, and today they cannot.\n\n## What Changes\n\n- Add exports.\n";
    Sandbox::new()
        .agent(AGENT)
        .file("../team", team(&[member("csv", 4, &["Rows", "Headers"]), member("pdf", 8, &["Pages"])]))
        .file("../tasks", TASKS)
        .file("openspec/changes/add/proposal.md", proposal)
        .file(&format!("{CHANGE}/proposal.md"), proposal)
        .file(
            &format!("{CHANGE}/specs/csv/spec.md"),
            format!("## ADDED Requirements\n\n{}{}", requirement("Rows"), requirement("Headers")).replace('\n', "\r\n"),
        )
        .file(&format!("{CHANGE}/specs/pdf/spec.md"), format!("## ADDED Requirements\n\n{}", requirement("Pages")))
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_missed_requirement_sends_work_back_and_only_accepted_tasks_are_ticked() {
    let sandbox = change().openspec().file(&format!("{CHANGE}/tasks.md"), TASKS).git();
    let validate = || sandbox.sh("openspec validate add-export --strict --no-interactive");
    validate();

    let outcome = sandbox.run(&["run", "spec", "Build Add-Export.", "--answer", "approval=approve"]).code(1);
    outcome.stderr_has("add-export has specs and tasks").stdout_has("- csv: ticked\n- pdf: still open");
    let csv = &sandbox.status()["steps"]["work[csv]"];
    assert_eq!((&csv["attempts"], csv["verdicts"].as_array().unwrap().len()), (&json!(2), 2));
    assert!(sandbox.read("../work[csv].2.brief").contains("A scenario is missing"));
    assert_eq!(sandbox.read(format!("{CHANGE}/tasks.md")), TASKS.replace("[ ] 1.2", "[x] 1.2"));
    assert_eq!(sandbox.sh("git status --porcelain"), format!(" M {CHANGE}/tasks.md\n?? csv\n"));
    validate();

    sandbox.write("../able", "");
    let mut pdf = member("pdf", 8, &["Pages"]);
    pdf["accept"]
        .as_array_mut()
        .unwrap()
        .extend(member("csv", 4, &["Rows", "Headers"])["accept"].as_array().unwrap().clone());
    sandbox.write("../team", team(&[pdf]));
    sandbox.run(&["run", "spec", "add-export", "--answer", "approval=approve"]).code(3);
    validate();
    sandbox.run(&["resume", "--answer", "finish=archive"]).code(0).stdout_has("The change is archived");
    assert!(!sandbox.exists(CHANGE) && sandbox.read("openspec/specs/pdf/spec.md").contains("Pages"));
}

#[test]
fn specs_with_no_tasks_get_them_first() {
    let sandbox = change().file("../able", "").git();
    sandbox.run(&["run", "spec", "add export"]).code(3).stderr_has("has specs but no tasks");
    assert_eq!(sandbox.status()["waiting"], json!(["tasks_approval"]));
    sandbox.run(&["resume", "--answer", "tasks_approval=approve", "--answer", "approval=approve", "--yes"]).code(0);
    assert_eq!(sandbox.read(format!("{CHANGE}/tasks.md")), TASKS.replace("- [ ]", "- [x]"));
}

#[test]
fn a_team_that_leaves_out_a_task_or_a_requirement_never_reaches_the_gate() {
    for (members, complaint) in [
        (vec![member("csv", 4, &["Rows", "Headers"]), member("pdf", 4, &["Pages"])], "Each open line"),
        (vec![member("csv", 4, &["Rows"]), member("pdf", 8, &["Pages"])], "Each requirement's sentence"),
    ] {
        let sandbox = change().file("../team", team(&members)).file(&format!("{CHANGE}/tasks.md"), TASKS);
        sandbox.run(&["run", "spec", "add-export"]).code(1).stdout_has(&format!("split: not met: {complaint}"));
    }
}

#[test]
fn with_no_openspec_folder_it_says_so_and_works_as_team() {
    let plan = json!({"strategy": "direct", "design": "One.", "tasks": [{"id": "a", "goal": "Go", "edit": ["a"], "accept": ["Done"]}]});
    let sandbox = Sandbox::new()
        .agent(r#"[ -z "$FLOW_JUDGE" ] && cat $SANDBOX/plan || echo '{"pass": true}'"#)
        .file("../plan", plan.to_string());
    sandbox.run(&["run", "spec", "export"]).code(3).stderr_has("There is no openspec/ here, so this works as `team`.");
    sandbox.run(&["resume", "--answer", "team/approval=approve"]).code(0).stdout_has("The change is built");
}

#[test]
fn tasks_and_specs_are_read_as_people_write_them() {
    let tasks: &[u8] = b"+ [ ] plus\n1. [ ] cr\xe9er\n  -  [ ] nested\n- [x] show `- [ ]`\n```\n- [ ] example\n```\n<!--\n- [ ] dropped\n-->\n";
    let sentence = "The code no longer has the requirement `Old` in openspec/changes/JIRA_1.2/specs/a/b/spec.md";
    let sandbox = Sandbox::new()
        .env("LC_ALL", "C.UTF-8")
        .agent(r#"[ -z "$FLOW_JUDGE" ] && cat $SANDBOX/team || echo '{"pass": true}'"#)
        .file(
            "../team",
            team(&[json!({"id": "a", "goal": "Go", "lines": [1, 2, 3], "edit": ["a"], "accept": [sentence]})]),
        )
        .file("openspec/changes/build/tasks.md", "")
        .file("openspec/changes/JIRA_1.2/tasks.md", tasks)
        .file("openspec/changes/JIRA_1.2/specs/a/b/spec.md", "\u{feff}## REMOVED Requirements\n### Requirement: Old\n");
    sandbox.run(&["run", "spec", "build JIRA_1.2", "--answer", "approval=approve", "--yes"]).code(0);
    let ticked = std::fs::read(sandbox.path("openspec/changes/JIRA_1.2/tasks.md")).unwrap();
    assert_eq!(ticked, [&b"+ [x] plus\n1. [x] cr\xe9er\n  -  [x] nested"[..], &tasks[39..]].concat());

    sandbox.write(".flow/config.toml", "project.checks = 'false'");
    sandbox.run(&["run", "spec", "JIRA_1.2", "--yes"]).code(1).stdout_has("No task was open").never_says("archive it");
    sandbox.run(&["run", "spec", "build a shed"]).code(1).stderr_has("names no change");
}
