//! `for_each` and inner playbooks.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::json;

const PLANNED: &str = indoc! {r#"
    steps.plan = { role = "reader", prompt = "Plan", schema = {} }
    steps.approval = { gate = "Go?", needs = "plan", revise = "plan" }
    steps.work = { role = "worker", roles = "reader", needs = "approval", for_each = "steps.plan.data.tasks", prompt = "Go", edit = "src" }
"#};

/// The planner gives these lists, one an attempt. Members run `member`.
fn planned(lists: &[&str], member: &str) -> Sandbox {
    let agent = format!("[ $FLOW_STEP != plan ] || exec cat $SANDBOX/list$FLOW_ATTEMPT\n{member}");
    let add = |sandbox: Sandbox, (list, attempt)| {
        sandbox.file(
            &format!("../list{attempt}"),
            format!("{{\"tasks\": {list}}}"),
        )
    };
    lists
        .iter()
        .zip(1..)
        .fold(Sandbox::new().agent(&agent).job(PLANNED), add)
        .git()
}

#[test]
fn a_join_sees_every_answer_in_order_and_an_empty_list_goes_on() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.none = { for_each = [], run = "false" }
        [steps.each]
        needs = "none"
        for_each = [{ id = "a/../b c", n = 1, needs = "late" }, { n = 2 }, { id = "late", n = 3 }]
        when = "item.n != 2"
        run = "echo {{ item.n }} | tee -a order"
        [steps.join]
        needs = "each"
        prompt = "{% for one in steps.each.each %}{{ one.id }}={{ one.text }}:{{ one.status }} {% endfor %}"
    "#});
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("join.md")),
        "a/../b c=1:done 2=:skipped late=3:done "
    );
    assert_eq!(sandbox.read("order"), "3\n1\n");
}

