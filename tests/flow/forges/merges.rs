//! The base and the branch move, and the pull request still merges and passes.

use super::{published, push_as_another};
use crate::support::forge::Gitea;
use crate::support::{Sandbox, wait_until};
use serde_json::json;
use std::time::Duration;

const RUN: [&str; 4] = ["run", "job", "Work", "--pr"];
const FOLLOW_UP: [&str; 5] = ["run", "job", "--from-pr", "71", "--pr"];
const BRANCH: &str = "flow/work";
const WRITER: &str =
    "[steps.work]\nrole = 'worker'\nprompt = '{{ task }}'\naccept.checks = true\nrework = 0\n";
/// Each line of a file in `uses/` must be one of `names`. So a rename and a new use merge cleanly,
/// and break the check.
const CHECK: &str =
    "project.checks = 'echo $FLOW_STEP >> $SANDBOX/checks; ! cat uses/* | grep -vxFf names'";
const RENAME: &str = "echo new > names; echo new > uses/first";
const RESOLVE: &str = "printf 'ours\\ntheirs\\n' > notes";

/// The agent runs the next of `turns` each time that it is started.
fn project(turns: &[&str]) -> Sandbox {
    project_with(WRITER, "", turns)
}

fn project_with(playbook: &str, config: &str, turns: &[&str]) -> Sandbox {
    without_forge(playbook, turns).forge(&format!("{CHECK}\n{config}"))
}

fn without_forge(playbook: &str, turns: &[&str]) -> Sandbox {
    let agent = "echo $FLOW_STEP >> $SANDBOX/starts
        turn=$(grep -c . $SANDBOX/starts)
        cp $SANDBOX/$(printf %s $FLOW_STEP | tr / .).$FLOW_ATTEMPT.brief $SANDBOX/brief-$turn
        . $SANDBOX/turn-$turn; echo Done.";
    let sandbox = Sandbox::new().agent(agent).job(playbook);
    for (turn, number) in turns.iter().zip(1..) {
        sandbox.write(format!("../turn-{number}"), turn);
    }
    sandbox
        .file("notes", "first\n")
        .file("names", "old\n")
        .file("uses/first", "old\n")
        .file("../starts", "")
}

/// A script that pushes a commit with what `change` does, as a colleague would during a run.
fn meanwhile(branch: &str, change: &str) -> String {
    format!(
        "(cd $(mktemp -d); git clone -q -b {branch} $SANDBOX/origin.git .; {change}
        git add -A; git commit -qm 'By another'; git push -q origin HEAD:{branch})"
    )
}

fn open_pull_request(sandbox: &Sandbox, comment: Option<&str>) {
    let comments = Vec::from_iter(comment.map(|body| json!({ "author": "ann", "body": body })));
    let review = json!({
        "title": "Work", "url": "https://forge.test/project/pulls/71", "open": true,
        "branch": BRANCH, "base": "main", "fork": false, "comments": comments,
    });
    sandbox.put_on_forge("review-71", review);
}

fn on_remote(sandbox: &Sandbox, command: &str) -> String {
    sandbox.sh(&format!("cd ../origin.git; git {command} | xargs"))
}

/// The number of parents of each commit that only the branch has, oldest first.
fn parents(sandbox: &Sandbox) -> String {
    let log = format!("log --reverse --topo-order --format=%p main..{BRANCH}");
    on_remote(sandbox, &format!("{log} | awk '{{ print NF }}'"))
}

/// The files that the forge would show as the pull request's.
fn shown(sandbox: &Sandbox) -> String {
    on_remote(sandbox, &format!("diff --name-only main...{BRANCH}"))
}

fn starts(sandbox: &Sandbox) -> usize {
    sandbox.read("../starts").lines().count()
}

