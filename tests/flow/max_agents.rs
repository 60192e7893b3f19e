//! `machine.max_agents`: one bound on the agents of all runs.

use crate::support::{Detached, Sandbox, wait_until};
use insta::assert_snapshot;

const USER_CONFIG: &str = "../home/.config/flow/config.toml";
const WAITS: &str = "waits for other agents: `machine.max_agents` is 1";
/// Works until the file that its task names exists.
const HOLD: &str = "steps.work = { role = 'reader', prompt = 'Go', env.UNTIL = '{{ task }}' }";
const HOLDER: &str = "touch $SANDBOX/$UNTIL.started; await $UNTIL";

fn bounded(sandbox: Sandbox, max_agents: usize) -> Sandbox {
    let config = sandbox.read(USER_CONFIG);
    sandbox.file(
        USER_CONFIG,
        format!("{config}\n[machine]\nmax_agents = {max_agents}\n"),
    )
}

fn with_one_place() -> Sandbox {
    bounded(Sandbox::new().job(HOLD).agent(HOLDER), 1)
}

fn wait_for_start(sandbox: &Sandbox, task: &str) {
    wait_until(task, || sandbox.exists(format!("../{task}.started")));
}

fn wait_until_crowded(run: &Detached) {
    wait_until(WAITS, || run.status()["steps"]["work"]["reason"] == WAITS);
}

#[test]
fn agents_and_judges_of_several_projects_never_outnumber_the_places() {
    let job = "steps.work = { for_each = ['a', 'b', 'c'], role = 'reader', prompt = 'Go', \
        accept = [{ judge = 'It is good' }] }\n\
        steps.build = { run = 'true', accept = [{ judge = 'It is good' }] }";
    // The first two wait for each other, so the bound is also seen to be reached.
    let agent = r#"cd $SANDBOX; mkdir -p at-work; touch at-work/$$
        ls at-work | wc -l | tr -d ' ' >> counts
        if [ $(wc -l < counts) -ge 2 ]; then touch met; fi; await met
        sleep 0.05; rm at-work/$$; echo '{"pass": true}'"#;
    let sandbox = bounded(Sandbox::new().job(job).agent(agent), 2);
    sandbox.sh("cp -R . ../second; cp -R . ../third");
    let runs = [".", "../second", "../third"].map(|dir| sandbox.spawn(&["-C", dir, "run", "job"]));
    for run in runs {
        run.wait().code(0);
    }
    let counts = sandbox.read("../counts");
    let counts: Vec<usize> = counts.lines().map(|count| count.parse().unwrap()).collect();
    assert_eq!(counts.len(), 3 * 7);
    assert_eq!(counts.iter().max(), Some(&2));
}

#[test]
fn a_waiting_step_says_why_spends_no_time_and_lets_commands_go_on() {
    let sandbox = with_one_place();
    let first = sandbox.detach(&["run", "job", "first"]);
    wait_for_start(&sandbox, "first");
    let second = sandbox.detach(&["run", "job", "second"]);
    wait_until_crowded(&second);
    let status = second.status();
    assert_eq!(status["seconds"], 0.0);
    assert_eq!(status["steps"]["work"]["attempts"], 0);
    sandbox.run(&["runs"]).stdout_has("waits for other agents");

    let job = format!("{HOLD}\nsteps.other.run = 'touch $SANDBOX/other.started'");
    std::fs::write(sandbox.path("mixed.toml"), job + "\n[roles.reader]").unwrap();
    let third = sandbox.detach(&["run", "mixed.toml", "second"]);
    wait_for_start(&sandbox, "other");
    assert!(!sandbox.exists("../second.started"));

    sandbox.sh("touch ../first ../second");
    for run in [first, second, third] {
        assert_eq!(run.wait(), "succeeded");
    }
}

#[test]
fn a_waiting_run_is_stopped_and_resumed() {
    let sandbox = with_one_place();
    let first = sandbox.detach(&["run", "job", "first"]);
    wait_for_start(&sandbox, "first");
    let mut second = sandbox.spawn(&["run", "job", "second"]);
    second.wait_for_stderr(WAITS);
    sandbox.run(&["stop", "second"]).code(0);
    second.wait().code(4);
    assert!(!sandbox.exists("../second.started"));

    sandbox.sh("touch ../first ../second");
    assert_eq!(first.wait(), "succeeded");
    sandbox.run(&["resume", "second"]).code(0);
}

