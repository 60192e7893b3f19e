//! A run goes on from wherever it was cut short.

use crate::files::writer;
use crate::support::{Sandbox, Signal, wait_until};
use indoc::indoc;
use serde_json::Value;
use std::collections::HashSet;
use std::time::Duration;

const PLAYBOOK: &str = indoc! {r#"
    [steps.plan]
    role = "reader"
    prompt = "Plan"

    [steps.approval]
    gate = "Build it?"
    needs = "plan"

    [steps.build]
    role = "worker"
    needs = "approval"
    for_each = [{ id = "a", edit = "a" }, { id = "b", edit = "b" }, { id = "c", edit = "c", needs = "a" }]
    prompt = "Build"
    accept = { run = "echo unfinished; test -e {{ item.id }}/finished" }

    [steps.sign_off]
    gate = "Join them?"
    needs = "build"

    [steps.join]
    role = "worker"
    needs = "sign_off"
    prompt = "Join"

    [steps.title]
    role = "worker"
    needs = "join"
    for_each = [{ id = "good" }, { id = "poor" }]
    prompt = "Name it"
    pick = { judge = "The good one" }
"#};

/// A builder needs rework. Each agent notes its start, and whether its last attempt is still alive.
const AGENT: &str = indoc! {r#"
    echo "$FLOW_STEP $FLOW_ATTEMPT" >> $SANDBOX/starts
    part=$(printf %s "$FLOW_STEP" | sed 's/.*\[\(.*\)\]/\1/')
    if [ -d /run/flow ]; then # In flow's sandbox, a process id means nothing outside.
      exec 9> $SANDBOX/$part.lock; flock -n 9
    else
      ! ps -o stat= -p "$(cat $SANDBOX/$part.pid)" | grep -qv Z
    fi || touch $SANDBOX/two-attempts
    echo $$ > $SANDBOX/$part.pid
    await never &
    case $part in
      plan) echo The plan. ;;
      good | poor) echo $part > title ;;
      title) grep -l +good $FLOW_RUN_DIR/logs/title.$FLOW_ATTEMPT.entry-* | sed 's/.*entry-\(.\).*/{"pick": "\1"}/' ;;
      join) cat a/* b/* c/* > all ;;
      *) mkdir -p $part; rm -f $part/old; for n in 1 2 3 4 5 6; do echo $part$n > $part/$n; done
         ! grep -q 'comes back' $SANDBOX/*\[$part\].$FLOW_ATTEMPT.brief || touch $part/finished ;;
    esac
"#};

fn project() -> Sandbox {
    Sandbox::new()
        .agent(AGENT)
        .job(PLAYBOOK)
        .file("a/old", "old")
        .file("b/1", "old")
        .git()
}

fn events(sandbox: &Sandbox) -> Vec<Value> {
    sandbox
        .read(sandbox.run_dir().join("journal.jsonl"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Plays one run to its end, and gives the number of times that it was killed.
fn play(sandbox: &Sandbox, rng: &mut fastrand::Rng, most_kills: usize) -> usize {
    let mut kills = 0;
    loop {
        let status = sandbox.status_so_far();
        if status["status"] == "succeeded" {
            return kills;
        }
        // Only an open gate is answered, so a gate that was skipped shows as an answer that is missing.
        if let Some(gate) = status["waiting"][0].as_str() {
            sandbox.run(&["answer", &format!("{gate}=approve")]).code(0);
        }
        let mut flow = sandbox.spawn(if status.is_null() {
            &["run", "job"]
        } else {
            &["resume"]
        });
        if kills < most_kills {
            // The instant is counted in events first, so that a slow machine is killed as far into the run.
            let lines = || {
                sandbox
                    .project()
                    .join(".flow/runs")
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(|run| {
                        std::fs::read_to_string(run.path().join("journal.jsonl")).ok()
                    })
                    .map(|journal| journal.lines().count())
                    .sum::<usize>()
            };
            let target = lines() + rng.usize(..24);
            wait_until("the instant has come", || {
                lines() >= target || !flow.is_running()
            });
            std::thread::sleep(Duration::from_micros(rng.u64(..8000)));
            if flow.kill() {
                kills += 1;
                // The next flow must cope with what is still dying.
                if rng.bool() {
                    wait_until("no process is left", || sandbox.processes().is_empty());
                }
                continue;
            }
        }
        let outcome = flow.wait();
        assert!(matches!(outcome.status.code(), Some(0 | 3)), "{outcome:?}");
    }
}

#[track_caller]
fn assert_nothing_repeated_or_skipped(sandbox: &Sandbox) {
    let (mut passed, mut approved, mut attempts) = (HashSet::new(), HashSet::new(), HashSet::new());
    for event in events(sandbox) {
        let step = event["step"].as_str().unwrap_or_default().to_owned();
        match event["event"].as_str().unwrap() {
            "answered" => assert!(approved.insert(step), "{event}"),
            "ended" if event["outcome"] == "passed" => assert!(passed.insert(step), "{event}"),
            "started" => {
                let gate = [("build", "approval"), ("join", "sign_off")]
                    .into_iter()
                    .find(|(behind, _)| step.starts_with(behind));
                assert!(
                    !passed.contains(&step) && gate.is_none_or(|(_, gate)| approved.contains(gate)),
                    "{event}"
                );
                attempts.insert(format!("{step} {}", event["attempt"]));
            }
            _ => {}
        }
    }
    for start in sandbox.read("../starts").lines() {
        assert!(
            attempts.remove(start),
            "{start} ran twice, or is not in the journal"
        );
    }
    assert!(!sandbox.exists("../two-attempts"));
}

/// `FLOW_KILLS` asks for more than the quick twenty.
#[test]
pub fn random_kills_repeat_nothing_skip_nothing_and_leave_the_same_tree() {
    let wanted = std::env::var("FLOW_KILLS").map_or(20, |kills| kills.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(7);
    let undisturbed = project();
    play(&undisturbed, &mut rng, 0);
    assert_eq!(
        undisturbed.steps(),
        "plan:done approval:done build:done build[a]:done×2 build[b]:done×2 build[c]:done×2 sign_off:done join:done \
         title:done title[good]:done title[poor]:skipped"
    );

    assert_eq!(undisturbed.read("title"), "good\n");

    let mut kills = 0;
    while kills < wanted {
        let sandbox = project();
        let before = sandbox.tree();
        kills += play(&sandbox, &mut rng, wanted - kills);
        wait_until("no process is left", || sandbox.processes().is_empty());
        assert_nothing_repeated_or_skipped(&sandbox);
        assert_eq!(sandbox.tree(), undisturbed.tree());
        sandbox.run(&["undo"]).code(0);
        assert_eq!(sandbox.tree(), before);
    }
}

/// Makes the journal end just after its last `event`, and half a line more.
pub fn cut_after(sandbox: &Sandbox, event: &str) {
    let path = sandbox.run_dir().join("journal.jsonl");
    let journal = sandbox.read(&path);
    let start = journal.rfind(&format!("{{\"event\":\"{event}\"")).unwrap();
    sandbox.write(
        path,
        &journal[..start + journal[start..].find('\n').unwrap() + 9],
    );
}

#[test]
pub fn half_a_landing_and_half_an_undo_are_finished_by_resume() {
    let sandbox = writer(
        "edit = '**'",
        "echo x >> $SANDBOX/asked; echo new > a; echo new > b",
    )
    .file("b", "old\n")
    .git();
    sandbox.run(&["run", "job"]).code(0);
    cut_after(&sandbox, "landing");
    sandbox.write("b", "old\n");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.sh("cat a b ../asked"), "new\nnew\nx\n");

    sandbox.run(&["undo"]).code(0);
    cut_after(&sandbox, "undoing");
    sandbox.write("b", "new\n");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.sh("git status --porcelain"), "");
}

#[test]
pub fn an_answer_that_was_not_yet_judged_is_not_paid_for_again() {
    let sandbox = writer(
        "accept = { run = 'touch $SANDBOX/checking; await go' }",
        "echo x >> $SANDBOX/asked",
    )
    .git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it is being checked", || sandbox.exists("../checking"));
    flow.signal(Signal::KILL);
    flow.wait();
    sandbox.write("../go", "");
    for _ in 0..3 {
        sandbox.run(&["resume"]).code(0);
    }
    assert_eq!(
        (sandbox.steps().as_str(), sandbox.read("../asked").as_str()),
        ("work:done", "x\n")
    );
}

#[test]
fn a_damaged_or_later_journal_is_refused_by_name_and_left_untouched() {
    for (sound, damaged, message) in [
        (
            "\"event\":\"planned\"",
            "\"event\":\"plan",
            "journal.jsonl:3 is damaged",
        ),
        (
            "\"event\":\"asked\",\"step\":\"a\"",
            "\"event\":\"asked\",\"step\":\"b\"",
            "journal.jsonl:4 is damaged",
        ),
        ("\"format\":1", "\"format\":2", "upgrade flow"),
    ] {
        let sandbox = Sandbox::new().job("steps.a.gate = 'Go?'");
        sandbox.run(&["run", "job"]).code(3);
        let path = sandbox.run_dir().join("journal.jsonl");
        let journal = sandbox.read(&path).replace(sound, damaged) + "torn";
        sandbox.write(&path, &journal);
        sandbox.run(&["resume"]).code(2).stderr_has(message);
        sandbox.run(&["runs"]).code(0).stdout_has("unreadable");
        assert_eq!(sandbox.read(&path), journal);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_stops_the_run_with_that_cause_and_it_resumes() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.fill.run = "ln -s /dev/full $FLOW_RUN_DIR/print.md"
        steps.print = { needs = "fill", run = "echo words" }
    "#});
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("flow had to stop")
        .stdout_has("No space left on device");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.read(sandbox.run_dir().join("print.md")), "words\n");
}

fn crashed(keys: &str) -> Sandbox {
    let sandbox = writer(
        keys,
        "echo agent > by-agent; touch $SANDBOX/wrote; [ $FLOW_ATTEMPT = 2 ] || await never",
    )
    .file("notes", "old")
    .git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it has written", || sandbox.exists("../wrote"));
    let descendants = flow.descendants();
    flow.signal(Signal::KILL);
    flow.wait();
    wait_until("nothing is left", || {
        !descendants.iter().any(|&pid| crate::support::is_alive(pid))
    });
    sandbox
}

#[test]
fn what_the_user_does_after_a_crash_is_not_the_steps_work() {
    let sandbox = crashed("");
    // A file's time is coarser than the clock.
    wait_until("time has passed", || {
        sandbox.sh("touch mine; find mine -newer .flow/runs/*/lock") == "mine\n"
    });
    sandbox.sh("echo new > notes; git commit -qm Mine notes");
    sandbox
        .run(&["resume"])
        .code(0)
        .stderr_has("mine, notes changed after work was cut short");
    sandbox
        .run(&["undo"])
        .code(0)
        .stdout_is("removed  by-agent\n");
}

#[test]
pub fn clean_keeps_the_worktree_of_a_crashed_writer() {
    let sandbox = crashed("edit = 'by-agent'");
    sandbox
        .run(&["diff", "work"])
        .code(0)
        .stderr_has("has not landed");
    sandbox
        .run(&["clean"])
        .code(0)
        .stdout_is("Removed 0 runs\n");
    sandbox.run(&["clean", "--yes"]).code(0);
    assert_eq!(sandbox.sh("ls ../home/.cache/flow/worktrees"), "");
}
