//! `pick`: a fan-out of which one instance lands.

use crate::support::{Sandbox, wait_until};
use indoc::{formatdoc, indoc};
use serde_json::json;

/// Entrant `big` writes three lines, `small` one, `idle` none, and `wrong` misses the criterion.
/// The judge picks the entry that holds `$SANDBOX/favourite`.
const AGENT: &str = indoc! {r#"
    if [ -n "$FLOW_JUDGE" ]; then
      [ -e $SANDBOX/favourite ] || { echo They are all fine.; exit; }
      entry=$(grep -lf $SANDBOX/favourite $FLOW_RUN_DIR/logs/*.$FLOW_ATTEMPT.entry-*)
      echo "{\"pick\": \"$(echo $entry | sed 's/.*entry-\(.\).*/\1/')\", \"reason\": \"It reads well\"}"
      exit
    fi
    echo $FLOW_STEP $FLOW_ATTEMPT $(cat file) >> $SANDBOX/starts
    case $FLOW_STEP in
      *big*) printf 'one\ntwo\nthree\n' > file; echo extra > other ;;
      *small*) echo tiny $FLOW_ATTEMPT > file ;;
      *wrong*) echo bad > file ;;
      *slow*) echo half > file; touch $SANDBOX/slow; await never ;;
      *late*) await slow; echo late > file ;;
    esac
    echo "I am $FLOW_STEP"
"#};

fn contest(pick: &str, entrants: &[&str], more: &str) -> Sandbox {
    let items: Vec<String> = entrants
        .iter()
        .map(|id| format!("{{ id = '{id}' }}"))
        .collect();
    let playbook = formatdoc! {r#"
        limits.parallel = 4
        [steps.build]
        role = "worker"
        prompt = "Build"
        for_each = [{items}]
        accept.run = "! grep bad file"
        rework = 0
        pick = {pick}
        {more}
    "#, items = items.join(", ")};
    Sandbox::new()
        .agent(AGENT)
        .file("file", "old\n")
        .job(&playbook)
        .git()
}

const AFTER: &str = r#"
    [steps.after]
    needs = "build"
    prompt = "{{ steps.build.picked }}|{{ steps.build.text | trim }}|{{ steps.build.changed | join(',') }}"
"#;

#[test]
fn the_smallest_change_that_meets_the_criteria_lands_and_the_others_are_patches() {
    let sandbox = contest("'smallest'", &["big", "idle", "wrong", "small"], AFTER);
    sandbox
        .run(&["run", "job", "-j", "1"])
        .code(0)
        .stdout_has("build[small] won: it is the smallest change, of 2 lines");
    assert_eq!(
        sandbox.sh("git status --short; cat file"),
        " M file\ntiny 1\n"
    );
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("after.md")),
        "small|I am build[small]|file"
    );
    assert!(
        sandbox
            .read(sandbox.run_dir().join("patches/build[big].1.patch"))
            .contains("+three")
    );
    assert_eq!(
        sandbox.sh("grep -c ' 1 old$' ../starts"),
        "4\n",
        "each starts from the same tree"
    );

    let steps = sandbox.status()["steps"].take();
    assert_eq!(steps["build"]["picked"], "small");
    assert_eq!(
        steps["build[idle]"]["reason"],
        "it changed nothing, so it cannot win"
    );
    assert_eq!(
        sandbox.run(&["diff", "build"]).stdout,
        sandbox.run(&["diff"]).stdout
    );
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.read("file"), "old\n");
}

#[test]
fn the_first_to_pass_wins_and_the_others_are_stopped() {
    let sandbox = contest("'first'", &["slow", "late"], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("file"), "late\n");
    assert!(
        sandbox
            .read(sandbox.run_dir().join("patches/build[slow].1.patch"))
            .contains("+half")
    );
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_person_picks_among_those_that_passed() {
    let sandbox = contest("'ask'", &["big", "wrong", "small"], AFTER);
    sandbox
        .run(&["run", "job", "--answer", "build=tiny"])
        .code(2)
        .stderr_has("unknown `build` choice");
    sandbox
        .run(&["run", "job", "--yes"])
        .code(3)
        .says("The choices are big, small, stop.");
    assert_eq!(sandbox.read("file"), "old\n");
    sandbox.run(&["answer", "build=wrong"]).code(2);
    sandbox.run(&["resume", "--answer", "build=big"]).code(0);
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("after.md")),
        "big|I am build[big]|file,other"
    );
    assert_eq!(sandbox.read("../starts").lines().count(), 3);
}

