//! Secrets, stray files and big binaries do not reach a commit.

use super::{ISOLATIONS, PASSWORD, RANDOM, RUN, committed, has_branch, isolated, project, token};
use crate::support::Sandbox;

const BIG: &str = "head -c 9000000 /dev/zero > model.bin";

/// Nothing that flow has written about the run may hold the value.
#[track_caller]
fn assert_never_told(sandbox: &Sandbox, value: &str) {
    let journal = sandbox.read(sandbox.run_dir().join("journal.jsonl"));
    assert!(!journal.contains(value), "{journal}");
    assert!(!sandbox.sh("cat ../*.brief").contains(value));
    sandbox.run(&["report"]).code(0).never_says(value);
    sandbox.run(&["status", "--json"]).never_says(value);
}

#[test]
fn a_finding_goes_back_to_the_agent_until_it_is_gone() {
    let agent = format!(
        "case $FLOW_ATTEMPT in
          1) echo KEY={} | tee .env.local >> a; cp b b.orig; {BIG} ;;
          2) rm .env.local b.orig model.bin ;;
          3) echo new > a ;;
        esac",
        token()
    );
    for isolation in ISOLATIONS {
        let sandbox = isolated(isolation, &agent, "rework = 2").git();
        sandbox.run(&RUN).code(0).never_says(RANDOM);
        assert_eq!(sandbox.steps(), "work:done×3");
        let feedback = sandbox.read("../work.2.brief");
        for finding in [
            ".env.local is a stray file",
            ".env.local:1 has a GitHub token",
            "b.orig is a stray file",
            "model.bin is a binary file of 8.6 MiB",
        ] {
            assert!(feedback.contains(finding), "{feedback}");
        }
        // What an earlier attempt has left is still the step's work, and no part of its base.
        assert!(
            sandbox
                .read("../work.3.brief")
                .contains("a:2 has a GitHub token")
        );
        assert_eq!(committed(&sandbox), "M a");
        assert_never_told(&sandbox, RANDOM);
    }
}

#[test]
fn only_a_person_keeps_a_finding_and_that_covers_no_other_secret() {
    let agent = format!("echo {} > a; cp b b.orig; {BIG}", token());
    let later = "rework = 0\n[steps.later]\nneeds = 'work'\nrun = 'echo \"more $EXTRA\" >> a'";
    for (isolation, extra) in [("never", ""), ("always", ""), ("never", PASSWORD)] {
        let sandbox = isolated(isolation, &agent, later)
            .env("EXTRA", extra)
            .env("DB_PASSWORD", PASSWORD)
            .git();
        sandbox
            .run(&[&RUN[..], &["--yes"]].concat())
            .code(1)
            .says("--answer work=keep");
        assert!(!has_branch(&sandbox));
        let kept = sandbox.run(&["resume", "--answer", "work=keep"]);
        if extra.is_empty() {
            kept.code(0);
            assert_eq!(committed(&sandbox), "M a A b.orig A model.bin");
        } else {
            kept.code(1).says("a:2 has the secret in `DB_PASSWORD`");
            assert!(!has_branch(&sandbox));
        }
    }
}

#[test]
fn keep_is_not_offered_while_a_criterion_fails_too() {
    let sandbox = project("cp b b.orig", "rework = 0\naccept.run = 'false'").git();
    sandbox.run(&RUN).code(1).says("stray").never_says("=keep");
}

#[test]
fn work_that_was_skipped_in_the_runs_tree_is_not_committed_with_its_finding() {
    let sandbox = isolated("never", "cp b b.orig", "rework = 0").git();
    sandbox.run(&RUN).code(1);
    sandbox
        .run(&["resume", "--answer", "work=skip"])
        .code(1)
        .says("nothing was committed, since b.orig is a stray file");
}

#[test]
fn each_kind_of_secret_is_named_by_its_place() {
    let agent = format!(
        r#"echo "x = '$SERVICE_TOKEN'" > variable
        echo "x = '$STEP_SECRET'" > step
        grep DB ignored.env > copied
        cat ignored.key > whole
        echo AKIA{aws} > aws
        echo sk-ant-api03-{RANDOM} > anthropic
        echo glpat-{RANDOM} > gitlab
        echo postgres://app:{RANDOM}@db.internal/app > url
        printf -- '-----BEGIN %s KEY-----\n%s\n-----END %s KEY-----\n' PRIVATE {RANDOM}{RANDOM} PRIVATE > pem
        {{ yes filler | head -n 700000; echo {token}; }} > long"#,
        aws = RANDOM[..16].to_uppercase(),
        token = token(),
    );
    let sandbox = project(
        &agent,
        "rework = 1\nenv.STEP_SECRET = '{{ task }}-91-sesame'",
    )
    .config("workspace.copy = ['ignored.*']")
    .file(
        "ignored.env",
        "PORT=3000\nDB_PASSWORD=\"river-88-lantern\" # local\n",
    )
    .file("ignored.key", "9f2c71e04bd83a56c1e7\n")
    .env("SERVICE_TOKEN", PASSWORD)
    .git();
    sandbox.run(&RUN).code(1);
    let feedback = sandbox.read("../work.2.brief");
    for finding in [
        "variable:1 has the secret in `SERVICE_TOKEN`",
        "step:1 has the secret in `STEP_SECRET`",
        "copied:1 has a secret from ignored.env",
        "whole:1 has a secret from ignored.key",
        "aws:1 has an AWS access key",
        "anthropic:1 has an API key",
        "gitlab:1 has a GitLab token",
        "url:1 has a password in a URL",
        "pem:1 has a private key",
        "long:700001 has a GitHub token",
    ] {
        assert!(feedback.contains(finding), "{finding}\n{feedback}");
    }
    for value in [RANDOM, PASSWORD, "river-88-lantern", "91-sesame"] {
        assert_never_told(&sandbox, value);
    }
}

