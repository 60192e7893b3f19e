//! What each command prints, whole, so that a change to anything a user sees shows in review.

use crate::support::{Outcome, Sandbox};
use indoc::indoc;
use insta::assert_snapshot;
use regex::Regex;

const JOB: &str = indoc! {r#"
    description = "Plan a change, then make it"
    steps.plan = { role = "reader", prompt = "Plan {{ task }}" }
    steps.approval = { gate = "Build this?", needs = "plan" }
    steps.build = { role = "worker", prompt = "Build it", needs = "approval", edit = "src/**", accept = { run = "grep new src/a" } }
"#};

/// Its writer strays out of its scope at first, and gets the file right on its second attempt.
const AGENT: &str = indoc! {r#"
    case $FLOW_STEP.$FLOW_ATTEMPT in
      plan.*) echo "Change src/a." ;;
      build.1) echo stray > notes; echo "Done." ;;
      build.*) echo new > src/a; echo "Changed src/a." ;;
    esac
"#};

fn project() -> Sandbox {
    Sandbox::new()
        .agent(AGENT)
        .job(JOB)
        .file("src/a", "old\n")
        .git()
}

/// For output with a column of times, whose width depends on how long the steps took.
fn unpadded(outcome: Outcome) -> String {
    let padding = Regex::new(r"( ) +(\|)|(  ) +|(---)-+").unwrap();
    let shown = outcome.to_string();
    padding.replace_all(&shown, "$1$2$3$4").into()
}

fn after_a_run() -> Sandbox {
    let sandbox = project();
    sandbox
        .run(&["run", "job", "a change", "--answer", "approval=approve"])
        .code(0);
    sandbox
}