#[test]
fn a_judge_picks_from_shuffled_diffs_that_name_nobody() {
    let sandbox =
        contest("{ judge = 'The clearest' }", &["big", "small"], "").file("../favourite", "three");
    let mut labels = std::collections::BTreeSet::new();
    wait_until("the winner has stood in both places", || {
        sandbox.sh("git checkout -q file; rm -f other");
        sandbox
            .run(&["run", "job"])
            .code(0)
            .stdout_has("It reads well");
        assert_eq!(sandbox.read("file"), "one\ntwo\nthree\n");
        let logs = sandbox.run_dir().join("logs");
        labels.insert(sandbox.sh(&format!("cd {}; grep -l three *entry*", logs.display())));
        let shown = sandbox.sh(&format!(
            "cat ../build.1.judge.brief {}/*entry*",
            logs.display()
        ));
        assert!(
            shown.contains("The clearest") && !shown.contains("big") && !shown.contains("small"),
            "{shown}"
        );
        labels.len() == 2
    });
}

#[test]
fn an_unreadable_verdict_picks_nothing_and_asks() {
    let sandbox = contest("{ judge = 'The clearest' }", &["big", "small"], "");
    sandbox
        .run(&["run", "job"])
        .code(3)
        .says("the judge gave no readable verdict");
    assert_eq!(sandbox.read("file"), "old\n");
    sandbox.run(&["resume", "--answer", "build=small"]).code(0);
    assert_eq!(sandbox.read("file"), "tiny 1\n");
}

#[test]
fn no_judge_is_paid_when_only_one_can_win() {
    let sandbox = contest("{ judge = 'The clearest' }", &["wrong", "small"], "");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("no other met the criteria");
    assert!(!sandbox.exists("../build.1.judge.brief"));
}

#[test]
fn the_step_fails_only_if_none_can_win_and_a_retry_holds_it_again() {
    let sandbox = contest("'smallest'", &["wrong", "idle"], "");
    let run = sandbox.detach(&["run", "job"]);
    run.wait_at("build");
    assert_eq!(
        run.status()["steps"]["build"]["reason"],
        "none of its entrants can win"
    );
    sandbox.write("../agent.sh", "cat > $SANDBOX/brief; echo mended > file");
    sandbox.run(&["answer", "build=retry:Try harder"]).code(0);
    assert_eq!(run.wait(), "succeeded");
    assert_eq!(sandbox.read("file"), "mended\n");
    assert!(sandbox.read("../brief").contains("Try harder"));
}

#[test]
fn revise_redoes_only_the_winner() {
    let gate = "[steps.ship]\ngate = 'Ship it?'\nneeds = 'build'\nrevise = 'build'";
    let sandbox = contest("'smallest'", &["big", "small"], gate);
    let answers = [
        "--answer",
        "ship=revise:Rename it",
        "--answer",
        "ship=approve",
    ];
    sandbox
        .run(&[&["run", "job"], &answers[..]].concat())
        .code(0);
    assert_eq!(
        sandbox.sh("sort ../starts"),
        "build[big] 1 old\nbuild[small] 1 old\nbuild[small] 2 tiny 1\n"
    );
    assert!(
        sandbox
            .read("../build[small].2.brief")
            .contains("Rename it")
    );
    assert_eq!(sandbox.read("file"), "tiny 2\n");

    sandbox
        .run(&["resume", "--from", "build", "--note", "Once more"])
        .code(3);
    assert!(
        sandbox
            .read("../build[small].3.brief")
            .contains("Once more")
    );
    assert!(!sandbox.exists("../build[big].2.brief"));
}

#[test]
fn a_later_brief_and_a_commit_tell_only_of_the_winner() {
    let next = "[steps.review]\nrole = 'reader'\nprompt = 'Review'\nneeds = 'build'";
    let sandbox = contest("'smallest'", &["big", "wrong", "small"], next);
    sandbox.run(&["run", "job", "--branch"]).code(0);
    let brief = sandbox.read("../review.1.brief");
    assert!(
        brief.contains("build[small]") && !brief.contains("big") && !brief.contains("wrong"),
        "{brief}"
    );
    assert_eq!(
        sandbox.sh("git show --format= --name-only flow/job"),
        "file\n"
    );
}

