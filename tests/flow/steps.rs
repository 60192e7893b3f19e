//! Order, conditions, inputs and failures.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::json;

#[test]
fn a_step_starts_the_moment_that_its_needs_have_ended() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.slow.run = "await second; echo slow"
        steps.first.run = "echo first"
        steps.second = { needs = "first", run = "touch $SANDBOX/second; echo second" }
        steps.join = { needs = ["slow", "second"], prompt = "{{ steps.slow.text }} {{ steps.first.text }} {{ steps.second.text }}" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("join.md")),
        "slow first second"
    );
}

#[test]
fn the_longest_chain_goes_first_and_a_waiting_step_says_why() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.lone.run = "echo lone >> order"
        steps.head.run = "await go; echo head >> order"
        steps.tail = { needs = "head", run = "echo tail >> order" }
    "#});
    let mut flow = sandbox.spawn(&["run", "job", "-j", "1"]);
    flow.wait_until("it says why", || {
        sandbox.status_so_far()["steps"]["lone"]["reason"] == "waits for a free slot"
    });
    sandbox.write("../go", "");
    flow.wait().code(0);
    assert_eq!(sandbox.read("order"), "head\nlone\ntail\n");
}

#[test]
fn a_skipped_step_passes_the_order_on() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.a.run = "touch a"
        steps.b = { needs = "a", when = "steps.a.text", run = "touch b" }
        steps.c = { needs = "b", run = "test -e a && echo {{ steps.b.status }}" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "a:done b:skipped c:done");
    assert_eq!(sandbox.read(sandbox.run_dir().join("c.md")), "skipped\n");
}

#[test]
fn with_nobody_to_ask_a_failure_fails_the_run_and_other_branches_finish() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.bad = { run = "echo 'no luck' >&2; test -e mended", hint = "Mend it" }
        steps.after = { needs = "bad", run = "true" }
        steps.other.run = "echo once >> other"
    "#});
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stderr_has("no luck")
        .stdout_has("Hint: Mend it");
    assert_eq!(sandbox.steps(), "bad:failed after:pending other:done");
    sandbox.write("mended", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.steps(), "bad:done×2 after:done other:done");
    assert_eq!(sandbox.read("other"), "once\n");
}

#[test]
fn continue_lets_the_run_succeed_with_the_failure_in_the_report() {
    let sandbox = Sandbox::new()
        .job("steps.a = { run = 'false', on_failure = 'continue' }\nsteps.b = { needs = 'a', run = 'true' }");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("a: the command exited with status 1. The run went on without it.");
    assert_eq!(sandbox.steps(), "a:failed b:done");
}

#[test]
fn abort_stops_running_steps() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.long.run = "touch $SANDBOX/started; await never"
        steps.bad = { run = "await started; false", on_failure = "abort" }
    "#});
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(
        (sandbox.steps().as_str(), sandbox.processes()),
        ("long:pending bad:failed", vec![])
    );
}

#[test]
fn a_failure_takes_answers_given_ahead() {
    let sandbox = Sandbox::new().agent("exit 1").job(
        "steps.a = { role = 'reader', prompt = 'Go' }\nsteps.b = { needs = 'a', run = 'true' }",
    );
    sandbox
        .run(&[
            "run",
            "job",
            "--answer",
            "a=retry:Try the side door",
            "--answer",
            "a=skip",
        ])
        .code(0);
    assert_eq!(sandbox.steps(), "a:skipped×2 b:done");
    assert!(sandbox.read("../a.2.brief").contains("Try the side door"));
}

#[test]
fn a_command_is_retried_only_if_it_says_so() {
    let sandbox = Sandbox::new()
        .job("steps.a = { run = 'test $FLOW_ATTEMPT = 2', retries = 3 }\nsteps.b.run = 'false'");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.steps(), "a:done×2 b:failed");
}

#[test]
fn an_agent_is_retried_only_after_a_passing_fault() {
    let sandbox = Sandbox::new()
        .agent("case $FLOW_STEP$FLOW_ATTEMPT in passing1) exit 75;; lasting*) exit 1;; esac")
        .job("steps.passing = { role = 'reader', prompt = 'Go' }\nsteps.lasting = { role = 'reader', prompt = 'Go' }");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.steps(), "passing:done×2 lasting:failed");
}