#[test]
fn a_run_starts_from_the_remotes_tip_unless_it_is_told_where() {
    let sandbox = project(&["cat theirs > mine", "touch other"]);
    push_as_another(&sandbox, "main", "echo hello > theirs", "main");
    let said = "from origin/main, which has 1 commit that yours lacks";
    sandbox.run(&RUN).code(0).says(said).never_says("merge");
    assert_eq!(on_remote(&sandbox, "show flow/work:mine"), "hello\n");
    assert_eq!(
        sandbox.sh("git rev-list --count main; ls"),
        "1\nnames\nnotes\nuses\n"
    );
    // One run is on the base, and one on the work.
    assert_eq!(sandbox.read("../checks"), "work\nwork\n");

    sandbox
        .run(&["run", "job", "Other", "--pr", "--start-at", "main"])
        .code(0)
        .says("the checks pass on the result of merging origin/main");
    let parent = on_remote(&sandbox, "rev-parse flow/other^");
    assert_eq!(parent, sandbox.sh("git rev-parse main"));
}

#[test]
fn work_moves_onto_a_base_that_has_moved_and_is_checked_there() {
    let moves = meanwhile("main", "echo theirs >> notes; touch theirs");
    let sandbox = project(&[&format!("printf 'ours\\n\\n\\nfirst\\n' > notes; {moves}")]);
    sandbox
        .run(&RUN)
        .code(0)
        .says("the work moves onto origin/main");
    assert_eq!(parents(&sandbox), "1\n");
    assert_eq!(
        on_remote(&sandbox, "rev-list --count flow/work..main"),
        "0\n"
    );
    assert_eq!(
        on_remote(&sandbox, "show flow/work:notes"),
        "ours first theirs\n"
    );
    assert_eq!(sandbox.read("../checks"), "work\nwork\nlast check\n");
    assert_eq!(starts(&sandbox), 1);
    sandbox
        .run(&["diff"])
        .code(0)
        .stdout_has("+ours")
        .never_says("+theirs");
}

#[test]
fn a_conflict_goes_back_to_the_writer_until_no_marker_is_left() {
    let moves = meanwhile("main", "echo theirs > notes; touch theirs");
    let short_cut = "grep -v '^[<>]' notes > ../left; mv ../left notes";
    let sandbox = project(&[&format!("echo ours > notes; {moves}"), short_cut, RESOLVE]);
    sandbox.run(&RUN).code(0);
    let brief = sandbox.read("../brief-2");
    assert!(
        brief.contains("- notes\n") && brief.contains(" By another\n"),
        "{brief}"
    );
    assert!(
        sandbox
            .read("../brief-3")
            .contains("conflict markers are left in notes")
    );
    assert_eq!(on_remote(&sandbox, "show flow/work:notes"), "ours theirs\n");
    assert_eq!([parents(&sandbox), shown(&sandbox)], ["1\n", "notes\n"]);
}

#[test]
fn after_two_rounds_a_person_is_asked_and_the_advice_works() {
    let moves = meanwhile("main", "echo theirs > notes");
    let sandbox = project(&[&format!("echo ours > notes; {moves}"), "", ""]);
    let failed = sandbox
        .run(&RUN)
        .code(1)
        .says("conflict markers are left in notes");
    assert_eq!((starts(&sandbox), published(&sandbox)), (3, String::new()));
    let tree = sandbox.status()["branch"]["repos"][0]["tree"].clone();
    let tree = tree.as_str().unwrap();
    failed.says(&format!("Put that right in {tree}"));
    sandbox.sh(&format!("cd '{tree}'; {RESOLVE}"));
    sandbox.run(&["resume"]).code(0);
    assert_eq!(on_remote(&sandbox, "show flow/work:notes"), "ours theirs\n");
    assert_eq!(starts(&sandbox), 3);
}