#[test]
fn readers_and_whole_playbooks_can_be_entrants() {
    let playbook = indoc! {r#"
        steps.plan = { role = "reader", prompt = "Plan", for_each = [{ id = "x" }, { id = "y" }], pick = "ask" }
        [steps.build]
        needs = "plan"
        playbook = "inner"
        with.lines = "{{ item }}"
        edit = "file"
        for_each = [3, 0, 2]
        pick = "smallest"
        env.PLAN = "{{ steps.plan.text | trim }}"
    "#};
    let inner = "inputs.lines.default = 1\n\
        steps.write = { run = 'test {{ inputs.lines }} != 0 && yes \"$PLAN\" | head -n {{ inputs.lines }} > file', edit = 'file' }";
    let sandbox = Sandbox::new()
        .agent(AGENT)
        .file("file", "")
        .job(playbook)
        .playbook("inner", inner)
        .git();
    sandbox.run(&["run", "job", "--answer", "plan=y"]).code(0);
    assert_eq!(sandbox.read("file"), "I am plan[y]\nI am plan[y]\n");
}

#[test]
fn a_step_has_its_own_provider_and_the_flags_spare_a_contests() {
    let playbook = indoc! {r#"
        providers.one.command = ["sh", "-c", "echo one > $FLOW_STEP"]
        providers.two.command = ["sh", "-c", "echo two > $FLOW_STEP"]
        steps.plain = { role = "worker", prompt = "Go", provider = "one", model = "own" }
        [steps.build]
        role = "worker"
        prompt = "Go"
        for_each = [{ id = "a", provider = "one", model = "own" }, { id = "b", provider = "", model = "" }]
        provider = "{{ item.provider }}"
        model = "{{ item.model }}"
        pick = "smallest"
    "#};
    let sandbox = Sandbox::new()
        .agent("echo usual > $FLOW_STEP")
        .job(playbook)
        .git();
    let agents = |flags: &[&str]| {
        sandbox.sh("git clean -fq");
        sandbox.run(&[&["run", "job"], flags].concat()).code(0);
        let steps = sandbox.status()["steps"].take();
        json!(
            ["plain", "build[a]", "build[b]"]
                .map(|id| [&steps[id]["provider"], &steps[id]["model"]])
        )
    };
    assert_eq!(
        agents(&[]),
        json!([["one", "own"], ["one", "own"], ["script", null]])
    );
    assert_eq!(sandbox.read("plain"), "one\n");
    let flags = ["--provider", "two", "--model", "given"];
    assert_eq!(
        agents(&flags),
        json!([["two", "given"], ["one", "own"], ["two", "given"]])
    );
}

#[test]
fn the_built_in_contest_refuses_an_unknown_entrant_before_any_starts() {
    let sandbox = Sandbox::new().agent(AGENT).file("file", "old\n").git();
    sandbox
        .run(&[
            "run",
            "contest",
            "Do it",
            "--set",
            "entrants=script:big,scrpt:x",
        ])
        .code(2)
        .stderr_has("scrpt");
    assert!(!sandbox.exists("../starts"));

    let agent = r#"[ -n "$FLOW_JUDGE" ] && echo '{"pick": "B"}' || echo new > file"#;
    let sandbox = sandbox.agent(agent);
    sandbox
        .run(&[
            "run",
            "contest",
            "Do it",
            "--set",
            "entrants=script:vendor/m:1,:haiku",
        ])
        .code(0);
    let steps = sandbox.status()["steps"].take();
    assert_eq!(
        [
            &steps["implement[1]"]["model"],
            &steps["implement[2]"]["model"]
        ],
        ["vendor/m:1", "haiku"]
    );
    assert_eq!(sandbox.read("file"), "new\n");
}

#[test]
fn what_does_not_go_with_pick_is_refused() {
    let agent = "role = 'worker', prompt = 'Go'";
    let two = "for_each = [1, 2]";
    let mut said = String::new();
    for (step, top) in [
        (format!("{agent}, pick = 'first'"), ""),
        (format!("{agent}, {two}, pick = 'best'"), ""),
        (format!("{agent}, {two}, pick = 'judge'"), ""),
        (
            format!("{agent}, {two}, pick = {{ judge = 'Best', role = 'raeder' }}"),
            "",
        ),
        (
            format!("{agent}, {two}, pick = {{ judge = '{{{{ item }}}}' }}"),
            "",
        ),
        (format!("{agent}, {two}, pick = 'first', swarm = true"), ""),
        (format!("{agent}, {two}, pick = 'first', reuse = true"), ""),
        (
            format!("{agent}, {two}, pick = 'first'"),
            "workspace.isolation = 'never'",
        ),
        (
            format!("{agent}, for_each = [{{ id = 'a' }}, {{ needs = 'a' }}], pick = 'first'"),
            "",
        ),
        (
            format!("{agent}, for_each = [{{ repo = 'a' }}, {{ repo = 'b' }}], pick = 'first'"),
            "",
        ),
        (
            format!("{agent}, for_each = [{{ id = 'stop' }}], pick = 'ask'"),
            "",
        ),
        (format!("run = 'true', {two}, pick = 'first'"), ""),
        (
            format!("role = 'reader', prompt = 'Go', {two}, pick = 'smallest'"),
            "",
        ),
        (
            format!("playbook = 'feature', edit = '**', {two}, pick = 'first'"),
            "",
        ),
    ] {
        let sandbox = Sandbox::new().job(&format!("{top}\nsteps.a = {{ {step} }}"));
        let refusal = sandbox.run(&["check", "job"]).code(2);
        said += &format!(
            "{}\n",
            (refusal.stdout + &refusal.stderr)
                .lines()
                .find(|line| line.contains('×') || line.contains("error"))
                .unwrap()
                .trim()
        );
    }
    insta::assert_snapshot!(said, @r#"
    error: `pick` chooses among the instances of a fan-out
    error: unknown `pick` value `best`
    error: `pick` does not say what a judge is to go by
    error: unknown role `raeder`
    error: unknown variable `item`
    error: `swarm` and `pick` exclude each other
    error: `reuse` and `pick` exclude each other
    error: `pick` needs a worktree for each entrant, and the playbook has `isolation = "never"`
    error: bad `for_each` list: item `2` has `needs`, and the step has `pick`
    error: bad `for_each` list: the items differ in `repo`, and the step has `pick`
    error: bad `for_each` list: `stop` cannot be the id of an entrant
    error: `pick` is for agents, or for a command or a playbook that has `edit`
    error: `smallest` counts changed lines, and this step changes no file
    error: an entrant of a contest cannot hold a gate
    "#);

    let sandbox = contest("'first'", &["big"], "").config("workspace.isolation = 'never'");
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has("needs a worktree for each entrant");
    let computed = "for_each = '[{\"id\": \"a\"}, {\"needs\": \"a\"}]'";
    let sandbox = Sandbox::new().agent(AGENT).job(&format!(
        "steps.a = {{ {agent}, {computed}, pick = 'first' }}"
    ));
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("has `needs`, and the step has `pick`");
}

#[test]
fn the_data_is_the_winners_and_the_judge_has_the_role_that_pick_names() {
    let playbook = indoc! {r#"
        roles.critic.model = "keen"
        steps.after = { needs = "build", prompt = "{{ steps.build.picked }} {{ steps.build.data.by }}" }
        [steps.build]
        role = "worker"
        prompt = "Build"
        for_each = [{ id = "a" }, { id = "b" }]
        schema = { type = "object", required = ["by"] }
        pick = { judge = "The best", role = "critic" }
    "#};
    let agent = format!(
        r#"if [ -n "$FLOW_JUDGE" ]; then echo $FLOW_MODEL > $SANDBOX/judge; {AGENT} fi
        echo "$FLOW_STEP" | tr -d '[]' > file; echo "{{\"by\": \"$FLOW_STEP\"}}""#
    );
    let sandbox = Sandbox::new()
        .agent(&agent)
        .file("../favourite", "buildb")
        .job(playbook)
        .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("after.md")),
        "b build[b]"
    );
    assert_eq!(sandbox.read("../judge"), "keen\n");
}
