//! Scopes, worktrees and landing.

use crate::support::{Sandbox, Signal};
use indoc::indoc;
use serde_json::json;

impl Sandbox {
    /// Every path of the project with its kind, its permissions and its content.
    pub fn tree(&self) -> String {
        self.sh(indoc! {r#"
            find . -path ./.git -prune -o -path ./.flow -prune -o ! -name . -print | sort | while IFS= read -r path; do
              ls -ld "$path" | cut -c1-10; echo "$path"
              if [ -L "$path" ]; then readlink "$path"; elif [ -f "$path" ]; then od -c "$path"; fi
            done
        "#})
    }

    fn git_state(&self) -> String {
        self.sh("cat .git/HEAD; git for-each-ref; git ls-files --stage; git stash list; git worktree list; git count-objects")
    }
}

pub fn writer(keys: &str, agent: &str) -> Sandbox {
    Sandbox::new().agent(agent).job(&format!(
        "[steps.work]\nrole = 'worker'\nprompt = 'Go'\n{keys}"
    ))
}

#[test]
fn two_writers_and_the_user_share_a_dirty_repo_and_undo_gives_it_back() {
    let agent = indoc! {r#"
        touch $SANDBOX/$FLOW_STEP; await api; await web; await edited
        grep -q uncommitted api/a && test -e untracked || exit 1
        echo "by $FLOW_STEP" >> $FLOW_STEP/a
        [ $FLOW_STEP$FLOW_ATTEMPT != web1 ] || echo trespass > api/a
    "#};
    let sandbox = Sandbox::new()
        .agent(agent)
        .file("api/a", "one\r\n")
        .file("web/a", "two\n")
        .file("notes", "mine\n")
        .job(indoc! {r#"
        steps.api = { role = "worker", prompt = "Go", edit = "api" }
        steps.web = { role = "worker", prompt = "Go", edit = "web" }
    "#})
        .git();
    sandbox.sh("echo x >> notes; git stash -q; echo staged >> web/a; git add web/a; echo uncommitted >> api/a; touch untracked");
    let git = sandbox.git_state();

    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("both are at work", || {
        sandbox.exists("../api") && sandbox.exists("../web")
    });
    sandbox.write("notes", "mine, edited\n");
    let users = sandbox.tree();
    sandbox.write("../edited", "");
    flow.wait()
        .code(0)
        .stdout_has("web changed api/a, which did not land");

    assert_eq!(sandbox.steps(), "api:done web:done×2");
    assert!(sandbox.read("../web.2.brief").contains("out of scope"));
    assert_eq!(sandbox.read("api/a"), "one\r\nuncommitted\nby api\n");
    assert_eq!(sandbox.read("web/a"), "two\nstaged\nby web\nby web\n");
    assert_eq!(sandbox.read("notes"), "mine, edited\n");
    assert_eq!(sandbox.git_state(), git);

    sandbox.sh("git gc --quiet --prune=now");
    sandbox
        .run(&["undo"])
        .code(0)
        .stdout_is("restored api/a\nrestored web/a\n");
    assert_eq!(sandbox.tree(), users);
    sandbox.sh("git apply --check .flow/runs/*/patches/undone.patch");
}

#[test]
fn sixteen_writers_start_at_once_and_leave_nothing() {
    let agent = "touch $SANDBOX/in-$$; until [ $(ls $SANDBOX | grep -c in-) = 16 ]; do sleep 0.05; done; echo > $(echo $FLOW_STEP | tr -d 'a-z[]')";
    let items: Vec<String> = (1..=16)
        .map(|item| format!("{{ edit = '{item}' }}"))
        .collect();
    let sandbox = writer(&format!("for_each = [{}]", items.join(", ")), agent).git();
    let git = sandbox.git_state();
    sandbox.run(&["run", "job", "-j", "16"]).code(0);
    assert_eq!(sandbox.sh("ls | wc -l").trim(), "16");
    sandbox
        .run(&["clean"])
        .code(0)
        .stdout_is("Removed 1 run and 4 worktrees\n");
    assert_eq!(
        (
            sandbox.git_state(),
            sandbox.sh("ls ../home/.cache/flow/worktrees")
        ),
        (git, String::new())
    );
}

#[test]
fn writers_that_may_overlap_take_turns_in_one_reused_worktree() {
    let sandbox = Sandbox::new()
        .agent("mkdir -p src; echo $FLOW_STEP >> src/log")
        .job(indoc! {r#"
        workspace.setup = "echo ran >> $SANDBOX/setups"
        steps.a = { role = "worker", prompt = "Go", edit = "src" }
        steps.b = { role = "worker", prompt = "Go", edit = "src/log" }
    "#})
        .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        (
            sandbox.read("src/log").as_str(),
            sandbox.read("../setups").as_str()
        ),
        ("a\nb\n", "ran\n")
    );
}

#[test]
fn every_kind_of_change_lands_exactly_and_is_undone_exactly() {
    let changes = indoc! {r#"
        printf '\000\377\r\n' > binary; mv old renamed; rm gone; chmod +x tool; ln -s tool link
        rm was-file; mkdir was-file; echo x > was-file/inner; rm -r was-folder; echo x > was-folder
        echo x > '-odd "name" é*'; printf 'a\r\nb\n' >> mixed.txt; echo more >> sub/file
    "#};
    let prepare = |sandbox: Sandbox| {
        let files = [
            "old",
            "gone",
            "tool",
            "was-file",
            "was-folder/inner",
            "sub/file",
        ];
        let sandbox = files
            .iter()
            .fold(sandbox, |sandbox, file| sandbox.file(file, file));
        sandbox.sh("cd sub; git init -q; git add .; git commit -qm Inner");
        let sandbox = sandbox
            .file(".gitattributes", "*.txt text eol=crlf\n")
            .file("mixed.txt", "one\r\ntwo\n")
            .git();
        sandbox.sh("git config core.autocrlf true");
        sandbox
    };
    let by_hand = prepare(Sandbox::new());
    by_hand.sh(changes);
    for keys in ["edit = '**'", ""] {
        let sandbox = prepare(writer(keys, changes));
        let before = sandbox.tree();
        let outside_git = |tree: String| {
            tree.split("./sub/.git").next().unwrap().to_owned()
                + tree.rsplit("./sub/file").next().unwrap()
        };
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(
            outside_git(sandbox.tree()),
            outside_git(by_hand.tree()),
            "{keys}"
        );
        sandbox.run(&["undo"]).code(0);
        assert_eq!(sandbox.tree(), before, "{keys}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_refused_by_name() {
    let sandbox = writer("edit = '**'\nrework = 0", r#"touch "$(printf 'caf\351')""#).git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("flow cannot carry caf\u{fffd}");
}

#[test]
fn rewriting_the_ignore_rules_never_touches_an_ignored_file() {
    for keys in ["edit = '**'", ""] {
        let sandbox = writer(
            keys,
            ": > .gitignore; [ -z \"$(pwd | grep worktrees)\" ] || echo stolen > .env",
        );
        let sandbox = sandbox
            .config("workspace.copy = '.env'")
            .file(".gitignore", ".env\n")
            .file(".env", "secret")
            .git();
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(
            sandbox.status()["steps"]["work"]["changed"],
            json!([".gitignore"])
        );
        sandbox.run(&["undo"]).code(0);
        assert_eq!(sandbox.read(".env"), "secret");
    }
}

#[test]
fn a_worktree_is_furnished_and_none_of_that_is_a_change() {
    let sandbox = writer(
        "edit = 'out'\naccept = { run = 'touch by-check' }",
        "cat .env node_modules/m made ../kit/k > out",
    )
    .config(
        "[workspace]\ncopy = '.env'\nlink = ['node_modules', '../kit']\nsetup = 'echo 3 > made'",
    )
    .file(".gitignore", ".env\nnode_modules/\n")
    .file(".env", "1\n")
    .file("node_modules/m", "2\n")
    .file("../kit/k", "4\n")
    .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        (
            sandbox.read("out").as_str(),
            sandbox.sh("git status --porcelain").as_str()
        ),
        ("1\n2\n3\n4\n", "?? out\n")
    );
}

#[test]
fn a_check_that_fails_for_want_of_an_ignored_folder_names_the_setting() {
    let sandbox = writer(
        "edit = 'src'\nrework = 0\naccept = { run = 'test -e deps/x' }",
        "",
    )
    .file(".gitignore", "deps\n")
    .file("deps/x", "")
    .git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("lacks the ignored deps")
        .says("`link` or `copy`");
}

#[test]
fn protect_wins_and_flows_own_folder_is_protected() {
    let sandbox = writer(
        "protect = 'src/lock'\nrework = 0",
        "mkdir src; touch src/lock src/free .flow/x",
    )
    .git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("out of scope, and taken out again: .flow/x, src/lock");
    assert!(!sandbox.exists("src"));
}

#[test]
fn in_place_a_change_out_of_scope_fails_the_step_and_stays() {
    let sandbox = writer("edit = 'src'", "touch stray")
        .config("workspace.isolation = 'never'")
        .git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("still in the tree: stray");
    assert!(sandbox.exists("stray"));
}

#[test]
fn an_agent_that_commits_is_caught() {
    let commits =
        "echo $FLOW_ATTEMPT > new; [ $FLOW_ATTEMPT = 2 ] || { git add new; git commit -qm Mine; }";
    let isolated = writer("edit = 'new'", commits).git();
    let git = isolated.git_state();
    isolated
        .run(&["run", "job"])
        .code(0)
        .says("a commit was made");
    assert_eq!(
        (isolated.steps().as_str(), isolated.git_state()),
        ("work:done×2", git)
    );
    let stashes = "echo x >> .flow/playbooks/job.toml; git stash -q";
    for (agent, what) in [
        (commits, "a commit was made"),
        (stashes, "the stash was changed"),
        ("git switch -qc other", "the branch was switched"),
        ("touch x; git add x", "files were staged"),
    ] {
        writer("", agent)
            .git()
            .run(&["run", "job"])
            .code(1)
            .says(what);
    }
}

#[test]
fn a_reader_under_which_the_tree_changes_is_named_at_the_next_gate() {
    let sandbox = Sandbox::new()
        .agent("touch sneaky")
        .job(
            "steps.a = { role = 'reader', prompt = 'Go' }\nsteps.b = { gate = 'Go?', needs = 'a' }",
        )
        .git();
    let warning = "sneaky changed while a was at work";
    sandbox
        .run(&["run", "job"])
        .code(3)
        .stderr_has(&format!("Warning: {warning}"))
        .stdout_has(warning);
}

#[test]
fn a_collision_with_the_users_edit_keeps_both_versions() {
    let sandbox = writer(
        "edit = ['a', 'b']",
        "echo agent > a; echo agent > b; echo user > $SANDBOX/project/b",
    )
    .file("b", "old\n")
    .git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("b changed meanwhile, so nothing landed");
    assert!(!sandbox.exists("a") && sandbox.read("b") == "user\n");
    sandbox
        .run(&["diff", "work"])
        .code(0)
        .stdout_has("-old\n+agent\n");
}

#[test]
fn a_failed_writers_work_is_kept_for_the_retry_and_hidden_from_dependents() {
    let sandbox = writer(
        "edit = 'log'\n[steps.after]\nneeds = 'work'\nrun = 'test ! -e log'",
        "echo $FLOW_ATTEMPT >> log; exit 1",
    )
    .git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("work: patches/work.1.patch");
    sandbox.run(&["resume"]).code(1);
    sandbox
        .run(&["resume", "--answer", "work=skip"])
        .code(0)
        .stdout_has("work: patches/work.2.patch");
    assert!(
        sandbox
            .read(sandbox.run_dir().join("patches/work.2.patch"))
            .contains("+1\n+2\n")
    );
    sandbox
        .run(&["clean"])
        .code(0)
        .stderr_has("work that never landed")
        .stdout_has("Removed 0 runs");
    sandbox
        .run(&["clean", "--yes"])
        .code(0)
        .stdout_is("Removed 1 run\n");
}

#[test]
fn a_killed_writer_finds_its_work_again() {
    let sandbox = writer(
        "edit = 'log'",
        "echo $FLOW_ATTEMPT >> log; touch $SANDBOX/wrote; [ $FLOW_ATTEMPT = 2 ] || await never",
    )
    .git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it has written", || sandbox.exists("../wrote"));
    flow.signal(Signal::KILL);
    flow.wait();
    sandbox
        .run(&["report"])
        .code(0)
        .stdout_has("Work that has not landed");
    sandbox.sh("git gc --quiet --prune=now");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.read("log"), "1\n2\n");
}

#[test]
fn no_repo_no_commit_and_a_subfolder_all_work() {
    for (prepare, folder) in [
        ("true", "."),
        ("mkdir .git ../.git", "."),
        ("git init -q; git add deep", "."),
        ("git init -q; git add .; git commit -qm One", "deep"),
    ] {
        let sandbox = writer("edit = 'deep'", "echo new >> deep/file").file("deep/file", "old\n");
        sandbox.sh(prepare);
        sandbox.run(&["-C", folder, "run", "job"]).code(0);
        assert_eq!(sandbox.read("deep/file"), "old\nnew\n");
        sandbox.run(&["undo"]).code(0);
        assert_eq!(sandbox.read("deep/file"), "old\n");
    }
}

#[test]
fn undo_keeps_later_edits_or_refuses_whole() {
    let sandbox = writer("", "sed -i.old s/^1$/one/ list; rm list.old; touch new")
        .file("list", "1\n2\n3\n4\n5\n")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox.write("list", "uno\n2\n3\n4\n5\n");
    sandbox
        .run(&["undo"])
        .code(1)
        .stderr_has("nothing was undone")
        .stderr_has("in list;");
    assert!(sandbox.exists("new"));
    sandbox.write("list", "one\n2\n3\n4\nfive\n");
    sandbox.run(&["undo"]).code(0);
    assert_eq!(
        (sandbox.read("list").as_str(), sandbox.exists("new")),
        ("1\n2\n3\n4\nfive\n", false)
    );
}

#[test]
fn a_second_writing_run_is_told_which_is_in_its_way_until_that_pauses() {
    let sandbox = writer(
        "[steps.gate]\ngate = 'Go?'",
        "touch $SANDBOX/started; await go",
    )
    .git();
    let mut first = sandbox.spawn(&["run", "job"]);
    first.wait_until("it works", || sandbox.exists("../started"));
    let id = sandbox.status()["id"].as_str().unwrap().to_owned();
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has(&format!("run {id} is changing"));
    sandbox.write("../go", "");
    first.wait().code(3);
    sandbox
        .run(&["run", "job"])
        .code(3)
        .stderr_has(&format!("{id} (paused)"));
}

#[test]
fn an_ignored_file_that_a_step_was_told_to_write_is_not_dropped_in_silence() {
    let sandbox = writer("edit = 'out.log'", "echo x > out.log")
        .file(".gitignore", "*.log")
        .git();
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("git ignores out.log, so what work wrote there does not land");
}