#[test]
fn a_conflict_without_markers_that_no_writer_may_mend_is_left_to_a_person() {
    let playbook = "steps.drop = { run = 'rm notes', edit = ['notes'] }\n\
        steps.work = { role = 'worker', prompt = 'Go', needs = ['drop'], edit = ['mine'] }";
    let moves = meanwhile("main", "echo theirs > notes");
    let sandbox = project_with(playbook, "", &[&format!("touch mine; {moves}")]);
    sandbox
        .run(&RUN)
        .code(1)
        .says("merging origin/main gives conflicts in notes");
    assert_eq!((starts(&sandbox), published(&sandbox)), (1, String::new()));
    sandbox.run(&["resume"]).code(0);
    assert_eq!(shown(&sandbox), "mine\n");
}

#[test]
fn a_clean_move_that_breaks_the_checks_goes_back_to_the_writer() {
    let first = format!("echo old > uses/mine; {}", meanwhile("main", RENAME));
    let sandbox = project(&[&first, "echo new > uses/mine"]);
    sandbox
        .run(&RUN)
        .code(0)
        .says("the checks fail after merging origin/main");
    assert!(sandbox.read("../brief-2").contains("Not met: "));
    assert_eq!([parents(&sandbox), shown(&sandbox)], ["1\n", "uses/mine\n"]);
}

#[test]
fn a_writer_inside_a_fan_out_or_a_playbook_gets_the_merge_and_later_gates_ask_again() {
    let after = "\nsteps.gate = { gate = 'Good?', needs = ['work'] }";
    for step in [
        "for_each = \"['a']\", role = 'worker', prompt = 'Go'",
        "playbook = 'inner'",
        "playbook = 'inner', edit = ['notes']",
    ] {
        let first = format!(
            "echo ours > notes; {}",
            meanwhile("main", "echo theirs > notes")
        );
        let inner = "roles.worker.tools = ['edit']\nsteps.one = { role = 'worker', prompt = 'Go' }";
        let playbook = format!("steps.work = {{ {step} }}{after}");
        let sandbox = project_with(&playbook, "", &[&first, RESOLVE]).playbook("inner", inner);
        let approve = ["--answer", "gate=approve"];
        sandbox.run(&[&RUN[..], &approve].concat()).code(3);
        assert_eq!(published(&sandbox), "", "{step}");
        sandbox.run(&[&["resume"][..], &approve].concat()).code(0);
        assert_eq!(
            on_remote(&sandbox, "show flow/work:notes"),
            "ours theirs\n",
            "{step}"
        );
    }
}

#[test]
fn the_conflict_of_a_pull_request_is_the_task_and_ends_as_a_real_merge() {
    let resolve = format!("grep -q '<<<<<<<' notes && test -e theirs && {RESOLVE}");
    // The setup cannot run while the file has markers, as with a conflict in a manifest.
    let setup = "workspace.setup = ['! grep -q ======= notes']";
    let playbook = format!("{WRITER}edit = ['notes']");
    let sandbox = project_with(&playbook, setup, &["echo ours > notes", &resolve]);
    sandbox.run(&RUN).code(0);
    open_pull_request(&sandbox, None);
    sandbox.run(&FOLLOW_UP).code(2);

    push_as_another(
        &sandbox,
        "main",
        "echo theirs > notes; touch theirs",
        "main",
    );
    sandbox
        .run(&FOLLOW_UP)
        .code(0)
        .says("with conflicts in notes");
    assert_eq!([parents(&sandbox), shown(&sandbox)], ["1 2\n", "notes\n"]);
    assert_eq!(on_remote(&sandbox, "show flow/work:notes"), "ours theirs\n");
    sandbox.run(&["diff"]).code(0).never_says("b/theirs");
    assert_eq!(starts(&sandbox), 2);
}

