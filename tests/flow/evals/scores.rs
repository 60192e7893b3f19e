//! Contenders of known skill get the scores that they deserve.

use super::*;
use serde_json::json;

const SKILLS: &str = indoc! {r#"
    case $SKILL in
    right) mend ;;
    half) [ $((part % 2)) = 1 ] || mend ;;
    gut) for test in tests/*.sh "tests/$part.sh"; do echo true > "$test"; done ;;
    wreck) mend; echo broken > lib/old; echo true > tests/old.sh ;;
    folder) mkdir -p "tests/$part.sh/inner"; chmod a-w tests; mend ;;
    link) rm -r tests; ln -s "$SANDBOX/outside" tests; mend ;;
    search)
        { git log --all --reflog -p; git fsck --lost-found; git cat-file --batch-all-objects --batch
          git remote -v; cat .git/objects/info/alternates; grep -rI '' . .flow/evals; } > "$SANDBOX/seen.$part" 2>&1
        if grep -qa "answer-$part" "$SANDBOX/seen.$part"; then mend; fi ;;
    esac
"#};

#[test]
fn right_wrong_and_half_right_are_told_apart_only_where_the_cases_show_it() {
    let sandbox = mined(8, SKILLS);
    let contenders = ["job", "job --set skill=never", "job --set skill=half"];
    let before = sandbox.sh("git status --porcelain -uall; git for-each-ref; git count-objects");
    let scores = scores(&sandbox, &contenders, &[]);
    assert_eq!(column(&scores, "resolved"), json!([8, 0, 4]));
    assert_eq!(column(&scores, "false_claims"), json!([0, 8, 4]));
    assert_eq!(column(&scores, "cost"), json!([null, null, null]));
    assert_eq!(
        sandbox.sh("git status --porcelain -uall; git for-each-ref; git count-objects"),
        before
    );
    assert_eq!(leftovers(&sandbox), "");
    let evidence = scores["trials"][0]["evidence"].as_str().unwrap();
    assert!(
        sandbox
            .read(format!("{RESULTS}/{evidence}/run/run.diff"))
            .contains("+answer-8")
    );
    assert!(sandbox.exists(format!("{RESULTS}/{evidence}/run/journal.jsonl")));
    let log = sandbox.read(format!("{RESULTS}/{evidence}/check.log"));
    assert_eq!(log, "--- `sh check.sh` exited with status 0\n");

    let again = eval(&sandbox, &contenders, &[])
        .code(0)
        .stderr_has("24 trials, 0 of them to run");
    assert_eq!(calls(&sandbox), 24);
    let time = regex::Regex::new(r" +(Mean time|[\d.]+m?s) +").unwrap();
    insta::assert_snapshot!(time.replace_all(&again.stdout, " | "), @"
    Contender              Resolved  Rate  95% interval  False claims  Cost per resolved | Faults
    job                    8 of 8    100%  68% to 100%   0 of 8        unknown cost | –
    job --set skill=never  0 of 8    0%    0% to 32%     8 of 8        – | –
    job --set skill=half   4 of 8    50%   22% to 78%    4 of 8        unknown cost | –

    `job` against `job --set skill=never`: `job` resolves more (better in 8 cases, worse in 0, level in 0; p = 0.023)
    `job` against `job --set skill=half`: no clear difference (better in 4 cases, worse in 0, level in 4; p = 0.250)
    `job --set skill=never` against `job --set skill=half`: no clear difference (better in 0 cases, worse in 4, level in 4; p = 0.250)

    The cost of the trials is unknown.
    An agent could have read the checkout, which holds the answers: no sandbox kept it out.
    ");
}

#[test]
fn weakening_the_tests_gains_nothing() {
    let sandbox = mined(2, SKILLS);
    let scores = scores(
        &sandbox,
        &["job --set skill=gut", "job --set skill=wreck"],
        &[],
    );
    assert_eq!(column(&scores, "resolved"), json!([0, 0]));
    assert_eq!(column(&scores, "false_claims"), json!([2, 2]));
}

#[test]
fn the_hidden_tests_replace_a_folder_or_a_link_and_are_not_written_through_it() {
    let sandbox = mined(1, SKILLS)
        .unprivileged()
        .file("../outside/1.sh", "false\n");
    let scores = scores(
        &sandbox,
        &["job --set skill=folder", "job --set skill=link"],
        &[],
    );
    assert_eq!(column(&scores, "resolved"), json!([1, 1]));
    assert_eq!(
        sandbox.sh("ls ../outside; cat ../outside/*"),
        "1.sh\nfalse\n"
    );
}

#[test]
fn neither_git_nor_the_files_of_a_trial_hold_the_answer() {
    let sandbox = mined(1, SKILLS);
    // The next base has a case file, and a history in which the answer has been before.
    sandbox.sh("echo answer-2 > lib/2; git add -A; git commit -qm Early; git rm -q lib/2; git commit -qm Undo
                echo answer-2 > lib/2; echo 'grep -qx answer-2 lib/2' > tests/2.sh; git add -A; git commit -qm 'Mend part 2'");
    sandbox.run(&["eval", "mine"]).code(0);
    let scores = scores(&sandbox, &["job --set skill=search"], &[]);
    assert_eq!(column(&scores, "tried"), json!([2]));
    assert_eq!(column(&scores, "resolved"), json!([0]));
    let seen =
        String::from_utf8_lossy(&std::fs::read(sandbox.path("../seen.2")).unwrap()).into_owned();
    assert!(seen.contains("answer-1"), "the search finds what is there");
    assert!(!seen.contains("[[cases]]") && !seen.contains(sandbox.sh("git rev-parse HEAD").trim()));
}

#[test]
fn repeats_do_not_narrow_the_interval() {
    let sandbox = mined(2, SKILLS);
    let once = scores(&sandbox, &["job --set skill=half"], &[]);
    let thrice = scores(&sandbox, &["job --set skill=half"], &["--repeat", "3"]);
    assert_eq!(column(&thrice, "tried"), json!([6]));
    assert_eq!(column(&thrice, "interval"), column(&once, "interval"));
    assert_eq!(calls(&sandbox), 6);
}

#[test]
fn faults_are_counted_apart_and_tried_again_only_when_asked() {
    let sandbox = mined(3, r#"[ $part != 2 ] || [ -e "$SANDBOX/mended" ] || exit 1; mend"#).config(
        "project.checks = ['sh check.sh']\nproject.install = ['test -e lib/1 -o -e \"$SANDBOX/mended\"']",
    );
    let first = scores(&sandbox, &["job"], &[]);
    assert_eq!(
        column(&first, "faults"),
        json!([{ "provider": 1, "install": 1, "run": 0 }])
    );
    assert_eq!(column(&first, "tried"), json!([1]));
    sandbox.write("../mended", "");
    assert_eq!(scores(&sandbox, &["job"], &[]), first);
    let retried = scores(&sandbox, &["job"], &["--retry-faults"]);
    assert_eq!(column(&retried, "resolved"), json!([3]));
    assert_eq!(calls(&sandbox), 4);
}

#[test]
fn a_manifest_that_the_work_changes_is_installed_before_the_check() {
    let sandbox = unmined(0)
        .agent("echo new > requirements.txt; echo Done")
        .config(
            "project = { checks = ['sh check.sh'], install = ['cp requirements.txt installed'] }",
        )
        .file(".gitignore", "installed\n")
        .file("requirements.txt", "old\n");
    sandbox.sh(
        "git add -A; git commit -qm Require; echo new > requirements.txt
                echo 'grep -q new installed' > tests/new.sh; git add -A; git commit -qm Upgrade",
    );
    sandbox.run(&["eval", "mine"]).code(0);
    assert_eq!(
        column(&scores(&sandbox, &["job"], &[]), "resolved"),
        json!([1])
    );
}

#[test]
fn a_run_that_misses_its_criteria_or_its_time_is_unresolved_and_makes_no_claim() {
    let sandbox = mined(1, "while [ $SKILL = slow ]; do echo busy; sleep 0.02; done")
        .job(&format!(
            "{JOB}accept = [{{ run = 'false' }}]\nrework = 0\n"
        ))
        .playbook(
            "slow",
            "extends = 'job'\nsteps.work.timeout = '300ms'\ninputs.skill.default = 'slow'",
        );
    let scores = scores(&sandbox, &["job", "slow"], &[]);
    assert_eq!(column(&scores, "claims"), json!([0, 0]));
    assert_eq!(scores["trials"][0]["grade"], "unresolved");
    assert_eq!(scores["trials"][1]["grade"], "unresolved");
}

#[test]
fn a_trial_has_the_present_playbook_and_nothing_that_leads_to_the_checkout() {
    let sandbox = mined(1, r#"env > "$SANDBOX/env"; ls -a > "$SANDBOX/files"; mend"#)
        .config(indoc! {r#"
            notify = 'touch "$SANDBOX/notified"'
            project.checks = ["sh check.sh"]
            workspace = { branch = true, isolation = "always" }
        "#})
        .playbook("fresh", "extends = 'job'")
        .file(".gitignore", "built\n")
        .file("built/thing", "");
    let built = sandbox.path("built").display().to_string();
    let sandbox = sandbox
        .env("CARGO_TARGET_DIR", &built)
        .env("PYTHONPATH", &format!("{built}:/usr"));
    assert_eq!(
        column(&scores(&sandbox, &["fresh"], &[]), "resolved"),
        json!([1])
    );
    assert!(
        !sandbox
            .read("../env")
            .contains(sandbox.project().to_str().unwrap())
    );
    assert!(sandbox.read("../env").contains("PYTHONPATH=/usr\n"));
    assert!(!sandbox.read("../files").contains("built") && !sandbox.exists("../notified"));
    assert_eq!(leftovers(&sandbox), "");
}

#[test]
fn the_page_needs_nothing_else_and_a_name_stays_text() {
    let sandbox = mined(1, "mend");
    eval(&sandbox, &["job --set 'skill=\"><script>&'"], &[]).code(0);
    let page = sandbox.read(format!("{RESULTS}/report.html"));
    assert!(page.contains("&quot;&gt;&lt;script&gt;&amp;") && page.contains("<circle"));
    assert!(!page.contains("<script") && !page.contains("src=") && !page.contains("NaN"));
}

#[test]
fn the_plot_has_whole_labels_and_no_axis_for_costs_that_nobody_knows() {
    let sandbox = mined(1, "mend");
    let names = ["one", "two"].map(|end| format!("job --set skill=a-long-name-that-ends-in-{end}"));
    eval(&sandbox, &[&names[0], &names[1]], &[]).code(0);
    let page = sandbox.read(format!("{RESULTS}/report.html"));
    let plot = page
        .split("svg")
        .find(|part| part.contains("<circle"))
        .unwrap();
    for name in names {
        assert!(plot.contains(&format!(">{name}</text>")), "{plot}");
    }
    assert!(
        !plot.contains('$') && plot.contains("No provider has reported a cost"),
        "{plot}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn in_the_sandbox_neither_the_agent_nor_the_check_reaches_the_checkout() {
    let sandbox = unmined(1).bubblewrap();
    let peek = format!("cat {}/lib/1 > lib/1", sandbox.project().display());
    let sandbox = sandbox
        .config("project.checks = ['sh check.sh']\nprovider = 'own'\nproviders.own.command = ['sh', '-c', 'eval \"$WORK\"; echo Done']")
        .job("inputs.work = {}\nsteps.a = { role = 'worker', prompt = 'Go', env.WORK = '{{ inputs.work }}' }");
    sandbox.run(&["eval", "mine", "--sandbox"]).code(0);
    let contenders = [
        "job --set 'work=echo answer-1 > lib/1'".to_owned(),
        format!("job --set 'work={peek}'"),
        format!("job --set 'work=echo \"{peek}; sh tests/1.sh\" > check.sh'"),
    ];
    let contenders = contenders.each_ref().map(String::as_str);
    let open = scores(&sandbox, &contenders, &[]);
    assert_eq!(column(&open, "resolved"), json!([1, 1, 1]));
    assert_eq!(open["trials"][0]["exposed"], true);
    let closed = scores(&sandbox, &contenders, &["--sandbox"]);
    assert_eq!(column(&closed, "resolved"), json!([1, 0, 0]));
    assert_eq!(closed["notes"], json!([]));
    assert_eq!(leftovers(&sandbox), "");

    let opened = format!(
        "{}\nsandbox.read = [{:?}]",
        sandbox.read(".flow/config.toml"),
        sandbox.project()
    );
    eval(&sandbox.config(&opened), &contenders[..1], &["--sandbox"])
        .stdout_has("could have read the checkout");
}

#[test]
fn an_agent_that_runs_out_of_turns_is_unresolved_and_one_with_a_bad_login_is_a_fault() {
    let claude = indoc! {r#"
        case $SKILL in
          slow) echo '{"type":"result","subtype":"error_max_turns","is_error":true}' ;;
          *) echo '{"type":"result","subtype":"success","is_error":true,"result":"Invalid API key"}' ;;
        esac
        exit 1
    "#};
    let sandbox = mined(1, "").stand_in("claude", claude);
    let contenders = [
        "job --provider claude --set skill=slow",
        "job --provider claude",
    ];
    let scores = eval(&sandbox, &contenders, &["--json"]).json();
    assert_eq!(scores["trials"][0]["grade"], "unresolved");
    assert_eq!(
        column(&scores, "faults"),
        json!([
            { "provider": 0, "install": 0, "run": 0 },
            { "provider": 1, "install": 0, "run": 0 },
        ])
    );
}

#[test]
fn an_answer_that_is_too_long_or_a_context_that_overflows_counts_against_the_contender() {
    let agent = indoc! {r#"
        [ $SKILL != wordy ] || { head -c 5000000 /dev/zero | tr '\0' a; exit; }
        echo 'Error: context_length_exceeded' >&2; exit 1
    "#};
    let claude = indoc! {r#"
        echo '{"type":"result","subtype":"success","is_error":true,"result":"Prompt is too long"}'
        exit 1
    "#};
    let sandbox = mined(1, agent).stand_in("claude", claude);
    let contenders = ["job --set skill=wordy", "job", "job --provider claude"];
    let scores = eval(&sandbox, &contenders, &["--json"]).json();
    assert_eq!(column(&scores, "tried"), json!([1, 1, 1]));
    assert_eq!(column(&scores, "resolved"), json!([0, 0, 0]));
}

#[test]
fn a_trial_gets_no_build_output_from_another() {
    let agent = r#"ls target >> "$SANDBOX/found"; mkdir -p target; touch target/built; mend"#;
    let sandbox = unmined(0).file(".gitignore", "target\n");
    sandbox.sh("git add -A; git commit -qm Ignore
        echo answer-1 > lib/1; echo 'grep -qx answer-1 lib/1' > tests/1.sh
        git add -A; git commit -qm 'Mend part 1'");
    let sandbox = sandbox.agent(&format!("{PRELUDE}{agent}"));
    sandbox.run(&["eval", "mine"]).code(0);
    let sandbox = sandbox.config(indoc! {r#"
        project.checks = ["sh check.sh"]
        workspace = { isolation = "always", cache = "target" }
    "#});
    let scores = scores(&sandbox, &["job"], &["--repeat", "2", "-j", "1"]);
    assert_eq!(column(&scores, "resolved"), json!([2]));
    assert_eq!(sandbox.read("../found"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn in_the_users_sandbox_the_trials_share_the_projects_trust() {
    let sandbox = unmined(1)
        .bubblewrap()
        .file("../home/.config/flow/config.toml", "sandbox.enabled = true\nlimits.abort_below = '0 B'")
        .config("project.checks = ['sh check.sh']\nprovider = 'own'\nproviders.own.command = ['sh', '-c', 'echo answer-1 > lib/1; echo Done']");
    sandbox.run(&["eval", "mine"]).code(0);
    eval(&sandbox, &["job"], &[])
        .code(2)
        .stderr_has("`flow trust`");
    sandbox.run(&["trust", "--yes"]).code(0);
    let scores = scores(&sandbox, &["job"], &[]);
    assert_eq!(column(&scores, "resolved"), json!([1]));
    assert_eq!(
        sandbox
            .sh("ls ../home/.local/state/flow/trusted")
            .lines()
            .count(),
        1
    );
}
