//! What one run has found out about git's copies spares the next one the work, and never costs it a
//! file.

use crate::files::writer;
use crate::support::Sandbox;

/// Its writer destroys every file. git has other bytes for `converted/crlf` than the checkout.
fn project() -> Sandbox {
    let sandbox = writer("", "for file in */*; do echo gone > $file; done")
        .playbook(
            "read",
            "roles.r = {}\nsteps.a = { role = 'r', prompt = 'Go' }",
        )
        .file(".gitattributes", "crlf text\n")
        .file("plain/a", "a\n")
        .file("plain/b", "b\n")
        .file("converted/lf", "lf\n")
        .file("converted/crlf", "crlf\r\n");
    // git trusts no file that is as new as its index.
    sandbox.sh("touch -t 202001010000 .gitattributes */* .flow/playbooks/*");
    let sandbox = sandbox.git();
    let git = std::fs::read_link(sandbox.path("../bin/git")).unwrap();
    let spy = format!(
        "if [ \"$7\" = check-attr ]; then tee $SANDBOX/asked | {0} \"$@\"; else exec {0} \"$@\"; fi",
        git.display()
    );
    sandbox.script("../bin/git", &spy)
}

/// Runs a reader, and gives the files in the two folders that flow has asked git about.
fn asked_by_a_run(sandbox: &Sandbox) -> String {
    sandbox.write("../asked", "");
    let agent = sandbox.read("../agent.sh");
    sandbox.write("../agent.sh", "echo Read");
    sandbox.run(&["run", "read"]).code(0);
    sandbox.write("../agent.sh", agent);
    let asked = sandbox.read("../asked");
    let mut files: Vec<&str> = asked.split('\0').collect();
    files.retain(|file| file.starts_with("plain") || file.starts_with("converted"));
    files.sort();
    files.join(" ")
}

fn assert_all_comes_back(sandbox: &Sandbox) {
    let before = sandbox.tree();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("plain/a"), "gone\n");
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.tree(), before);
}

const ALL: &str = "converted/crlf converted/lf plain/a plain/b";

#[test]
fn a_second_run_only_asks_about_folders_that_git_has_no_exact_copy_of() {
    let sandbox = project();
    assert_eq!(asked_by_a_run(&sandbox), ALL);
    assert_eq!(asked_by_a_run(&sandbox), "converted/crlf converted/lf");
    assert_all_comes_back(&sandbox);
}

#[test]
fn a_file_that_has_changed_since_is_not_taken_for_verified() {
    for change in [
        "echo A > plain/a",
        "printf 'a\\r\\n' > plain/a; touch -t 202001010000 plain/a
         git -c core.autocrlf=true add plain/a",
    ] {
        let sandbox = project();
        asked_by_a_run(&sandbox);
        sandbox.sh(change);
        assert_all_comes_back(&sandbox);
    }
}

#[test]
fn all_is_verified_again_after_a_repack_or_with_a_damaged_note() {
    for event in ["git repack -adq", "echo junk > .flow/runs/.verified"] {
        let sandbox = project();
        asked_by_a_run(&sandbox);
        sandbox.sh(event);
        assert_eq!(asked_by_a_run(&sandbox), ALL, "{event}");
    }
}

#[test]
fn a_file_whose_object_has_gone_since_is_copied() {
    let lose_loose = "rm -f .git/objects/$(git rev-parse :plain/a | sed 's|..|&/|')";
    let borrow = "mv .git/objects ../lent; mkdir -p .git/objects/info
        echo $SANDBOX/lent > .git/objects/info/alternates";
    let lose_borrowed = lose_loose.replace(".git/objects", "../lent");
    for (before, after) in [("true", lose_loose), (borrow, &lose_borrowed)] {
        let sandbox = project();
        sandbox.sh(before);
        asked_by_a_run(&sandbox);
        sandbox.sh(after);
        assert_all_comes_back(&sandbox);
    }
}

#[test]
fn an_inner_repo_whose_head_cannot_be_read_still_has_its_tracked_files_watched() {
    let sandbox = writer("", "echo gone > inner/made.gen").git();
    sandbox.sh(
        "git init -q inner; cd inner; echo '*.gen' > .gitignore; echo kept > made.gen
        git add -f .; git commit -qm Start
        rm -f .git/objects/$(git rev-parse 'HEAD^{tree}' | sed 's|..|&/|')",
    );
    sandbox.run(&["run", "job"]).code(0);
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.read("inner/made.gen"), "kept\n");
}
