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
    let sentence = |name| {
        format!("The code meets the requirement `{name}` in {CHANGE}/specs/{capability}/spec.md")
    };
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
        .file(
            "../team",
            team(&[
                member("csv", 4, &["Rows", "Headers"]),
                member("pdf", 8, &["Pages"]),
            ]),
        )
        .file("../tasks", TASKS)
        .file("openspec/changes/add/proposal.md", proposal)
        .file(&format!("{CHANGE}/proposal.md"), proposal)
        .file(
            &format!("{CHANGE}/specs/csv/spec.md"),
            format!(
                "## ADDED Requirements\n\n{}{}",
                requirement("Rows"),
                requirement("Headers")
            )
            .replace('\n', "\r\n"),
        )
        .file(
            &format!("{CHANGE}/specs/pdf/spec.md"),
            format!("## ADDED Requirements\n\n{}", requirement("Pages")),
        )
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_missed_requirement_sends_work_back_and_only_accepted_tasks_are_ticked() {
    let sandbox = change()
        .openspec()
        .file(&format!("{CHANGE}/tasks.md"), TASKS)
        .git();
    let validate = || sandbox.sh("openspec validate add-export --strict --no-interactive");
    validate();

    let outcome = sandbox
        .run(&[
            "run",
            "spec",
            "Build Add-Export.",
            "--answer",
            "approval=approve",
        ])
        .code(1);
    outcome
        .stderr_has("add-export has specs and tasks")
        .stdout_has("- csv: ticked\n- pdf: still open");
    let csv = &sandbox.status()["steps"]["work[csv]"];
    assert_eq!(
        (&csv["attempts"], csv["verdicts"].as_array().unwrap().len()),
        (&json!(2), 2)
    );
    assert!(
        sandbox
            .read("../work[csv].2.brief")
            .contains("A scenario is missing")
    );
    assert_eq!(
        sandbox.read(format!("{CHANGE}/tasks.md")),
        TASKS.replace("[ ] 1.2", "[x] 1.2")
    );
    assert_eq!(
        sandbox.sh("git status --porcelain"),
        format!(" M {CHANGE}/tasks.md\n?? csv\n")
    );
    validate();

    sandbox.write("../able", "");
    let mut pdf = member("pdf", 8, &["Pages"]);
    pdf["accept"].as_array_mut().unwrap().extend(
        member("csv", 4, &["Rows", "Headers"])["accept"]
            .as_array()
            .unwrap()
            .clone(),
    );
    sandbox.write("../team", team(&[pdf]));
    sandbox
        .run(&["run", "spec", "add-export", "--answer", "approval=approve"])
        .code(3);
    validate();
    sandbox
        .run(&["resume", "--answer", "finish=archive"])
        .code(0)
        .stdout_has("The change is archived");
    assert!(
        !sandbox.exists(CHANGE) && sandbox.read("openspec/specs/pdf/spec.md").contains("Pages")
    );
}

#[test]
fn specs_with_no_tasks_get_them_first() {
    let sandbox = change().file("../able", "").git();
    sandbox
        .run(&["run", "spec", "add export"])
        .code(3)
        .stderr_has("has specs but no tasks");
    assert_eq!(sandbox.status()["waiting"], json!(["tasks_approval"]));
    sandbox
        .run(&[
            "resume",
            "--answer",
            "tasks_approval=approve",
            "--answer",
            "approval=approve",
            "--yes",
        ])
        .code(0);
    assert_eq!(
        sandbox.read(format!("{CHANGE}/tasks.md")),
        TASKS.replace("- [ ]", "- [x]")
    );
}