#[test]
fn a_pull_request_is_checked_on_the_merge_result_and_only_merged_if_that_fails() {
    let sandbox = project(&[
        "echo old > uses/mine",
        "touch asked",
        "echo new > uses/mine",
    ])
    .playbook("look", "steps.look.accept.checks = true");
    sandbox.run(&RUN).code(0);
    push_as_another(&sandbox, "main", "touch harmless", "main");
    open_pull_request(&sandbox, None);
    sandbox
        .run(&FOLLOW_UP)
        .code(0)
        .says("origin/main merges well");
    assert_eq!(starts(&sandbox), 1);
    open_pull_request(&sandbox, Some("Add a file"));
    sandbox.run(&FOLLOW_UP).code(0);
    assert_eq!(parents(&sandbox), "1 1\n");
    let look = ["run", "look", "--from-pr", "71"];
    sandbox.run(&look).code(0);

    push_as_another(&sandbox, "main", RENAME, "main");
    sandbox
        .run(&look)
        .code(1)
        .says("the run sees the result of merging origin/main");
    assert_eq!(
        sandbox.sh("git rev-list --count origin/main..flow/work"),
        "2\n"
    );
    open_pull_request(&sandbox, None);
    sandbox.run(&FOLLOW_UP).code(0);
    assert!(
        sandbox
            .read("../brief-3")
            .contains("Each side is sound alone")
    );
    assert_eq!(
        [parents(&sandbox), shown(&sandbox)],
        ["1 1 2\n", "asked uses/mine\n"]
    );
}

#[test]
fn a_base_that_is_broken_by_itself_is_nobodys_task() {
    let sandbox = project(&["touch mine", "touch more"]);
    sandbox.run(&RUN).code(0);
    push_as_another(&sandbox, "main", "echo unknown > uses/theirs", "main");
    let outcome = sandbox.run(&["resume", "--from", "work"]).code(0);
    outcome.says("as they do on one side alone");
    assert_eq!((starts(&sandbox), parents(&sandbox)), (2, "1 1\n".into()));
}

#[test]
fn work_that_moves_onto_a_broken_base_is_published_with_that_failure() {
    let moves = meanwhile("main", "echo unknown > uses/theirs");
    let sandbox = project(&[&format!("touch mine; {moves}")]);
    sandbox
        .run(&RUN)
        .code(0)
        .says("fails without the run's changes too");
    assert_eq!((starts(&sandbox), shown(&sandbox)), (1, "mine\n".into()));
}

#[test]
fn a_writer_that_may_not_touch_a_conflict_does_not_settle_it() {
    let playbook = format!("{WRITER}edit = ['notes']");
    let sandbox = project_with(&playbook, "", &[""]);
    push_as_another(
        &sandbox,
        "main",
        "printf 'a\\0' > logo",
        "refs/heads/flow/work",
    );
    push_as_another(&sandbox, "main", "printf 'b\\0' > logo", "main");
    open_pull_request(&sandbox, None);
    sandbox
        .run(&FOLLOW_UP)
        .code(1)
        .says("gives conflicts in logo");
    assert_eq!(parents(&sandbox), "1\n");
}

#[test]
fn a_hook_that_refuses_the_subject_of_a_merge_gets_the_writers() {
    let message = "printf '```commit\\nSHOP-1 Merge\\n```\\n'";
    let sandbox = project(&[RESOLVE, message]).script(".git/hooks/commit-msg", "grep -q ^SHOP $1");
    push_as_another(
        &sandbox,
        "main",
        "echo ours > notes",
        "refs/heads/flow/work",
    );
    push_as_another(&sandbox, "main", "echo theirs > notes", "main");
    open_pull_request(&sandbox, None);
    sandbox.run(&FOLLOW_UP).code(0);
    assert_eq!(
        on_remote(&sandbox, "log -1 --format=%s flow/work"),
        "SHOP-1 Merge\n"
    );
    sandbox
        .run(&["undo"])
        .code(1)
        .says("the run has made a merge");
}

#[test]
fn a_base_that_is_only_a_guess_is_never_merged() {
    let sandbox = project(&["touch mine"]);
    push_as_another(
        &sandbox,
        "main",
        "echo ours > notes",
        "refs/heads/flow/work",
    );
    push_as_another(&sandbox, "main", "echo theirs > notes", "main");
    let outcome = sandbox.run(&[&RUN[..], &["--branch-name", BRANCH]].concat());
    outcome.code(0).says("has not tried merging origin/main");
    assert_eq!(parents(&sandbox), "1 1\n");
}