#[test]
fn inputs_have_the_type_of_their_default() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        inputs.count.default = 1
        inputs.tone.choices = ["soft", "loud"]
        steps.a.prompt = "{{ inputs.count + 1 }} {{ inputs.tone }}"
    "#});
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has("--set tone=VALUE");
    sandbox
        .run(&["run", "job", "--set", "tone=lowd"])
        .code(2)
        .stderr_has("did you mean `loud`?");
    sandbox
        .run(&["run", "job", "--set", "tone=loud", "--set", "count=many"])
        .code(2)
        .stderr_has("a whole number");
    sandbox
        .run(&["run", "job", "--set", "tone=loud", "--set", "count=41"])
        .code(0);
    assert_eq!(sandbox.read(sandbox.run_dir().join("a.md")), "42 loud");
}

#[test]
fn the_team_decides_whose_steps_run() {
    let sandbox = Sandbox::new().agent("").playbook(
        "job",
        indoc! {r#"
        agents = ["one"]
        roles = { one = {}, two = {}, lead.always = true }
        steps.a = { role = "one", prompt = "Go" }
        steps.b = { role = "two", prompt = "Go" }
        steps.c = { role = "lead", prompt = "Go" }
    "#},
    );
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "a:done b:skipped c:done");
    sandbox.run(&["run", "job", "--agents", "two"]).code(0);
    assert_eq!(sandbox.steps(), "a:skipped b:done c:done");
    sandbox
        .run(&["run", "job", "--agents", "tow"])
        .code(2)
        .stderr_has("did you mean `two`?");
}

#[test]
fn extends_merges_displaces_and_removes() {
    let base = indoc! {r#"
        steps.a.run = "echo a >> order"
        steps.b = { needs = "a", run = "false" }
        steps.c = { needs = "b", prompt = "from the base", output = "c.txt" }
    "#};
    let sandbox = Sandbox::new()
        .file("../home/.config/flow/playbooks/job.toml", base)
        .playbook(
            "job",
            "extends = 'job'\nsteps.b.remove = true\nsteps.c.template = 'c.md'",
        )
        .file(".flow/templates/c.md", "after {{ steps.a.status }}");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "a:done c:done");
    assert_eq!(sandbox.read(sandbox.run_dir().join("c.txt")), "after done");
}