#[test]
fn a_bad_list_goes_back_to_its_author_before_the_gate() {
    for (list, complaint) in [
        (
            r#"[{"id": "a", "needs": "b"}, {"id": "b", "needs": "a"}]"#,
            "cycle: a → b → a",
        ),
        (r#"[{"needs": "ghost"}]"#, "unknown id `ghost`"),
        (r#"[{"role": "boss"}]"#, "unknown role `boss`"),
        (r#"[{"edit": "src/../../x"}]"#, "outside the repo"),
        (r#"[{"id": "a"}, {"id": "a"}]"#, "two items have the id"),
        (
            r#"[{"accept": [{"run": "touch pwned"}]}]"#,
            "expected a string",
        ),
        (&format!("[{}1]", "1,".repeat(1000)), "`max_tasks`"),
    ] {
        let sandbox = planned(&[list, "[]"], "");
        sandbox.run(&["run", "job"]).code(3);
        assert_eq!(sandbox.steps(), "plan:done×2 approval:waiting work:pending");
        assert!(
            sandbox.read("../plan.2.brief").contains(complaint),
            "{complaint}"
        );
    }
}

#[test]
fn an_item_only_narrows_the_scope_and_brings_its_own_role_and_criteria() {
    let list = r#"[{"id": "wide", "edit": ["src/a", "docs"], "accept": "It is tidy"}, {"id": "look", "role": "reader"}]"#;
    let member = indoc! {r#"
        [ -z "$FLOW_JUDGE" ] || exec echo '{"pass": true, "reason": "Very"}'
        [ "$FLOW_ROLE$FLOW_ATTEMPT" != worker1 ] || { mkdir src docs; touch src/a src/b docs/c; }
    "#};
    let sandbox = planned(&[list], member);
    sandbox
        .run(&["run", "job", "--answer", "approval=approve"])
        .code(0)
        .stdout_has("changed docs/c, src/b, which did not land")
        .stdout_has("It is tidy (Very)");
    let steps = &sandbox.status()["steps"];
    assert_eq!(
        (&steps["work"]["changed"], &steps["work[look]"]["role"]),
        (&json!(["src/a"]), &json!("reader"))
    );
}

#[test]
fn redoing_the_planner_expands_the_fan_out_afresh() {
    let sandbox = planned(
        &[
            r#"[{"id": "a"}, {"id": "b"}]"#,
            r#"[{"id": "b"}, {"id": "c"}]"#,
        ],
        "",
    );
    sandbox
        .run(&["run", "job", "--answer", "approval=approve"])
        .code(0);
    sandbox.run(&["resume", "--from", "plan"]).code(3);
    sandbox
        .run(&["resume", "--answer", "approval=approve"])
        .code(0);
    assert_eq!(
        sandbox.steps(),
        "plan:done×2 approval:done work:done work[b]:done×2 work[c]:done"
    );
}

#[test]
fn a_fan_out_sends_back_once_with_all_its_misses() {
    let sandbox = Sandbox::new().agent("echo $FLOW_ATTEMPT > n").job(indoc! {r#"
        steps.work = { role = "worker", prompt = "Go" }
        steps.test = { needs = "work", for_each = ["x", "y"], revise = "work", run = "echo broke {{ item }}; grep -q 2 n" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    let brief = sandbox.read("../work.2.brief");
    assert!(
        brief.contains("broke x")
            && brief.contains("broke y")
            && !sandbox.exists("../work.3.brief"),
        "{brief}"
    );
}

#[test]
fn one_failed_instance_holds_the_join_until_it_is_retried() {
    let sandbox = Sandbox::new().job("steps.each = { for_each = ['.', 'later'], run = 'test -e {{ item }}' }\nsteps.join = { needs = 'each', run = 'true' }");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(
        sandbox.steps(),
        "each:failed each[1]:done each[2]:failed join:pending"
    );
    sandbox.write("later", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(
        sandbox.steps(),
        "each:done each[1]:done each[2]:done×2 join:done"
    );
}

#[test]
fn an_inner_playbook_takes_inputs_asks_its_gates_and_answers_with_its_summary() {
    let inner = "confirm = true\nsummary = 'Said {{ steps.say.text }}'\ninputs.times.default = 1\nsteps.say.prompt = '{{ task * inputs.times }}'";
    let sandbox = Sandbox::new().playbook("inner", inner).job(indoc! {r#"
        steps.sub = { playbook = "inner", with = { task = "{{ task }}!", times = 2 } }
        steps.after = { needs = "sub", prompt = "{{ steps.sub.text }}" }
    "#});
    sandbox.run(&["run", "job", "hi", "-j", "1"]).code(3);
    assert_eq!(
        sandbox.steps(),
        "sub:waiting sub/start:waiting sub/say:pending after:pending"
    );
    sandbox
        .run(&["resume", "--answer", "sub/start=approve"])
        .code(0);
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("after.md")),
        "Said hi!hi!"
    );
}

#[test]
fn an_inner_playbook_with_edit_lands_whole_or_not_at_all() {
    let inner = indoc! {r#"
        steps.write = { run = "echo 1 > {{ task }}", edit = "**" }
        steps.pause = { needs = "write", gate = "On?" }
        steps.test = { needs = "pause", run = "test -e good" }
    "#};
    let sandbox = Sandbox::new()
        .playbook("inner", inner)
        .job(indoc! {r#"
        [steps.try]
        for_each = [{ id = "bad", edit = "bad" }, { id = "good", edit = "good" }]
        playbook = "inner"
        with.task = "{{ item.id }}"
        edit = "**"
        on_failure = "continue"
    "#})
        .git();
    sandbox.run(&["run", "job"]).code(3);
    assert_eq!(sandbox.sh("ls"), "");
    sandbox
        .run(&[
            "resume",
            "--answer",
            "try[bad]/pause=approve",
            "--answer",
            "try[good]/pause=approve",
        ])
        .code(0)
        .stdout_has("try[bad]: patches/");
    assert_eq!(sandbox.sh("ls"), "good\n");
    sandbox.run(&["undo"]).code(0).stdout_is("removed  good\n");
}

fn paused_inside_a_writer() -> Sandbox {
    let inner = "steps.write = { run = 'echo $FLOW_ATTEMPT >> file', edit = 'file' }\nsteps.pause = { needs = 'write', gate = 'On?' }";
    let sandbox = Sandbox::new()
        .playbook("inner", inner)
        .job("steps.sub = { playbook = 'inner', edit = 'file' }")
        .git();
    sandbox.run(&["run", "job"]).code(3);
    sandbox
}

#[test]
fn an_inner_playbooks_work_is_never_silently_lost() {
    let sandbox = paused_inside_a_writer();
    sandbox.run(&["undo"]).code(0).stderr_has("holds no change");
    sandbox
        .run(&["resume", "--answer", "sub/pause=approve"])
        .code(0);
    assert_eq!(sandbox.read("file"), "1\n");

    let sandbox = paused_inside_a_writer();
    sandbox.sh("rm -rf ../home/.cache");
    sandbox
        .run(&["resume"])
        .code(3)
        .says("the worktree of sub was deleted");
    sandbox
        .run(&["resume", "--from", "sub/write"])
        .code(2)
        .stderr_has("`--from sub`");
    sandbox
        .run(&["resume", "--answer", "sub/pause=approve"])
        .code(0);
    assert_eq!(sandbox.read("file"), "2\n");
}

#[test]
fn a_playbook_steps_settings_reach_the_steps_inside() {
    let inner = "steps.a = { run = 'echo $X $Y >> seen; await never', env.Y = 'own' }";
    let outer = "steps.sub = { playbook = 'inner', env = { X = '{{ 1 + 1 }}', Y = 'outer' }, timeout = '1s', retries = 1, hint = 'Be patient' }";
    let sandbox = Sandbox::new().playbook("inner", inner).job(outer);
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("timed out")
        .stdout_has("Hint: Be patient");
    assert_eq!(
        (
            sandbox.steps().as_str(),
            sandbox.read("seen").lines().next()
        ),
        ("sub:failed sub/a:failed×2", Some("2 own"))
    );
    sandbox.run(&["resume", "--answer", "sub=skip"]).code(0);
}

#[test]
fn a_note_with_the_retry_of_a_playbook_step_reaches_its_agents() {
    let sandbox = Sandbox::new()
        .agent("echo $FLOW_ATTEMPT >> file")
        .playbook("inner", "roles.r.tools = 'edit'\nsteps.a = { role = 'r', prompt = 'Go' }")
        .job("steps.sub = { playbook = 'inner', edit = 'file', accept = { file = 'file', contains = '2' } }");
    sandbox
        .run(&["run", "job", "--answer", "sub=retry:Once more"])
        .code(0);
    assert!(
        sandbox.read("../sub.a.2.brief").contains("Once more") && sandbox.read("file") == "1\n2\n"
    );
}

#[test]
fn an_answer_for_a_gate_of_a_fan_out_must_name_an_instance() {
    let sandbox = Sandbox::new().job("steps.f = { gate = 'Go?', for_each = ['x', { id = 'y' }] }");
    sandbox
        .run(&["run", "job", "--answer", "f=approve"])
        .code(2)
        .stderr_has("`f[ID]=approve`");
    sandbox
        .run(&["run", "job", "--answer", "f[9]=approve"])
        .code(2)
        .stderr_has("unknown instance");
    sandbox
        .run(&[
            "run",
            "job",
            "--answer",
            "f[1]=approve",
            "--answer",
            "f[y]=approve",
        ])
        .code(0);
}

#[test]
fn one_instance_is_redone_alone_unless_the_playbook_would_give_it_another_item_or_kind() {
    let job = |items: &str, work: &str| {
        format!("roles.reader = {{}}\nsteps.each = {{ for_each = [{items}], {work} }}")
    };
    let (items, agent) = (
        "{ id = 'a' }, { id = 'b' }",
        "role = 'reader', prompt = 'Go'",
    );
    let sandbox = Sandbox::new()
        .agent("echo Done")
        .playbook("job", &job(items, agent));
    sandbox.run(&["run", "job"]).code(0);
    sandbox
        .run(&["resume", "--from", "each[a]", "--note", "Shorter"])
        .code(0);
    assert_eq!(sandbox.steps(), "each:done each[a]:done×2 each[b]:done");
    assert!(sandbox.read("../each[a].2.brief").contains("Shorter"));

    for edited in [
        job("{ id = 'a', size = 2 }", agent),
        job(items, "run = 'true'"),
    ] {
        sandbox.write(".flow/playbooks/job.toml", edited);
        sandbox
            .run(&["resume", "--from", "each[a]"])
            .code(2)
            .stderr_has("`--from each` redoes all");
    }
    sandbox.write(".flow/playbooks/job.toml", job(items, agent));
    sandbox.run(&["resume", "--from", "each"]).code(0);
    assert!(
        !sandbox
            .read("../each[a].3.brief")
            .contains("comes back to you")
    );
}