#[test]
fn a_commit_that_someone_takes_off_the_remote_is_not_pushed_back() {
    for (branch, args, error) in [
        ("main", &RUN[..], "would also publish 1 commit"),
        (BRANCH, &FOLLOW_UP[..], "has another history"),
    ] {
        let rewind = format!("git -C $SANDBOX/origin.git update-ref refs/heads/{branch} {branch}^");
        let sandbox = project(&[&format!("touch mine; {rewind}")]);
        push_as_another(
            &sandbox,
            "main",
            "touch leak",
            &format!("refs/heads/{branch}"),
        );
        open_pull_request(&sandbox, Some("Add a file"));
        sandbox.run(args).code(1).says(error);
        assert_eq!(on_remote(&sandbox, "log --all --format=%h -- leak"), "\n");
    }
}

#[test]
fn an_agent_that_copies_the_base_gets_a_real_merge() {
    let sandbox = project(&["touch mine", "git show origin/main:theirs > theirs"]);
    sandbox.run(&RUN).code(0);
    push_as_another(&sandbox, "main", "echo hello > theirs", "main");
    open_pull_request(&sandbox, Some("Merge main"));
    sandbox.run(&FOLLOW_UP).code(0);
    assert_eq!([parents(&sandbox), shown(&sandbox)], ["1 1 2\n", "mine\n"]);
}

#[test]
fn what_others_push_to_the_branch_is_taken_in_whenever_it_comes() {
    let during = format!("cp before seen; {}", meanwhile(BRANCH, "touch during"));
    let sandbox = project(&["touch mine", &during]);
    sandbox.run(&RUN).code(0);
    push_as_another(&sandbox, BRANCH, "touch before", BRANCH);
    let at_push = format!(
        "[ ! -e $SANDBOX/raced ] || exit 0; touch $SANDBOX/raced
        unset $(git rev-parse --local-env-vars); {}",
        meanwhile(BRANCH, "touch race")
    );
    let sandbox = sandbox.script(".git/hooks/pre-push", &at_push);
    sandbox.run(&["resume", "--from", "work"]).code(0);
    assert_eq!(shown(&sandbox), "before during mine race seen\n");
    assert_eq!(parents(&sandbox), "1 1 1 1 1 2\n");
    assert!(
        sandbox
            .read("../checks")
            .ends_with("last check\nlast check\n")
    );
    assert_eq!(starts(&sandbox), 2);
}

#[test]
fn a_rewritten_branch_is_not_merged_and_the_advice_works() {
    let sandbox = project(&["touch mine", "touch more"]);
    sandbox.run(&RUN).code(0);
    sandbox.sh("git -C ../origin.git branch -D flow/work");
    push_as_another(&sandbox, "main", "touch rewritten", "refs/heads/flow/work");
    sandbox
        .run(&["resume", "--from", "work"])
        .says("has another history on origin")
        .says("git branch -m flow/work flow/work-old");
    assert_eq!(starts(&sandbox), 1);
    sandbox.sh("git branch -m flow/work flow/work-old");
    sandbox
        .run(&[&RUN[..], &["--branch-name", BRANCH]].concat())
        .code(0);
    assert_eq!(shown(&sandbox), "more rewritten\n");
}

#[test]
fn a_remote_that_is_out_of_reach_loses_nothing() {
    let sandbox = project(&["touch mine; mv $SANDBOX/origin.git $SANDBOX/away.git"]);
    sandbox.run(&RUN).code(1).says("git ls-remote origin");
    sandbox.sh("mv ../away.git ../origin.git");
    push_as_another(&sandbox, "main", "touch theirs", "main");
    sandbox.run(&["resume"]).code(0);
    assert_eq!((starts(&sandbox), shown(&sandbox)), (1, "mine\n".into()));
}