#[test]
fn a_team_that_leaves_out_a_task_or_a_requirement_never_reaches_the_gate() {
    for (members, complaint) in [
        (
            vec![
                member("csv", 4, &["Rows", "Headers"]),
                member("pdf", 4, &["Pages"]),
            ],
            "Each open line",
        ),
        (
            vec![member("csv", 4, &["Rows"]), member("pdf", 8, &["Pages"])],
            "Each requirement's sentence",
        ),
    ] {
        let sandbox = change()
            .file("../team", team(&members))
            .file(&format!("{CHANGE}/tasks.md"), TASKS);
        sandbox
            .run(&["run", "spec", "add-export"])
            .code(1)
            .stdout_has(&format!("split: not met: {complaint}"));
    }
}

#[test]
fn with_no_openspec_folder_it_says_so_and_works_as_team() {
    let plan = json!({"strategy": "direct", "design": "One.", "tasks": [{"id": "a", "goal": "Go", "edit": ["a"], "accept": ["Done"]}]});
    let sandbox = Sandbox::new()
        .agent(
            r#"[ -z "$FLOW_JUDGE" ] || exec echo '{"pass": true}'
            if [ $FLOW_STEP = team/split ]; then cat $SANDBOX/plan; else touch a; fi"#,
        )
        .file("../plan", plan.to_string());
    sandbox
        .run(&["run", "spec", "export"])
        .code(3)
        .stderr_has("There is no openspec/ here, so this works as `team`.");
    sandbox
        .run(&["resume", "--answer", "team/approval=approve"])
        .code(0)
        .stdout_has("The change is built");
}

#[test]
fn tasks_and_specs_are_read_as_people_write_them() {
    let tasks: &[u8] = b"+ [ ] plus\n1. [ ] cr\xe9er\n  -  [ ] nested\n- [x] show `- [ ]`\n- [a](link)\n- [WIP] note\n";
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
    sandbox
        .run(&[
            "run",
            "spec",
            "build JIRA_1.2",
            "--answer",
            "approval=approve",
            "--yes",
        ])
        .code(0);
    let ticked = std::fs::read(sandbox.path("openspec/changes/JIRA_1.2/tasks.md")).unwrap();
    assert_eq!(
        ticked,
        [
            &b"+ [x] plus\n1. [x] cr\xe9er\n  -  [x] nested"[..],
            &tasks[39..]
        ]
        .concat()
    );

    sandbox.write(".flow/config.toml", "project.checks = 'false'");
    sandbox
        .run(&["run", "spec", "JIRA_1.2", "--yes"])
        .code(1)
        .stdout_has("No task was open")
        .never_says("archive it");
    sandbox
        .run(&["run", "spec", "build a shed"])
        .code(1)
        .stderr_has("names no change");
}