#[test]
fn a_killed_run_holds_no_place() {
    let sandbox = with_one_place().file("../second", "");
    let mut first = sandbox.spawn(&["run", "job", "first"]);
    wait_for_start(&sandbox, "first");
    let second = sandbox.detach(&["run", "job", "second"]);
    wait_until_crowded(&second);
    assert!(first.kill());
    assert_eq!(second.wait(), "succeeded");
}

#[test]
fn a_run_at_a_gate_holds_no_place_also_after_it_has_waited_for_one() {
    let gated = format!("{HOLD}\nsteps.ask = {{ needs = 'work', gate = 'Good?' }}");
    let sandbox = with_one_place().job(&gated);
    let first = sandbox.detach(&["run", "job", "first"]);
    wait_for_start(&sandbox, "first");
    let second = sandbox.detach(&["run", "job", "second"]);
    wait_until_crowded(&second);
    sandbox.sh("touch ../first ../second ../third");
    first.wait_at("ask");
    second.wait_at("ask");
    sandbox.run(&["run", "job", "third"]).code(3);
}

#[test]
fn runs_that_a_step_starts_share_its_place_at_any_depth() {
    let job = "steps.work = { for_each = ['a', 'b'], role = 'reader', prompt = 'Go' }";
    let agent = "if [ \"$DEPTH\" != xx ]; then DEPTH=x$DEPTH exec flow run job; fi\n\
        mkdir $SANDBOX/alone && sleep 0.02 && rmdir $SANDBOX/alone && echo >> $SANDBOX/leaves && echo Done";
    let sandbox = bounded(Sandbox::new().job(job).agent(agent), 1);
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("../leaves").len(), 8);
}

#[test]
fn with_no_bound_set_only_branch_runs_have_one_of_eight() {
    let job = "limits.parallel = 9\n\
        steps.read = { for_each = 'range(9) | list', role = 'reader', prompt = 'Go' }\n\
        steps.write = { needs = 'read', run = 'touch made', edit = ['made'] }";
    let agent = "echo >> $SANDBOX/$FLOW_RUN; await go";
    let sandbox = Sandbox::new().job(job).agent(agent).git();
    let started = |run: &Detached| {
        std::fs::read(sandbox.path(format!("../{}", run.id))).map_or(0, |lines| lines.len())
    };
    let on_branch = sandbox.detach(&["run", "job", "--branch"]);
    wait_until("the ninth waits", || {
        let status = on_branch.status().to_string();
        started(&on_branch) == 8 && status.contains("`machine.max_agents` is 8")
    });
    let here = sandbox.detach(&["run", "job"]);
    wait_until("nine work", || started(&here) == 9);
    assert_eq!(started(&on_branch), 8);
}

#[test]
fn the_bound_is_only_for_the_users_own_configuration() {
    let sandbox = with_one_place().config("[machine]\nmax_agents = 50\n");
    assert_snapshot!(sandbox.run(&["run", "job", "task"]), @r"
    exit status: 2
    --- stderr
      error: a project cannot set `machine`, which is for all of them
       ╭─[.flow/config.toml:1:2]
     1 │ [machine]
       ·  ───────
       ╰────
      help: move it to your own configuration, such as ~/.config/flow/config.toml
    ");
    let sandbox = sandbox
        .config("")
        .job("machine.max_agents = 50\nsteps.a.run = 'true'");
    sandbox.run(&["run", "job"]).code(2).stderr_has("`machine`");
    let sandbox = bounded(Sandbox::new().job("steps.a.run = 'true'"), 0);
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has("max_agents");
}

#[test]
fn a_bound_that_cannot_be_kept_starts_no_agent() {
    let sandbox = with_one_place().file("../home/.local/state/flow/agents", "");
    sandbox
        .run(&["run", "job", "first"])
        .code(1)
        .stderr_has("state/flow/agents");
    assert!(!sandbox.exists("../work.1.brief"));
}
