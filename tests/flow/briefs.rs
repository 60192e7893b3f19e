//! What an agent is told around its prompt.

use crate::support::Sandbox;
use indoc::indoc;

#[test]
fn a_brief_says_where_the_needs_are_that_it_has_no_room_for() {
    let sandbox = Sandbox::new().agent("true").job(indoc! {r#"
        steps.part = { for_each = "range(130) | list", prompt = "Part {{ item }}" }
        steps.sum = { role = "reader", needs = "part", prompt = "Sum up" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    let brief = sandbox.read("../sum.1.brief");
    let (listed, rest) = brief
        .split_once("and 30 more, which are listed in ")
        .expect(&brief);
    let rest = sandbox.read(rest.lines().next().unwrap());
    assert!(
        listed.contains("part[100]") && rest.contains("part[101]") && rest.contains("Part 129"),
        "{rest}"
    );
}

#[test]
fn rework_with_no_conversation_has_the_earlier_answer_and_keeps_the_edits() {
    let agent = r#"[ $FLOW_STEP = review ] && exec cat made; echo line >> made; echo "I chose way $FLOW_ATTEMPT""#;
    for isolation in ["never", "always"] {
        let sandbox = Sandbox::new()
            .agent(agent)
            .config(&format!("workspace.isolation = '{isolation}'"));
        let sandbox = sandbox.job(indoc! {r#"
            [steps.build]
            role = "worker"
            prompt = "Build"
            accept = { description = "It has two lines", run = "test $(wc -l < made) -ge 2" }
            [steps.review]
            role = "reader"
            needs = "build"
            prompt = "Review"
            accept = { description = "Nothing is wrong", expr = "text | lines | length == 3" }
            revise = "build"
        "#});
        let sandbox = sandbox.git();
        sandbox.run(&["run", "job"]).code(0);
        let first = sandbox.read("../build.1.brief");
        assert!(
            first.contains("- It has two lines") && !first.contains("earlier"),
            "{first}"
        );
        for (attempt, said) in [(2, "    I chose way 1"), (3, "    I chose way 2")] {
            let brief = sandbox.read(format!("../build.{attempt}.brief"));
            assert!(
                brief.contains(said) && brief.contains("Your edits to made are still there"),
                "{brief}"
            );
        }
    }
}

#[test]
fn a_criterion_that_sends_another_step_back_is_not_the_agents_goal() {
    let outcome = Sandbox::new()
        .agent("true")
        .run(&["run", "feature", "Add it", "--dry-run"])
        .code(0);
    let briefs = outcome.stdout.split_once("# You are the").unwrap().1;
    assert!(
        briefs.contains("in step review") && briefs.contains("- the project's checks pass"),
        "{briefs}"
    );
    assert!(
        !briefs.contains("- No BLOCKING concern is open"),
        "{briefs}"
    );
}

#[test]
fn risks_that_cannot_be_read_are_not_reported_as_none() {
    let sandbox = Sandbox::new().agent(r"printf '## Remaining risks\nIt may leak\n'");
    let sandbox = sandbox.job("steps.a = { role = 'reader', prompt = 'Look', output = 'a.md' }");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("It may leak");
    std::fs::remove_file(sandbox.run_dir().join("a.md")).unwrap();
    sandbox
        .run(&["report"])
        .code(0)
        .stdout_has("Its risks are unknown: cannot read");
}

#[test]
fn risks_on_the_line_of_their_heading_are_reported() {
    let sandbox = Sandbox::new().agent("echo '**Remaining risks:** it drops a table'");
    let sandbox = sandbox.job("steps.a = { role = 'reader', prompt = 'Look' }");
    sandbox.run(&["run", "job"]).code(0);
    sandbox
        .run(&["report"])
        .stdout_has("## Remaining risks\n\nFrom a:\n\nit drops a table\n");
}
