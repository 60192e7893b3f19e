//! Partial clones, sparse checkouts, reftable, and names that differ only in case.

use crate::support::{Sandbox, installed};

const RUN: [&str; 4] = ["run", "job", "Work", "--branch"];
const LOOK: &str = "find . -name .git -prune -o -name .flow -prune -o -type f -print | sort | xargs >> $SANDBOX/seen
    git status --short >> $SANDBOX/seen";

/// Every file but the playbook has another content in each of the two commits.
const HISTORY: &str = r#"mkdir ../origin; mv .flow ../origin; cd ../origin; mkdir in out
    git init -q; git symbolic-ref HEAD refs/heads/main
    git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true
    for turn in first second; do
        for file in top in/a out/b; do echo $turn $file > $file; done
        printf 'test:\n\t: %s\n' $turn > Makefile
        git add .; git commit -qm $turn
    done"#;

/// A partial clone with one writer.
fn clone(filter: &str, keys: &str, agent: &str) -> Sandbox {
    let job = format!("[steps.work]\nrole = 'worker'\nprompt = 'Go'\n{keys}");
    let sandbox = Sandbox::new().agent(agent).job(&job);
    sandbox.sh(HISTORY);
    sandbox.sh(&format!(
        "git clone -q --no-checkout --filter={filter} file://$SANDBOX/origin ."
    ));
    sandbox
}

/// The same, with only the folders `.flow` and `in` written out.
fn sparse_clone(keys: &str, agent: &str) -> Sandbox {
    let sandbox = clone("blob:none", keys, agent);
    // An old git writes out every file when it makes a checkout sparse, unless it has the patterns.
    sandbox.write(".git/info/sparse-checkout", "/*\n!/*/\n/.flow/\n/in/\n");
    sandbox.sh(
        "git config core.sparseCheckout true; git config core.sparseCheckoutCone true
        git config index.sparse true; git checkout -q main",
    );
    sandbox
}

fn changes(sandbox: &Sandbox) -> String {
    sandbox.sh("git diff-tree -r --name-status flow/work~ flow/work | xargs")
}

fn missing(sandbox: &Sandbox, commit: &str) -> usize {
    let list = format!("git rev-list --objects --no-walk --missing=print {commit}");
    sandbox.sh(&list).matches('?').count()
}

#[test]
fn a_partial_clone_fetches_the_commit_that_a_branch_starts_at() {
    for filter in ["blob:none", "tree:0"] {
        let sandbox = clone(filter, "", "cat out/b >> in/a");
        sandbox.sh("git checkout -q main");
        assert_ne!(missing(&sandbox, "HEAD~"), 0);
        sandbox
            .run(&[&RUN[..], &["--start-at", "HEAD~"]].concat())
            .code(0);
        assert_eq!(
            sandbox.sh("git show flow/work:in/a"),
            "first in/a\nfirst out/b\n"
        );
        sandbox
            .run(&["diff"])
            .code(0)
            .stdout_has(" first in/a\n+first out/b");
        sandbox.run(&["undo"]).code(0);
    }
}

#[test]
fn a_partial_clone_that_cannot_fetch_is_refused_before_any_agent() {
    let sandbox = clone("blob:none", "", "touch $SANDBOX/paid; echo more >> top");
    sandbox.sh("git checkout -q main; mv ../origin ../away");
    let args = [&RUN[..], &["--start-at", "HEAD~"]].concat();
    sandbox
        .run(&args)
        .code(2)
        .says("cannot fetch them from `origin`");
    assert!(!sandbox.exists("../paid"));
    sandbox.sh("mv ../away ../origin");
    sandbox.run(&args).code(0);
}

#[test]
fn a_tree_is_as_sparse_as_the_checkout_and_the_commit_keeps_the_rest() {
    for (keys, start) in [("", "HEAD"), ("edit = 'in'", "HEAD~")] {
        let sandbox = sparse_clone(keys, &format!("{LOOK}; echo more >> in/a"))
            .script(".git/hooks/pre-commit", "git add --all");
        sandbox
            .run(&[&RUN[..], &["--start-at", start]].concat())
            .code(0);
        assert_eq!(sandbox.read("../seen"), "./Makefile ./in/a ./top\n");
        assert_eq!(changes(&sandbox), "M in/a\n");
        assert_eq!(missing(&sandbox, "flow/work"), 1);
    }
}

#[test]
fn a_follow_up_has_what_the_run_wrote_outside_the_sparse_checkout() {
    let sandbox = sparse_clone(
        "",
        &format!("{LOOK}; mkdir -p out; echo $FLOW_ATTEMPT >> out/new"),
    );
    sandbox.run(&RUN).code(0);
    assert_eq!(changes(&sandbox), "A out/new\n");
    sandbox.run(&["resume", "--from", "work"]).code(0);
    assert_eq!(sandbox.sh("git show flow/work:out/new"), "1\n2\n");
    assert!(
        sandbox
            .read("../seen")
            .ends_with("./Makefile ./in/a ./out/new ./top\n")
    );
    sandbox.run(&["undo"]).code(0);
}

