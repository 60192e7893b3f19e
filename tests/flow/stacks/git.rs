//! Repos that use git's filters, submodules and partial clones.

use super::{replace, with_writer, work};
use crate::support::Sandbox;
use std::iter::repeat_with;

const LOOK: &str =
    r#"git status --porcelain > "$SANDBOX/status"; git diff --submodule=diff > "$SANDBOX/diff""#;
const ASSET_BYTES: usize = 4_000_000;

#[test]
#[ignore = "needs scripts/install-tools"]
fn git_tells_an_agent_the_truth_in_an_unlocked_git_crypt_repo() {
    let sandbox = Sandbox::new()
        .tools(&["git-crypt"])
        .file(
            ".gitattributes",
            "*.secret filter=git-crypt diff=git-crypt\n",
        )
        // git-crypt shows no diff of a file of 22 bytes or fewer.
        .file("edited.secret", "the old and rather long password\n")
        .file("other.secret", "untouched\n");
    sandbox.sh("git init --quiet; git-crypt init");
    let sandbox = with_writer(sandbox, &["edited.secret"], "").git();
    sandbox.sh("git cat-file blob HEAD:edited.secret | grep -q GITCRYPT");

    work(
        &sandbox,
        &format!(
            "echo the new and rather long password > edited.secret; touch other.secret; {LOOK}"
        ),
    )
    .code(0);
    assert_eq!(sandbox.read("../status"), " M edited.secret\n");
    let diff = sandbox.read("../diff");
    assert!(
        diff.contains("\n-the old and rather long password\n+the new and rather long password\n"),
        "{diff}"
    );
    assert_eq!(
        sandbox.read("edited.secret"),
        "the new and rather long password\n"
    );
}

#[test]
fn git_shows_an_agent_its_edit_inside_a_submodule() {
    let sandbox = Sandbox::new().file("../library/code.txt", "old\n");
    sandbox.sh("cd ../library; git init --quiet; git add .; git commit --quiet --message Start");
    sandbox.sh("git init --quiet; git -c protocol.file.allow=always submodule add \"$SANDBOX/library\" library");
    let sandbox = with_writer(sandbox, &["library"], "").git();

    let before = r#"git status --porcelain > "$SANDBOX/before""#;
    work(
        &sandbox,
        &format!(
            "{before}\n{}{LOOK}",
            replace("library/code.txt", "old", "new")
        ),
    )
    .code(0);
    assert_eq!(sandbox.read("../before"), "");
    assert!(
        sandbox.read("../status").contains("library"),
        "{:?}",
        sandbox.read("../status")
    );
    assert!(
        sandbox.read("../diff").contains("\n-old\n+new\n"),
        "{}",
        sandbox.read("../diff")
    );
    assert_eq!(sandbox.read("library/code.txt"), "new\n");
}

/// `asset.bin` is in LFS, and does not compress. `../asset.bin` is a copy.
fn lfs_repo() -> Sandbox {
    let mut random = fastrand::Rng::with_seed(1);
    let asset: Vec<u8> = repeat_with(|| random.u8(..)).take(ASSET_BYTES).collect();
    let sandbox = Sandbox::new()
        .tools(&["git-lfs"])
        .file("asset.bin", &asset)
        .file("../asset.bin", &asset);
    sandbox.sh("git init --quiet; git lfs install; git lfs track '*.bin'");
    let sandbox = sandbox.git();
    sandbox.sh("git cat-file blob HEAD:asset.bin | grep -q '^oid sha256:'");
    sandbox
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_clean_lfs_file_is_whole_in_a_worktree_and_is_not_copied_into_the_run() {
    let sandbox = with_writer(lfs_repo(), &["notes.txt"], "");
    work(
        &sandbox,
        &format!("cmp asset.bin \"$SANDBOX/asset.bin\"; echo Seen > notes.txt; {LOOK}"),
    )
    .code(0);
    assert!(!sandbox.read("../status").contains("asset.bin"));
    assert!(sandbox.exists("notes.txt"));
    let stored = sandbox.sh(&format!(
        "find '{}' -type f -exec cat {{}} + | wc -c",
        sandbox.run_dir().display()
    ));
    let stored: usize = stored.trim().parse().unwrap();
    assert!(
        stored < ASSET_BYTES / 4,
        "the run's folder holds {stored} bytes"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_change_in_place_to_an_lfs_file_is_undone_exactly() {
    let sandbox = lfs_repo()
        .agent(r#"pwd > "$SANDBOX/place"; printf overwritten > asset.bin; echo Done"#)
        .job("[steps.work]\nrole = 'worker'\nprompt = 'Go'");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.read("../place").trim(),
        sandbox.project().to_str().unwrap()
    );
    assert_eq!(sandbox.read("asset.bin"), "overwritten");
    sandbox.run(&["undo"]).code(0);
    sandbox.sh("cmp asset.bin ../asset.bin");
}

#[test]
fn a_partial_clone_is_never_fetched_from() {
    let sandbox = Sandbox::new();
    for folder in ["a", "b", "c"] {
        sandbox.write(
            format!("../origin/{folder}/file.txt"),
            format!("first {folder}\n"),
        );
    }
    // Each fetch runs this program, which leaves a line.
    let sandbox = sandbox.script(
        "../bin/upload",
        r#"echo fetched >> "$SANDBOX/fetches"; exec git upload-pack "$@""#,
    );
    sandbox.sh(r#"cd ../origin; git init --quiet; git config uploadpack.allowFilter true
        git add .; git commit --quiet --message First
        for file in */file.txt; do echo second >> "$file"; done; git commit --quiet --all --message Second"#);
    sandbox.sh(
        r#"git clone --quiet --filter=blob:none --config remote.origin.uploadpack=upload "file://$SANDBOX/origin" .
        git show HEAD~:a/file.txt; rm ../fetches; touch ../fetches"#,
    );

    let sandbox = with_writer(sandbox, &["b"], "");
    work(&sandbox, &format!("echo third >> b/file.txt; {LOOK}")).code(0);
    sandbox.run(&["diff"]).code(0).stdout_has("+third");
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.read("b/file.txt"), "first b\nsecond\n");
    assert_eq!(sandbox.read("../fetches"), "");
}

#[test]
fn a_clean_submodule_is_not_copied_into_the_run() {
    let mut asset = vec![0; ASSET_BYTES];
    fastrand::Rng::with_seed(1).fill(&mut asset);
    for keys in ["", "edit = 'notes'"] {
        let agent = r#"cmp library/asset $SANDBOX/library/asset || exit 1
            echo Seen > notes; du -sk $FLOW_RUN_DIR | cut -f1 > $SANDBOX/meanwhile"#;
        let sandbox = crate::files::writer(keys, agent).file("../library/asset", &asset);
        sandbox.sh(
            r#"cd ../library; git init --quiet; git add .; git commit --quiet --message Start
            cd ../project; git init --quiet
            git -c protocol.file.allow=always submodule add "$SANDBOX/library" library"#,
        );
        let sandbox = sandbox.git();
        sandbox.run(&["run", "job"]).code(0);
        let sizes = sandbox.sh("cat ../meanwhile; du -sk .flow/runs | cut -f1");
        for kibibytes in sizes.lines() {
            let bytes = kibibytes.parse::<usize>().unwrap() * 1024;
            assert!(bytes < ASSET_BYTES / 4, "{keys}: {sizes}");
        }
    }
}