#[test]
fn the_brief_tells_an_agent_what_it_needs() {
    let sandbox = Sandbox::new()
        .file("AGENTS.md", "")
        .agent("echo \"$FLOW_ROLE on $FLOW_MODEL\"")
        .job(indoc! {r#"
        steps.plan = { role = "reader", model = "opus", prompt = "Plan" }
        [steps.build]
        role = "worker"
        needs = "plan"
        prompt = "Build {{ task }}"
        edit = "src"
        protect = "src/lock"
        accept = { run = "true" }
    "#});
    sandbox.run(&["run", "job", "a shed"]).code(0);
    let brief = sandbox.sh(r#"sed -E "s|in /.*/project,|in [WORKTREE],|" ../build.1.brief"#);
    insta::assert_snapshot!(brief.replace(sandbox.run_dir().to_str().unwrap(), "[RUN]"), @r#"
    # You are the worker in step build

    ## Goal

    Build a shed

    ## What came before

    - plan (done): [RUN]/plan.md
      reader on opus

    ## Files

    You work in [WORKTREE], a private copy of the repo.
    Read first: AGENTS.md.
    You may change only: src.
    You must not change: src/lock.
    flow measures what you change, and refuses a change anywhere else.
    Never commit, stage, stash or switch branch.

    ## Done when

    flow checks each of these once you have answered:

    - `true` passes

    ## Your answer

    Your last message is your answer.
    Close it with the headings "Verification" (what you ran, and what it showed), "Remaining risks" and "Notes for integration". Leave out one with nothing under it.
    If you cannot do the work, say why, and make the last line `STATUS: blocked` if you need something from the user, or else `STATUS: failed`.
    "#);
}

#[test]
fn a_project_overrides_a_built_in_prompt_and_the_brief() {
    let sandbox = Sandbox::new()
        .agent("touch shed")
        .file(".flow/templates/solo/implement.md", "Our way: {{ task }}")
        .file(".flow/templates/flow/brief.md", "[{{ brief.prompt }}]");
    sandbox.run(&["run", "solo", "a shed"]).code(0);
    assert_eq!(sandbox.read("../implement.1.brief"), "[Our way: a shed]");
}

#[test]
fn with_no_agent_installed_the_error_says_how_to_get_one() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["run", "feature", "add a flag"])
        .code(2)
        .stderr_has("npm install -g")
        .stderr_has("--rehearse");
    assert!(!sandbox.exists(".flow"));
}

#[test]
fn a_run_can_be_looked_at_afterwards() {
    let sandbox = Sandbox::new()
        .agent("echo new > new.txt; echo Wrote it")
        .job("steps.a = { role = 'worker', prompt = '{{ task }}' }")
        .git();
    let events = sandbox
        .run(&["run", "job", "Gestion des factures!", "--json"])
        .code(0)
        .stdout;
    assert_eq!(
        events,
        sandbox.read(sandbox.run_dir().join("journal.jsonl"))
    );
    assert_eq!(sandbox.sh("git status --porcelain"), "?? new.txt\n");

    let status = sandbox.status();
    assert!(
        status["id"]
            .as_str()
            .unwrap()
            .ends_with("-gestion-des-factures")
    );
    let keys = [
        "playbook",
        "status",
        "mode",
        "cost",
        "cost_complete",
        "waiting",
    ]
    .map(|key| status[key].clone());
    assert_eq!(
        json!(keys),
        json!(["job", "succeeded", "normal", null, false, []])
    );
    assert_eq!(status["steps"]["a"]["changed"], json!(["new.txt"]));
    sandbox
        .run(&["runs"])
        .code(0)
        .stdout_has("factures  succeeded  job");
    sandbox
        .run(&["logs", "factures", "a"])
        .code(0)
        .stdout_has("Wrote it\n");
    sandbox
        .run(&["diff"])
        .code(0)
        .stdout_has("+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n");
    assert_eq!(
        sandbox.run(&["report", "--format", "json"]).json()["agents"],
        json!(["worker"])
    );
    insta::assert_snapshot!(sandbox.run(&["report"]).normal_stdout(), @r#"
    # job: succeeded

    - Task: Gestion des factures!
    - 1 of 1 step done in [TIME] · unknown cost
    - Agents: worker (normal mode)
    - Folder: .flow/runs/[RUN]

    ## Steps

    | Step | Status | Role   | Time | Answer |
    | ---- | ------ | ------ | ---- | ------ |
    | a    | done   | worker | [TIME] | a.md   |

    ## Files changed

    - added new.txt (a)

    ## Conclusion

    Next: look at the change with `flow diff [RUN]`, commit it, and open a pull request.
    "#);
}

#[test]
fn the_suggested_from_applies_every_edit() {
    let playbook = |word: &str| {
        format!(
            "inputs.n.default = '{word}'\nsteps.a.run = 'echo {word}'\nsteps.b.run = 'echo {word}'\nsteps.c = {{ needs = ['a', 'b'], run = 'test {{{{ steps.a.text ~ steps.b.text ~ inputs.n }}}} = yyy' }}"
        )
    };
    let sandbox = Sandbox::new().job(&playbook("x"));
    sandbox.run(&["run", "job"]).code(1);
    let sandbox = sandbox.job(&playbook("y"));
    sandbox.run(&["resume"]).code(1).stderr_has("--from a,b`");
    sandbox.run(&["resume", "--from", "a,b"]).code(0);
}

#[test]
fn work_is_not_sent_back_to_a_step_that_was_skipped() {
    let sandbox = Sandbox::new()
        .job("steps.a = { run = 'true', when = false }\nsteps.b = { needs = 'a', run = 'false', revise = 'a' }");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.steps(), "a:skipped b:failed");
}