#[test]
fn harmless_lookalikes_and_what_the_base_holds_raise_no_alarm() {
    let lookalikes = format!(
        "AKIAIOSFODNN7{example} ghp_{xs} ghp_{counting} sk-test-{RANDOM} pk_live_{RANDOM}
        .sk-fading-circle-container-large ASIAPACIFICSOUTHEAST npm_config_registry_of_the_company_mirror_one
        \"integrity\": \"sha512-{RANDOM}-sk-{RANDOM}==\"
        postgres://postgres:postgres@localhost/app https://user:${{DB_PASSWORD}}@host/
        HEAD = '-----BEGIN {private} KEY-----'; TAIL = '-----END {private} KEY-----'
        password development changeme test-secret-key abc12 3000 safe.directory us-east-1",
        example = "EXAMPLE",
        private = "PRIVATE",
        xs = "x".repeat(36),
        counting = "abcdefghijklmnopqrstuvwxyz0123456789",
    );
    let agent = format!(
        "cp $SANDBOX/lookalikes .env.example; echo more >> holder; echo \"x = $(head -n 1 holder)\" > a
        echo \"x = $(cat untouched)\" > b; mv model.bin moved.bin; echo more >> old.orig
        yes text | head -c 9000000 > big.txt; mkdir fixtures; echo gho_{RANDOM} > fixtures/key.orig"
    );
    let sandbox = project(&agent, "rework = 0")
        .config("workspace.allow = ['fixtures']\nworkspace.copy = ['ignored.env']")
        .file("../lookalikes", lookalikes)
        .file(
            "ignored.env",
            "SECRET_KEY=test-secret-key\nPORT=3000\nREGION=us-east-1\n",
        )
        .file("holder", token() + "\n")
        .file("untouched", PASSWORD)
        .file("old.orig", "")
        .file("model.bin", vec![0; 9_000_000])
        .env("HELD_TOKEN", PASSWORD)
        .env("PGPASSWORD", "password")
        .env("AUTH_MODE", "development")
        .env("SHORT_KEY", "abc12")
        .env("SORT_KEY", "safe.directory")
        .git();
    sandbox.run(&RUN).code(0);
    assert_eq!(
        committed(&sandbox),
        "A .env.example M a M b A big.txt A fixtures/key.orig M holder R100 model.bin moved.bin M old.orig"
    );
}

#[test]
fn a_command_cannot_bring_a_finding_into_a_commit() {
    let command = "[steps.dump]\nneeds = 'work'\nrun = 'env > report; cp b b.rej'";
    let sandbox = project("echo new > a", command)
        .env("SERVICE_TOKEN", PASSWORD)
        .git();
    sandbox
        .run(&RUN)
        .code(1)
        .says("b.rej is a stray file")
        .says("has the secret in `SERVICE_TOKEN`")
        .never_says(PASSWORD);
    assert!(!has_branch(&sandbox));
    assert_never_told(&sandbox, PASSWORD);

    // Both ways out that the message names work.
    let tree = sandbox.status()["branch"]["repos"][0]["tree"].clone();
    std::fs::remove_file(format!("{}/report", tree.as_str().unwrap())).unwrap();
    let sandbox = sandbox.config("workspace.allow = ['b.rej']");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(committed(&sandbox), "M a A b.rej");
}

#[test]
fn a_hook_cannot_bring_a_finding_into_a_commit() {
    let token = token();
    for (hook, script, finding) in [
        (
            "pre-commit",
            format!("echo {token} >> a; git add a"),
            "a:2 has a GitHub token",
        ),
        (
            "pre-commit",
            "cp a a.orig; git add a.orig".into(),
            "a.orig is a stray file",
        ),
        (
            "commit-msg",
            format!("echo {token} >> \"$1\""),
            "a GitHub token into the message",
        ),
    ] {
        let sandbox = project("echo new > a", "")
            .forge("")
            .script(&format!(".git/hooks/{hook}"), &script);
        sandbox
            .run(&["run", "job", "Work", "--pr"])
            .code(1)
            .says(finding)
            .never_says(RANDOM);
        assert!(!has_branch(&sandbox));
        assert_eq!(sandbox.sh("git ls-remote origin 'refs/heads/flow/*'"), "");
    }
}

#[test]
fn in_the_checkout_a_finding_is_a_warning() {
    let agent = format!("echo KEY={} > .env.local", token());
    let sandbox = project(&agent, "").git();
    sandbox
        .run(&RUN[..3])
        .code(0)
        .stdout_has(".env.local:1 has a GitHub token")
        .never_says(RANDOM);
    assert_eq!(sandbox.steps(), "work:done");
    assert!(sandbox.exists(".env.local"));
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_big_binary_that_lfs_stores_is_no_finding() {
    let sandbox = project(BIG, "rework = 0").tools(&["git-lfs"]).git();
    sandbox.sh("git lfs install; git lfs track '*.bin'; git add .; git commit -qm LFS");
    sandbox.run(&RUN).code(0);
    assert_eq!(committed(&sandbox), "A model.bin");
}