#[test]
fn a_run_that_pauses_and_is_resumed() {
    let sandbox = project();
    assert_snapshot!(unpadded(sandbox.run(&["run", "job", "a change"])), @r"
    exit status: 3
    --- stdout
    # job: paused

    - Task: a change
    - 1 of 3 steps done in [TIME] · unknown cost
    - Agents: reader (normal mode)
    - Folder: .flow/runs/[RUN]

    ## Steps

    | Step | Status | Role | Time | Answer |
    | --- | --- | --- | --- | --- |
    | plan | done | reader | [TIME] | plan.md |
    | approval | waiting | | | |
    | build | pending | worker | | |

    ## Criteria

    - build, not checked: `grep new src/a` passes (the step has not ended)

    ## Conclusion

    The run waits at approval: Build this? Answer with `flow resume [RUN] --answer approval=approve`. The choices are approve, stop.
    --- stderr
    playbook  job (.flow/playbooks/job.toml)
    provider  script
    mode  normal: 4 steps at a time, [SIZE] free
    team  reader, worker
    repos  project
    checks  none known (`flow init` lets you set them)
    folder  .flow/runs/[RUN]
    note: `script` cannot enforce tool limits or turn limits.

    ▶ plan: reader
    ✓ plan: [TIME]

    plan

    Change src/a.

      Before you answer, you may edit [SANDBOX]/project/.flow/runs/[RUN]/plan.md
    ? approval: Build this? [approve, stop]
    ");
    assert_snapshot!(unpadded(sandbox.run(&["status"])), @r"
    exit status: 0
    --- stdout
    [RUN]: paused (job)

    ✓ plan  reader  [TIME]
    ? approval  gate  Build this?
    · build  worker
    1 of 3 done · [TIME] · unknown cost

    The run waits at approval: Build this? Answer with `flow resume [RUN] --answer approval=approve`. The choices are approve, stop.
    ");
    assert_snapshot!(sandbox.run(&["answer", "approval=approve"]), @r"
    exit status: 0
    --- stderr
    The answer is kept. Go on with `flow resume [RUN]`.
    ");
    assert_snapshot!(unpadded(sandbox.run(&["resume"])), @r"
    exit status: 0
    --- stdout
    # job: succeeded

    - Task: a change
    - 3 of 3 steps done in [TIME] · unknown cost
    - Agents: reader, worker (normal mode)
    - Folder: .flow/runs/[RUN]

    ## Steps

    | Step | Status | Role | Time | Answer |
    | --- | --- | --- | --- | --- |
    | plan | done | reader | [TIME] | plan.md |
    | approval | done | | | approve |
    | build | done ×2 | worker | [TIME] | build.md |

    ## Criteria

    - build, passed: `grep new src/a` passes

    ## Missed by earlier attempts

    - build, attempt 1, failed: it changes only its own files (out of scope, and taken out again: notes)

    ## Files changed

    - changed src/a (build)

    ## Scope violations

    - build changed notes, which did not land. See patches/build.1.out-of-scope.patch.

    ## Conclusion

    Next: look at the change with `flow diff [RUN]`, commit it, and open a pull request.
    --- stderr
    playbook  job (resumed)
    provider  script
    mode  normal: 4 steps at a time, [SIZE] free
    team  reader, worker
    repos  project
    checks  none known (`flow init` lets you set them)
    folder  .flow/runs/[RUN]
    note: `script` cannot enforce tool limits or turn limits.

    ▶ build: worker
    ✗ build: not met: it changes only its own files (out of scope, and taken out again: notes)
      It goes back for rework.
    ▶ build: worker, attempt 2
    ✓ build: [TIME], 1 file changed
    ");
}

#[test]
fn a_run_that_fails() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.test = { run = "echo 'expected 2, found 3'; exit 1", hint = "read the test" }
        steps.ship = { run = "true", needs = "test" }
    "#});
    assert_snapshot!(unpadded(sandbox.run(&["run", "job"])), @r"
    exit status: 1
    --- stdout
    # job: failed

    - 0 of 2 steps done in [TIME]
    - Folder: .flow/runs/[RUN]

    ## Steps

    | Step | Status | Time | Answer |
    | --- | --- | --- | --- |
    | test | failed | [TIME] | test.md |
    | ship | pending | | |

    ## Failures

    - test: the command exited with status 1. See logs/test.1.log. Hint: read the test

    ## Conclusion

    test failed. `flow resume [RUN]` tries again; add `--answer test=skip` to go on without that step.
    --- stderr
    playbook  job (.flow/playbooks/job.toml)
    mode  normal: 4 steps at a time
    repos  project
    checks  none known (`flow init` lets you set them)
    folder  .flow/runs/[RUN]

    ▶ test
    ✗ test: the command exited with status 1
      │ expected 2, found 3
    ");
}

#[test]
fn a_run_that_is_turned_down_at_its_gate() {
    let args = ["run", "job", "a change", "--answer", "approval=stop"];
    assert_snapshot!(unpadded(project().run(&args)), @r"
    exit status: 4
    --- stdout
    # job: stopped

    - Task: a change
    - 1 of 3 steps done in [TIME] · unknown cost
    - Agents: reader (normal mode)
    - Folder: .flow/runs/[RUN]

    ## Steps

    | Step | Status | Role | Time | Answer |
    | --- | --- | --- | --- | --- |
    | plan | done | reader | [TIME] | plan.md |
    | approval | pending | | | stop |
    | build | pending | worker | | |

    ## Criteria

    - build, not checked: `grep new src/a` passes (the step has not ended)

    ## Conclusion

    The run was stopped. `flow resume [RUN]` goes on with it.
    --- stderr
    playbook  job (.flow/playbooks/job.toml)
    provider  script
    mode  normal: 4 steps at a time, [SIZE] free
    team  reader, worker
    repos  project
    checks  none known (`flow init` lets you set them)
    folder  .flow/runs/[RUN]
    note: `script` cannot enforce tool limits or turn limits.

    ▶ plan: reader
    ✓ plan: [TIME]

    plan

    Change src/a.

      Before you answer, you may edit [SANDBOX]/project/.flow/runs/[RUN]/plan.md
    ? approval: Build this? [approve, stop]
    ? approval: answered stop
    ");
}

#[test]
fn a_finished_run() {
    let sandbox = after_a_run();
    assert_snapshot!(unpadded(sandbox.run(&["runs"])), @r"
    exit status: 0
    --- stdout
    [RUN]  succeeded  job  [TIME]  unknown cost
    ");
    assert_snapshot!(unpadded(sandbox.run(&["status"])), @r"
    exit status: 0
    --- stdout
    [RUN]: succeeded (job)

    ✓ plan  reader  [TIME]
    ✓ approval  gate  approve
    ✓ build  worker  [TIME]  attempt 2
    3 of 3 done · [TIME] · unknown cost
    ");
    assert_snapshot!(sandbox.run(&["diff"]), @r"
    exit status: 0
    --- stdout
    diff --git a/src/a b/src/a
    index 3367afd..3e75765 100644
    --- a/src/a
    +++ b/src/a
    @@ -1 +1 @@
    -old
    +new
    ");
    assert_snapshot!(sandbox.run(&["logs", "build"]), @r"
    exit status: 0
    --- stdout
    ── build, attempt 1 ──
    Done.
    ── build, attempt 2 ──
    Changed src/a.
    ── build, attempt 2, check-1, passed: `grep new src/a` passes ──
    new
    ");
}

#[test]
fn undoing_and_cleaning() {
    let sandbox = after_a_run();
    assert_snapshot!(sandbox.run(&["undo"]), @r"
    exit status: 0
    --- stdout
    restored src/a
    --- stderr
    The run's changes are kept in .flow/runs/[RUN]/patches/undone.patch
    ");
    assert_snapshot!(sandbox.run(&["undo"]), @r"
    exit status: 0
    --- stderr
    Run [RUN] has already been undone.
    ");
    assert_snapshot!(sandbox.run(&["clean", "--yes"]), @r"
    exit status: 0
    --- stdout
    Removed 1 run and 1 worktree
    ");
    assert_snapshot!(unpadded(sandbox.run(&["runs"])), @r"
    exit status: 0
    --- stderr
    There is no run here yet. Start one with `flow run`.
    ");
}

#[test]
fn a_playbook_before_it_runs() {
    let sandbox = project();
    assert_snapshot!(sandbox.run(&["check", "job"]), @r"
    exit status: 0
    --- stdout
    .flow/playbooks/job.toml is sound
    ");
    assert_snapshot!(sandbox.run(&["show", "job"]), @r"
    exit status: 0
    --- stdout
    job: Plan a change, then make it

    Team
      reader  script  read; 60 turns
      worker  script  read, edit, shell; 200 turns

    Steps
      plan      reader
      approval  gate    Build this?
                        after plan
      build     worker  after approval
                        edits src/**
                        done when: `grep new src/a` passes

    Notes
       `script` cannot enforce tool limits or turn limits.
    ");
    assert_snapshot!(sandbox.run(&["show", "job", "--format", "mermaid"]), @r#"
    exit status: 0
    --- stdout
    flowchart TD
      s0["plan<br>reader"]
      s1{"approval"}
      s2["build<br>worker"]
      s0 --> s1
      s1 --> s2
    "#);
    assert_snapshot!(sandbox.run(&["list"]), @r"
    exit status: 0
    --- stdout
    job            project   Plan a change, then make it
    api            built-in  Build an endpoint or an integration, contract first
    contest        built-in  Several agents each do the whole task, and a judge picks the one change that lands
    cross-repo     built-in  Design an interface, then change each repo that it touches
    feature        built-in  Study a change, get its plan approved, build it, review it
    fix            built-in  Find a bug's cause, fix it, prove it with a test
    full-stack     built-in  Design the contract, build backend and frontend side by side, test the whole
    migrate        built-in  Make a change in one repo, show it to you, then make it in all the others
    port           built-in  Turn a skill, a slash command or other prose into a playbook
    refactor-team  built-in  Fix the interfaces, then refactor each module side by side
    refactor       built-in  Restructure code and keep its behaviour
    research       built-in  Study a question from several viewpoints, and give one answer
    review         built-in  Review a change from four sides, and report only what is sure
    solo           built-in  One implementer and the project's checks: no plan, no review
    spec           built-in  Build an OpenSpec change, with a verdict on each requirement
    team           built-in  Split a task among a team, each member with its own files
    verify         built-in  Run the checks and review the tree as it is, changing nothing
    ");
}

#[test]
fn bad_usage() {
    let sandbox = project();
    assert_snapshot!(sandbox.run(&["run", "jbo.toml"]), @r"
    exit status: 2
    --- stderr
    error: unknown playbook `jbo.toml`
     help: did you mean `job`?
    ");
    assert_snapshot!(sandbox.run(&["run", "job", "x", "--answer", "aproval=approve"]), @r"
    exit status: 2
    --- stderr
    error: unknown gate or step `aproval`
     help: did you mean `approval`?
    ");
    assert_snapshot!(sandbox.run(&["run", "job", "x", "--provider", "scirpt"]), @r"
    exit status: 2
    --- stderr
    error: unknown provider `scirpt`
     help: did you mean `script`?
    ");
    assert_snapshot!(unpadded(sandbox.run(&["status"])), @r"
    exit status: 2
    --- stderr
    error: there is no run here yet; start one with `flow run`
    ");
}