#[test]
fn a_file_that_is_left_out_is_never_dropped_unseen() {
    let sandbox = sparse_clone("", "echo in the way > out");
    sandbox.run(&RUN).code(1).says("also changed out/b");

    let sandbox = sparse_clone("", "mkdir out; echo mine > out/b");
    sandbox.run(&RUN).code(0);
    sandbox.run(&["diff"]).stdout_has("-second out/b\n+mine\n");
}

#[test]
fn a_secret_that_the_commit_has_already_is_known_beside_files_that_are_missing() {
    let sandbox = sparse_clone("", "cp zone in/copy");
    let token = ["ghp", "Zq8rT2mK9vX4bN7cW1sL5dF3hJ6gP0yAeU2i"].join("_");
    sandbox.sh(&format!(
        "echo {token} > zone; git add zone; git commit -qm Token"
    ));
    sandbox.run(&RUN).code(0);
    assert_eq!(changes(&sandbox), "A in/copy\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_reftable_repo_gets_a_commit_a_follow_up_and_an_undo() {
    let sandbox = Sandbox::new();
    std::fs::remove_file(sandbox.path("../bin/git")).unwrap();
    let sandbox = sandbox
        .program(&installed("forges/bin/git"))
        .env("GIT_DEFAULT_REF_FORMAT", "reftable")
        .agent("echo $FLOW_ATTEMPT >> a")
        .job("steps.work = { role = 'worker', prompt = 'Go' }")
        .git()
        .script(".git/hooks/pre-commit", "test -e $SANDBOX/allowed");
    assert!(sandbox.exists(".git/reftable"));
    // The hook sends the work back twice.
    sandbox.run(&RUN).code(1);
    sandbox.write("../allowed", "");
    sandbox.run(&["resume"]).code(0);
    sandbox.run(&["resume", "--from", "work"]).code(0);
    assert_eq!(sandbox.sh("git show flow/work:a"), "1\n2\n3\n4\n");
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.sh("git branch"), "* main\n");
}

/// This only meets its fault where the temporary folder ignores case, as it does on macOS.
#[test]
fn a_rename_that_changes_only_case_is_committed() {
    for keys in ["", "edit = '**'"] {
        let agent = "for names in 'readme README' 'lib Lib' 'é É'; do set -- $names; mv $1 x; mv x $2; done";
        let sandbox = Sandbox::new()
            .agent(agent)
            .job(&format!(
                "[steps.work]\nrole = 'worker'\nprompt = 'Go'\n{keys}"
            ))
            .file("readme", "one\n")
            .file("lib/a", "two\n")
            .file("é", "three\n")
            .git();
        sandbox.run(&RUN).code(0);
        let list =
            "git -c core.quotePath=false ls-tree -r --name-only flow/work | grep -v flow | xargs";
        assert_eq!(sandbox.sh(list), "Lib/a README É\n", "{keys}");
    }
}

#[test]
fn a_run_from_before_such_ids_were_numbered_keeps_its_logs() {
    let job = "steps.work = { for_each = [{ id = 'api' }, { id = 'API' }], run = 'echo I am {{ item.id }}' }";
    let sandbox = Sandbox::new().job(job);
    sandbox.run(&["run", "job"]).code(0);
    let dir = sandbox.run_dir();
    let journal = sandbox.read(dir.join("journal.jsonl"));
    sandbox.write(
        dir.join("journal.jsonl"),
        journal.replace(",\"numbers_twins\":true", ""),
    );
    let logs = dir.join("logs");
    sandbox.sh(&format!(
        "cd {}; mv *~*.1.log 'work[API].1.log'",
        logs.display()
    ));
    let run = dir.file_name().unwrap().to_str().unwrap();
    let log = sandbox.run(&["logs", run, "work[API]"]);
    log.code(0).stdout_has("I am API");
}

#[test]
fn steps_whose_ids_differ_only_in_case_share_no_file() {
    let sandbox = Sandbox::new().job(
        "steps.work = { for_each = [{ id = 'api' }, { id = 'API' }, { id = 'Web' }], run = 'echo I am {{ item.id }}' }
        steps.saved = { for_each = [{ id = 'API' }, { id = 'api' }], run = 'echo {{ item.id }}', output = 'out.txt' }",
    );
    sandbox.run(&["run", "job"]).code(0);
    let dir = sandbox.run_dir();
    let twins = format!("find {} | tr A-Z a-z | sort | uniq -d", dir.display());
    assert_eq!(sandbox.sh(&twins), "");
    assert_eq!(sandbox.read(dir.join("work[Web].md")).trim(), "I am Web");
    for item in ["api", "API"] {
        let run = dir.file_name().unwrap().to_str().unwrap();
        let log = sandbox.run(&["logs", run, &format!("work[{item}]")]);
        log.code(0).stdout_has(&format!("I am {item}"));
    }
}