#[test]
fn the_proof_leaves_out_what_the_base_has_done_to_its_tests() {
    let moves = meanwhile(
        "main",
        "git rm -q tests/old_test.sh; echo true > tests/theirs_test.sh",
    );
    let sandbox = with_tests();
    sandbox.write("../turn", format!("{PROVEN_FIX}; {moves}"));
    sandbox
        .run(&["run", "solo", "Work", "--pr"])
        .code(0)
        .says("moves onto");
    let body = &sandbox.pull_requests("project")[0].body;
    assert!(
        body.contains("Proven") && !body.contains("old_test"),
        "{body}"
    );
}

/// The check runs each script in `tests`, and the agent runs `../turn`.
fn with_tests() -> Sandbox {
    let checks = "project.checks = 'for test in tests/*.sh; do sh $test || exit 1; done'";
    Sandbox::new()
        .agent(". $SANDBOX/turn; echo Done.")
        .file("code/first", "old\n")
        .file("tests/old_test.sh", "test -e code\n")
        .forge(checks)
}

const PROVEN_FIX: &str = "echo fix > code/mine; echo 'grep -r fix code' > tests/mine_test.sh";

#[test]
fn work_is_not_proven_once_the_base_has_mended_the_fault_elsewhere() {
    let sandbox = with_tests();
    let moves = meanwhile("main", "echo fix > code/theirs");
    sandbox.write("../turn", format!("{PROVEN_FIX}; {moves}"));
    sandbox.run(&["run", "solo", "Work", "--pr"]).code(0);
    let body = &sandbox.pull_requests("project")[0].body;
    assert!(body.contains(")\nUnproven: no test fails"), "{body}");
}

#[test]
fn a_follow_up_that_takes_the_proof_away_says_so_above_it() {
    let sandbox = with_tests();
    let body = || sandbox.pull_requests("project").remove(0).body;
    let first_line = || body().lines().nth(1).unwrap().to_owned();
    let run = |turn: &str, args: &[&str]| {
        sandbox.write("../turn", turn);
        sandbox.run(args).code(0);
    };
    let follow_up = ["run", "solo", "More", "--from-pr", "71", "--pr"];
    run(PROVEN_FIX, &["run", "solo", "Work", "--pr"]);
    open_pull_request(&sandbox, None);
    run("echo true > tests/more_test.sh", &follow_up);
    assert!(first_line().starts_with("Proven: "), "{}", body());

    let undoes = "rm code/mine tests/mine_test.sh
        echo 'TEST CHANGED: tests/mine_test.sh: it was in the way'; echo 'NO TEST: none fits'";
    run(undoes, &follow_up);
    let caveat = "A later run has added to this branch. Unproven: ";
    assert!(first_line().starts_with(caveat), "{}", body());
    assert!(
        body().lines().nth(2).unwrap().contains("it was in the way"),
        "{}",
        body()
    );

    let mends = format!("{PROVEN_FIX}; echo x > code/x; echo 'test -e code/x' > tests/x_test.sh");
    run(&mends, &["resume", "--from", "implement"]);
    assert!(
        first_line().starts_with("Proven: ") && !body().contains("later run"),
        "{}",
        body()
    );
}

