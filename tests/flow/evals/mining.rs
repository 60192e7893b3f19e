use super::*;

fn cases(sandbox: &Sandbox) -> Vec<Value> {
    let file: Value = toml::from_str(&sandbox.read(CASES)).unwrap();
    file["cases"].as_array().unwrap().clone()
}

#[test]
fn each_dropped_commit_is_given_its_reason() {
    let sandbox = unmined(1)
        .config("project = { checks = ['sh check.sh'], install = ['test ! -e lib/bad'] }");
    sandbox.sh(indoc! {r#"
        commit() { git add -A; git commit -qm "$1"; }
        change() { echo "$1" >> lib/log; echo "$2" > tests/new.sh; commit "$1"; }
        echo more > lib/more; commit 'Only code'
        echo true > tests/new.sh; echo words > README.md; commit 'Only a test'
        change 'Needless' ': passes'
        change 'Wrong' false
        change 'After a broken one' true
        change 'Shaky' 'grep -q Shaky lib/log && mkdir once'
        rm tests/new.sh; touch lib/bad; commit 'Unshaken'
        rm lib/bad; change 'Uninstallable' true
        git checkout -qb side; echo side > lib/side; commit 'Aside'; git checkout -q main; git merge -q --no-ff side -m Merge
    "#});
    let outcome = sandbox.run(&["eval", "mine"]).code(0);
    let ids = regex::Regex::new("[0-9a-f]{10} ").unwrap();
    let mut lines: Vec<_> = outcome
        .stderr
        .lines()
        .map(|line| ids.replace(line, ""))
        .collect();
    lines.sort();
    insta::assert_snapshot!(lines.join("\n") + "\n" + &outcome.stdout, @"
    - After a broken one: the parent fails without the new tests
    - Aside: no test file changed
    - Merge: a merge
    - Needless: the tests pass without the change
    - Only a test: no code changed
    - Only code: no test file changed
    - Shaky: flaky
    - Start: no parent
    - Uninstallable: the install failed
    - Unshaken: the tests pass without the change
    - Wrong: the tests fail with the change
    ✓ Mend part 1
    Kept 1 of 12 commits.
        1  a merge
        1  no parent
        2  no test file changed
        1  no code changed
        1  the install failed
        1  the parent fails without the new tests
        2  the tests pass without the change
        1  the tests fail with the change
        1  flaky
    What the installs and checks printed is in .flow/evals/results/history/mining.
    .flow/evals/history.toml has 1 case. Read their tasks, then try `flow eval run history --against solo`.
    ");
    let [case] = &cases(&sandbox)[..] else {
        panic!("not one case")
    };
    assert_eq!(case["task"], "Mend part 1");
    assert_eq!(case["tests"], serde_json::json!(["tests/1.sh"]));
    assert!(case["check"].is_null());
    assert_eq!(
        sandbox.sh("git status --porcelain -uall"),
        format!("?? {CASES}\n")
    );
}

#[test]
fn a_repo_with_no_usable_commit_says_why() {
    let mine =
        |sandbox: &Sandbox, flags: &[&str]| sandbox.run(&[&["eval", "mine"], flags].concat());
    let sandbox = Sandbox::new();
    mine(&sandbox, &[]).code(2).stderr_has("no git repo");
    sandbox.sh("git init -q");
    mine(&sandbox, &[]).code(2).stderr_has("no commit yet");
    mine(&sandbox.git(), &[])
        .code(1)
        .stdout_has("1  no parent")
        .stdout_has("fetch more history");
    let sandbox = unmined(1).config("");
    mine(&sandbox, &[])
        .code(1)
        .stdout_has("no check was found")
        .stdout_has("--check");
    let slow = ["--check", "await never", "--check-timeout", "100ms"];
    mine(&sandbox, &slow).code(1).stdout_has("1  timed out");
    assert!(!sandbox.exists(CASES));
}

#[test]
fn a_check_that_fails_already_is_no_evidence_and_is_left_out_of_the_case() {
    let sandbox = unmined(1);
    let lint = "test -e lib/1";
    sandbox
        .run(&["eval", "mine", "--check", lint, "--check", "true"])
        .code(1);
    sandbox
        .run(&["eval", "mine", "--check", lint, "--check", "sh ./check.sh"])
        .code(0);
    assert_eq!(
        cases(&sandbox)[0]["check"],
        serde_json::json!(["sh ./check.sh"])
    );
}

#[test]
fn mining_again_keeps_every_edit_and_adds_only_what_is_new() {
    let sandbox = unmined(3);
    sandbox.run(&["eval", "mine", "--last", "2"]).code(0);
    let text = sandbox.read(CASES).replace("Mend part 3", "Reworded");
    let (kept, unwanted) = text.split_at(text.rfind("[[cases]]").unwrap());
    let edited =
        format!("\u{feff}{kept}# {}", unwanted.trim().replace('\n', "\n# ")).replace('\n', "\r\n");
    sandbox.write(CASES, &edited);
    sandbox
        .run(&["eval", "mine"])
        .code(0)
        .stdout_has("2  already in the file")
        .stdout_has("has 2 cases");
    assert!(sandbox.read(CASES).starts_with(&edited));

    sandbox.write(CASES, "cases = []\n");
    sandbox.run(&["eval", "mine"]).code(2).stderr_has("--name");
    assert_eq!(sandbox.read(CASES), "cases = []\n");
}

#[test]
fn any_message_reaches_the_agent_and_a_removed_test_is_removed() {
    let sandbox =
        unmined(0).agent(r#"printf %s "$TASK" > "$SANDBOX/task"; echo new > lib/old; echo Done"#);
    let message = "--pr \"\"\" ''' $(false) {{ x }} \\n é\n\n# 日本語\tend";
    sandbox.write("../message", message);
    sandbox.sh("git rm -q tests/old.sh; mkdir tests; echo 'grep -q new lib/old' > 'tests/n ew.sh'; echo new > lib/old
                git add -A; git commit -q --cleanup=verbatim -F ../message");
    sandbox.run(&["eval", "mine"]).code(0);
    eval(&sandbox, &["job"], &[]).code(0).stdout_has("100%");
    assert_eq!(sandbox.read("../task"), message);
}

#[test]
fn a_partial_clone_fetches_what_its_cases_need() {
    let sandbox = super::unmined(2).agent(&format!("{}mend; echo Done", super::PRELUDE));
    sandbox.sh("git rm -qr lib tests; git commit -qm Gone
        git clone -q --bare --config uploadpack.allowFilter=true --config uploadpack.allowAnySHA1InWant=true . ../origin");
    let clone = "rm -rf .git; git clone -q --filter=tree:0 file://$SANDBOX/origin ../clone; mv ../clone/.git .; rm -r ../clone";
    sandbox.sh(clone);
    sandbox.run(&["eval", "mine"]).code(0);
    sandbox.sh(clone);
    let scores = super::scores(&sandbox, &["job"], &[]);
    assert_eq!(super::column(&scores, "resolved"), serde_json::json!([2]));
}