/// A change `c` with these files, whose one member takes `lines`.
fn bare_change(files: &[(&str, &str)], lines: &[usize], accept: &str) -> Sandbox {
    let sandbox = Sandbox::new()
        .agent(r#"[ -z "$FLOW_JUDGE" ] && cat $SANDBOX/team || echo '{"pass": true}'"#)
        .file(
            "../team",
            team(&[
                json!({"id": "a", "goal": "Go", "lines": lines, "edit": ["a"], "accept": [accept]}),
            ]),
        );
    files.iter().fold(sandbox, |sandbox, (path, text)| {
        sandbox.file(&format!("openspec/changes/c/{path}"), text)
    })
}

const BUILD: &[&str] = &["run", "spec", "c", "--answer", "approval=approve", "--yes"];
const SKIP_SPECS: (&str, &str) = (
    ".openspec.yaml",
    "schema: spec-driven\r\nskip_specs: true # only tooling\r\n",
);
/// Seven are open: the lines 1 to 5, 10 and 12.
const ODD_TASKS: &str = "-[ ] tight\n- [] empty\n* [~] begun\n2) [✓] odd\n- [  ](wide)\n- [ X ] done\n- [1](link)\n- [WIP] no\n\
    <!--\n- [ ] hidden\n```\n- [ ] after a fence";
const ODD_LINES: &[usize] = &[1, 2, 3, 4, 5, 10, 12];

#[test]
fn a_change_that_skips_specs_is_built_from_its_tasks() {
    let sandbox = bare_change(&[SKIP_SPECS, ("tasks.md", "- [ ] one\n")], &[1], "Done");
    sandbox
        .run(BUILD)
        .code(0)
        .stdout_has("sets skip_specs")
        .stdout_has("No requirement was judged");
    assert_eq!(sandbox.read("openspec/changes/c/tasks.md"), "- [x] one\n");

    sandbox.write(
        "openspec/changes/c/.openspec.yaml",
        "# skip_specs: true\nskip_specs: false\n",
    );
    sandbox
        .run(BUILD)
        .code(1)
        .stdout_has("has no specs, so they are written first");
}

#[test]
fn tasks_in_subfolders_are_all_built() {
    let files = [
        SKIP_SPECS,
        ("api/tasks.md", "- [x] old\n- [ ] serve: it"),
        ("web ui/tasks.md", "# Web\n- [ ] show\n"),
    ];
    let sandbox = bare_change(&files, &[2, 4], "Done").git();
    sandbox.run(BUILD).code(0);
    assert_eq!(
        sandbox.read("openspec/changes/c/api/tasks.md"),
        "- [x] old\n- [x] serve: it"
    );
    assert_eq!(
        sandbox.read("openspec/changes/c/web ui/tasks.md"),
        "# Web\n- [x] show\n"
    );
    let brief = sandbox.read("../work[a].1.brief");
    assert!(
        brief.contains(
            "c/api/tasks.md: - [ ] serve: it\nopenspec/changes/c/web ui/tasks.md: - [ ] show\n"
        ),
        "{brief}"
    );
}

#[test]
fn a_box_in_any_form_or_place_is_a_task() {
    let sandbox = bare_change(&[SKIP_SPECS, ("tasks.md", ODD_TASKS)], ODD_LINES, "Done");
    sandbox.run(BUILD).code(0).stdout_has("a: ticked");
    sandbox.run(BUILD).code(0).stdout_has("No task was open");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn openspec_counts_the_same_tasks() {
    let files = [
        SKIP_SPECS,
        ("proposal.md", "## Why\n"),
        ("tasks.md", ODD_TASKS),
    ];
    let sandbox = bare_change(&files, ODD_LINES, "Done").openspec();
    let open = || {
        let list: serde_json::Value =
            serde_json::from_str(&sandbox.sh("openspec list --json")).unwrap();
        let count = |key: &str| list["changes"][0][key].as_u64().unwrap();
        count("totalTasks") - count("completedTasks")
    };
    assert_eq!(open(), ODD_LINES.len() as u64);
    sandbox.run(BUILD).code(0);
    assert_eq!(open(), 0);
}

#[test]
fn tasks_with_no_boxes_are_no_success() {
    let sandbox = bare_change(
        &[
            ("specs/a/spec.md", ""),
            ("tasks.md", "1. Do it\n- [docs](here)\n"),
        ],
        &[1],
        "Done",
    );
    sandbox.run(BUILD).code(1).stdout_has("has no checkbox");
}

#[test]
fn specs_with_no_requirement_are_said_to_be_unjudged() {
    let files = [
        ("specs/old/spec.md", "## Behaviour\nIt works.\n"),
        ("tasks.md", "- [ ] one\n"),
    ];
    bare_change(&files, &[1], "Done")
        .run(BUILD)
        .code(0)
        .stdout_has("No requirement was judged, since no spec has");

    let sentence = "The code meets the requirement `New` in openspec/changes/c/specs/new/spec.md";
    let mixed = bare_change(&files, &[1], sentence).file(
        "openspec/changes/c/specs/new/spec.md",
        "###requirement: New\n",
    );
    mixed
        .run(BUILD)
        .code(0)
        .stdout_has("Nothing in specs/old/spec.md was judged")
        .never_says("Nothing in specs/new");
}