#[test]
fn kills_around_a_merge_and_its_push_leave_one_of_each() {
    let places = [
        "merging",
        "pre-commit",
        "post-commit",
        "pre-push",
        "post-receive",
    ];
    for (seed, place) in places.into_iter().enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let mut sandbox = project(&["echo ours > notes", RESOLVE, RESOLVE, RESOLVE]);
        sandbox.run(&RUN).code(0);
        open_pull_request(&sandbox, None);
        push_as_another(&sandbox, "main", "echo theirs > notes", "main");
        sandbox.sh("git -C ../origin.git config core.logAllRefUpdates true");
        let hold = "[ -e $SANDBOX/reached ] || { touch $SANDBOX/reached; await never; }";
        sandbox = match place {
            "merging" => sandbox,
            "post-receive" => sandbox.script("../origin.git/hooks/post-receive", hold),
            hook => sandbox.script(&format!(".git/hooks/{hook}"), hold),
        };
        let has_merged = "cat .flow/runs/*pr-71*/journal* | grep -c '\"merging\"' || true";
        let mut flow = sandbox.spawn(&FOLLOW_UP);
        flow.wait_until("the place is reached", || match place {
            "merging" => sandbox.sh(has_merged) != "0\n",
            _ => sandbox.exists("../reached"),
        });
        flow.kill();
        wait_until("no process is left", || sandbox.processes().is_empty());
        let mut flow = sandbox.spawn(&["resume"]);
        std::thread::sleep(Duration::from_millis(rng.u64(..600)));
        flow.kill();
        wait_until("no process is left", || sandbox.processes().is_empty());
        sandbox.run(&["resume"]).code(0);

        assert_eq!(parents(&sandbox), "1 2\n", "{place}");
        assert_eq!(
            on_remote(&sandbox, "show flow/work:notes"),
            "ours theirs\n",
            "{place}"
        );
        let pushes = on_remote(&sandbox, "reflog --format=%H flow/work");
        assert_eq!(pushes, sandbox.sh("git rev-parse flow/work"), "{place}");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn merges_work_in_the_sandbox() {
    crate::support::confined(
        a_pull_request_is_checked_on_the_merge_result_and_only_merged_if_that_fails,
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn on_gitea_a_pull_request_goes_through_everything_and_is_merged() {
    let push = |branch: &str, change: &str| {
        let url = "$(git -C $SANDBOX/project remote get-url origin)";
        meanwhile(branch, change).replace("$SANDBOX/origin.git", url)
    };
    let turns = [
        "echo ours > notes; echo old > uses/mine",
        "touch asked; echo 'REPLY 1: fixed: added'",
        &format!("touch linted; {}", push(BRANCH, "touch colleagues")),
        RESOLVE,
        "echo new > uses/mine",
    ];
    let sandbox = without_forge(WRITER, &turns).config(&format!("{CHECK}\nforge.kind = 'gitea'"));
    let (sandbox, gitea) = Gitea::start(sandbox.git());
    let follow_up = || {
        sandbox
            .run(&["run", "job", "--from-pr", "1", "--pr"])
            .code(0);
        let tip = sandbox.sh("git rev-parse flow/work");
        wait_until("Gitea has the commit", || {
            gitea.get(&sandbox, "pulls/1")["head"]["sha"] == tip.trim()
        });
        tip
    };
    sandbox.run(&RUN).code(0);
    let comment = json!({ "path": "notes", "new_position": 1, "body": "Add a file" });
    let review = json!({ "event": "COMMENT", "comments": [comment] });
    gitea.post(&sandbox, "reviewer", "pulls/1/reviews", review);
    let statuses = format!("statuses/{}", follow_up().trim());
    let failure = json!({ "state": "failure", "context": "lint" });
    gitea.post(&sandbox, "tester", &statuses, failure);
    follow_up();
    for change in ["echo theirs > notes", RENAME] {
        sandbox.sh(&push("main", change));
        follow_up();
    }
    assert_eq!(starts(&sandbox), turns.len());

    gitea.send(&sandbox, "PATCH", "pulls/1", json!({ "title": "Work" }));
    wait_until("Gitea can merge it", || {
        gitea.get(&sandbox, "pulls/1")["mergeable"] == true
    });
    gitea.send(&sandbox, "POST", "pulls/1/merge", json!({ "Do": "merge" }));
    let merged = sandbox.sh("git pull -q; cat notes uses/mine; ls asked linted colleagues");
    assert_eq!(merged, "ours\ntheirs\nnew\nasked\ncolleagues\nlinted\n");
    let outcome = sandbox.run(&["run", "job", "--from-pr", "1", "--pr"]);
    outcome.code(2).stderr_has("merged");
}
