//! What a worktree is given, what stays in it between steps and runs, and what its criteria see.

use crate::files::writer;
use crate::support::{Sandbox, Signal};
use indoc::indoc;

const WORKTREES: &str = "../home/.cache/flow/worktrees";

/// A project whose one package is installed as a workspace's is: by a link, and a script that names the checkout.
fn with_dependencies(sandbox: Sandbox) -> Sandbox {
    let sandbox = sandbox
        .file(".gitignore", "node_modules/\n")
        .file("package.json", "{}\n")
        .file("lib/word", "old\n")
        .file("node_modules/other/index.js", "installed\n")
        .git();
    let tool = format!("cat {}/lib/word", sandbox.project().display());
    sandbox.sh("ln -s ../lib node_modules/lib");
    sandbox.script("node_modules/.bin/word", &tool)
}

#[test]
fn dependencies_are_copies_that_lead_to_the_worktrees_code() {
    let accept = "accept = { run = 'cat node_modules/lib/word; node_modules/.bin/word; word; cat $WORD', contains = 'new\\nnew\\nnew\\nnew' }";
    let agent = "echo new > lib/word; echo harmed > node_modules/other/index.js";
    let sandbox = with_dependencies(writer(
        &format!("edit = 'lib'\nrework = 0\n{accept}"),
        agent,
    ));
    let path = format!(
        "{}:{}",
        sandbox.path("node_modules/.bin").display(),
        sandbox.path("../bin").display()
    );
    let word = sandbox.path("lib/word").display().to_string();
    let sandbox = sandbox.env("PATH", &path).env("WORD", &word);
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.sh("cat lib/word node_modules/other/index.js"),
        "new\ninstalled\n"
    );
}

#[test]
fn a_warm_worktree_has_todays_dependencies_its_cache_and_nothing_else_of_earlier_steps() {
    let agent = indoc! {"
        { pwd; ls -i node_modules/.bin/word README; cat node_modules/*/index.js; ls -A . build; } > $SANDBOX/seen.$FLOW_RUN 2>&1
        cp $SANDBOX/seen.$FLOW_RUN $SANDBOX/seen
        mkdir -p build gen/deep; touch build/cached gen/deep/left; chmod a-w gen/deep
        echo harmed > node_modules/other/index.js; echo rejected > lib/word; exit 1
    "};
    let sandbox = with_dependencies(
        writer("edit = 'lib'", agent)
            .config("workspace.cache = 'build'")
            .file("README", ""),
    );
    let sandbox = sandbox.unprivileged();
    sandbox.sh("printf 'build/\\ngen/\\n' >> .gitignore");
    sandbox.run(&["run", "job"]).code(1);
    let first = sandbox.read("../seen");
    sandbox.write("node_modules/plus/index.js", "added\n");
    sandbox.run(&["run", "job"]).code(1);
    let second = sandbox.read("../seen");
    assert!(
        first.lines().take(3).eq(second.lines().take(3)),
        "it moved, or was copied again:\n{first}{second}"
    );
    assert!(
        second.contains("installed\nadded\n")
            && second.contains("cached")
            && !second.contains("gen"),
        "{second}"
    );
}

#[test]
fn only_the_files_that_flow_changes_get_a_new_time() {
    let agent = "[ ! -e build/stamp ] || find a b -newer build/stamp > $SANDBOX/newer; echo rejected > a; mkdir -p build; touch build/stamp; exit 1";
    let sandbox = writer("edit = 'a'", agent)
        .config("workspace.cache = 'build'")
        .file(".gitignore", "build/")
        .file("a", "")
        .file("b", "")
        .git();
    sandbox.run(&["run", "job"]).code(1);
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.read("../newer"), "a\n");
}

fn slots(sandbox: &Sandbox) -> Vec<String> {
    let names = sandbox.sh(&format!("ls {WORKTREES}/*"));
    names.lines().map(String::from).collect()
}

#[test]
fn few_worktrees_stay_and_doctor_and_clean_know_them() {
    let agent =
        "touch $SANDBOX/in-$$; until [ $(ls $SANDBOX | grep -c in-) -ge 6 ]; do sleep 0.05; done";
    let items: Vec<String> = (1..=6)
        .map(|item| format!("{{ edit = '{item}' }}"))
        .collect();
    let sandbox = writer(&format!("for_each = [{}]", items.join(", ")), agent).git();
    sandbox.run(&["run", "job", "-j", "6"]).code(0);
    let kept = slots(&sandbox);
    assert_eq!(kept.len(), 4);
    sandbox.run(&["doctor"]).stdout_has("4 worktrees");

    sandbox.sh(&format!("touch -t 202001010000 {WORKTREES}/*/{}", kept[3]));
    sandbox.run(&["run", "job", "-j", "1"]).code(0);
    assert_eq!(slots(&sandbox), kept[..3]);
    sandbox
        .run(&["clean"])
        .code(0)
        .stdout_is("Removed 2 runs and 3 worktrees\n");
    assert_eq!(sandbox.sh(&format!("ls {WORKTREES}")), "");
}

#[test]
fn a_worktree_with_unfinished_work_is_neither_reused_nor_expired() {
    let agent = "if [ -e $SANDBOX/wrote ]; then cat log > $SANDBOX/found; else echo first > log; touch $SANDBOX/wrote; await never; fi; true";
    let sandbox = writer("edit = 'log'", agent).git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it has written", || sandbox.exists("../wrote"));
    flow.signal(Signal::KILL);
    flow.wait();
    let crashed = sandbox.status()["id"].as_str().unwrap().to_owned();
    sandbox.sh(&format!("touch -t 202001010000 {WORKTREES}/*/*"));
    sandbox.run(&["run", "job", "another"]).code(0);
    assert_eq!(sandbox.read("../found"), "");
    sandbox.run(&["resume", &crashed]).code(0);
    assert_eq!(sandbox.read("log"), "first\n");
}

#[test]
fn worktrees_with_unfinished_work_do_not_count_among_the_four_that_are_kept() {
    let sandbox = writer("edit = 'log'", "echo more >> log").git();
    sandbox.run(&["run", "job"]).code(0);
    let run = sandbox.run_dir();
    sandbox.sh(&format!(
        "cd {WORKTREES}/*; mv * 0; for slot in 1 2 3 4 5 6 7 8; do mkdir $slot; touch $slot/.lock; done
        for slot in 0 1 2 3; do printf %s '{}' > $slot/.owner; done",
        run.display()
    ));
    sandbox.run(&["run", "job", "again"]).code(0);
    let slots = sandbox.sh(&format!("cd {WORKTREES}/*; echo *"));
    assert_eq!(slots, "0 1 2 3 4 5 6 7\n");
}

#[test]
fn a_pipe_in_the_place_of_a_worktree_fails_the_step() {
    let agent = "place=$PWD; cd /; rm -rf \"$place\"; mkfifo \"$place\"";
    let sandbox = writer("edit = 'a'", agent).git();
    let failed = sandbox.run(&["run", "job"]).code(1);
    failed.says("something keeps deleting the run's worktrees");
}

#[test]
fn agents_files_and_what_worktreeinclude_lists_come_along() {
    let sandbox = writer(
        "edit = 'a'",
        "find . -type f ! -path './.git/*' ! -path './.flow/*' | LC_ALL=C sort > $SANDBOX/files",
    )
    .file(".gitignore", "CLAUDE.local.md\n.claude/\n*.env\nsecrets/\n")
    .file(".worktreeinclude", "\u{feff}# For tests\r\ntest.env\r\n")
    .git();
    for ignored in [
        "api/CLAUDE.local.md",
        ".claude/settings.local.json",
        ".claude/skills/a/SKILL.md",
        ".claude/worktrees/a/b",
    ] {
        sandbox.write(ignored, "");
    }
    sandbox.sh("mkdir secrets; touch api/test.env live.env secrets/key");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.read("../files"),
        "./.claude/settings.local.json\n./.claude/skills/a/SKILL.md\n./.gitignore\n./.worktreeinclude\n./api/CLAUDE.local.md\n./api/test.env\n"
    );
}

#[test]
fn a_link_takes_a_copys_place_and_is_warned_of_if_it_leads_back() {
    let sandbox = with_dependencies(
        writer("edit = 'lib'", "test -L node_modules").config("workspace.link = 'node_modules'"),
    );
    let outcome = sandbox.run(&["run", "job"]).code(0);
    let before_the_agent = outcome.stderr.split("work: worker").next().unwrap();
    assert!(
        before_the_agent.contains("the linked node_modules leads back into the checkout"),
        "{outcome:?}"
    );

    // The warm worktree still has the link, and nothing may be written through it.
    let sandbox = sandbox
        .config("")
        .agent("test ! -L node_modules && rm -r node_modules");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .never_says("leads back");
    assert_eq!(sandbox.sh("node_modules/.bin/word"), "old\n");
}

#[test]
fn gits_own_variables_never_reach_a_worktree() {
    let sandbox = writer("edit = 'a'\nrework = 0", "echo new > a; git add --all").git();
    let git_dir = sandbox.path(".git").display().to_string();
    let sandbox = sandbox
        .env("GIT_DIR", &git_dir)
        .env("GIT_INDEX_FILE", &format!("{git_dir}/index"));
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("files were staged");
    assert_eq!(sandbox.sh("git status --porcelain"), "");
}

#[test]
fn an_ignored_file_is_set_aside_named_in_the_miss_and_back_for_the_rework() {
    let agent = indoc! {"
        if [ $FLOW_ATTEMPT = 1 ]; then mkdir src/lib; echo true > src/lib/util.sh; echo '. src/lib/util.sh' > src/main.sh
        else mv src/lib src/tools; echo '. src/tools/util.sh' > src/main.sh; mkdir src/lib; echo built > src/lib/out; fi
    "};
    let sandbox = writer(
        "edit = 'src/**'\naccept = { run = 'sh src/main.sh' }",
        agent,
    )
    .file(".gitignore", "lib/")
    .file("src/main.sh", "")
    .git();
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("work: src/lib. See patches/work.ignored.");
    assert!(
        sandbox
            .read("../work.2.brief")
            .contains("It ran without src/lib, which git ignores")
    );
    assert_eq!(sandbox.sh("sh src/main.sh; ls src"), "main.sh\ntools\n");
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("patches/work.ignored/src/lib/out")),
        "built\n"
    );
}

#[test]
fn a_new_file_in_an_ignored_folder_with_tracked_files_is_set_aside_too() {
    let sandbox = writer(
        "edit = 'lib'\nrework = 0\naccept = { run = 'cat lib/old lib/new' }",
        "touch lib/new",
    )
    .file("lib/old", "")
    .git();
    sandbox.write(".gitignore", "lib/");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("It ran without lib/new,");
}

#[test]
fn the_rules_as_the_attempt_leaves_them_decide_but_the_users_ignored_files_stay() {
    let agent = "if [ $FLOW_ATTEMPT = 1 ]; then mkdir new; echo work > new/a; echo new/ >> .gitignore; else : > .gitignore; echo agent > secret; fi";
    let sandbox = writer("edit = '**'\naccept = { run = 'cat new/a' }", agent)
        .file(".gitignore", "secret\n")
        .git();
    sandbox.write("secret", "mine\n");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.sh("cat new/a secret"), "work\nmine\n");
}

#[test]
fn an_ignored_file_that_a_criterion_names_stays_with_a_warning() {
    let accept = "accept = [{ run = 'cat out/report' }, { file = 'out/report' }]";
    let sandbox = writer(
        &format!("edit = '**'\n{accept}"),
        "mkdir out; touch out/report",
    )
    .file(".gitignore", "out/")
    .git();
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("git ignores out/report, so what work wrote there does not land");
    assert!(!sandbox.exists("out"));
}

#[test]
fn only_so_much_of_what_was_set_aside_is_kept() {
    let agent =
        "touch a; echo small > small.out; dd if=/dev/zero of=large.out bs=1 count=1 seek=70000000";
    let sandbox = writer("edit = '**'", agent)
        .file(".gitignore", "*.out")
        .git();
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("the ignored large.out of work is not kept");
    assert_eq!(
        sandbox.sh("ls .flow/runs/*/patches/work.ignored"),
        "small.out\n"
    );
}

#[test]
fn the_next_step_never_sees_an_ignored_file_of_a_failed_one() {
    for setup in ["", "workspace.setup = 'mkdir -p gen; touch gen/made'"] {
        let steps = indoc! {r#"
            steps.a = { run = "mkdir -p gen; touch gen/ok; false", edit = "a", on_failure = "continue" }
            steps.b = { needs = "a", run = "ls gen > $SANDBOX/seen; true", edit = "b" }
        "#};
        let sandbox = Sandbox::new()
            .job(&format!("{setup}\n{steps}"))
            .file(".gitignore", "gen/")
            .git();
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(
            sandbox.read("../seen"),
            if setup.is_empty() { "" } else { "made\n" }
        );
    }
}

#[test]
fn a_formatters_edits_are_part_of_the_work_and_earlier_criteria_see_them() {
    let accept = "accept = [{ run = 'cat a >> $SANDBOX/seen' }, { run = 'echo tidy > a; echo tidy > b; touch report' }]";
    for edit in ["edit = 'a'", ""] {
        let sandbox = writer(&format!("{edit}\n{accept}"), "echo messy > a")
            .file("b", "messy\n")
            .git();
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(sandbox.sh("cat ../seen a"), "messy\ntidy\ntidy\n");
        assert_eq!(
            (sandbox.read("b") == "tidy\n", sandbox.exists("report")),
            (edit.is_empty(), edit.is_empty())
        );
        sandbox
            .run(&["diff"])
            .stdout_has("+tidy")
            .never_says("messy");
        sandbox.run(&["undo"]).code(0).stdout_is("removed  a\n");
    }
}

#[test]
fn a_hint_of_what_a_worktree_lacks_leaves_out_what_cannot_matter() {
    let sandbox = writer(
        "edit = 'a'\nrework = 0\naccept = { run = 'false' }",
        "touch a",
    )
    .file(".gitignore", ".pytest_cache\n__pycache__\n.env")
    .git();
    sandbox.sh("mkdir .pytest_cache __pycache__; touch .pytest_cache/a __pycache__/a");
    sandbox.run(&["run", "job"]).code(1).never_says("lacks");
    sandbox.write(".env", "");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("lacks the ignored .env.");
}

#[test]
fn a_reader_stores_no_copy_of_a_large_file_and_leaves_no_record_of_the_repo() {
    let sandbox = Sandbox::new()
        .agent("find $FLOW_RUN_DIR -type f -size +1000 > $SANDBOX/large")
        .job("steps.look = { role = 'reader', prompt = 'Look' }");
    sandbox.sh("dd if=/dev/zero of=tracked bs=1 count=1 seek=9000000 2>&1");
    let sandbox = sandbox.git();
    sandbox.sh("cp tracked untracked");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("../large"), "");
    assert!(
        !sandbox.run_dir().join("snapshots").exists() && !sandbox.run_dir().join("blobs").exists()
    );
}

#[test]
fn a_large_file_that_is_appended_to_lands_and_is_undone() {
    for edit in ["edit = 'large'", ""] {
        let sandbox = writer(edit, "echo x >> large").git();
        let before = sandbox
            .sh("dd if=/dev/zero of=large bs=1 count=1 seek=9000000 2>/dev/null; cksum large");
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(sandbox.sh("tail -c 2 large"), "x\n");
        sandbox
            .run(&["diff"])
            .code(0)
            .stdout_has("\"large\" has changed, and cannot be shown");
        sandbox.run(&["undo"]).code(0);
        assert_eq!(sandbox.sh("cksum large"), before);
    }
}

#[test]
fn a_dependency_that_cannot_be_copied_is_named_and_costs_no_attempt() {
    let sandbox = with_dependencies(writer(
        "edit = 'lib'",
        "echo $FLOW_ATTEMPT >> $SANDBOX/attempts",
    ));
    let sandbox = sandbox.unprivileged();
    sandbox.sh("chmod a-r node_modules/other/index.js");
    let named = format!(
        "cannot give the worktree a copy of {}",
        sandbox.path("node_modules").display()
    );
    sandbox.run(&["run", "job"]).code(1).stdout_has(&named);
    sandbox.sh("chmod u+r node_modules/other/index.js");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(
        (
            sandbox.steps().as_str(),
            sandbox.read("../attempts").as_str()
        ),
        ("work:done", "1\n")
    );
    assert!(!sandbox.read("../work.1.brief").contains("comes back"));
}

#[test]
fn nothing_else_that_would_not_land_lets_a_criterion_pass() {
    for (agent, needed) in [
        ("mkdir logs", "logs"),
        (
            "mkdir -p src/target; touch src/target/mod.rs",
            "src/target/mod.rs",
        ),
        (": > .gitignore; touch mine", "mine"),
    ] {
        let step = format!(
            "role = 'worker', prompt = 'Go', rework = 0, accept = {{ run = 'test -e {needed}' }}"
        );
        for steps in [
            format!("steps.work = {{ {step}, edit = '**' }}"),
            "steps.outer = { playbook = 'inner', edit = '**' }".into(),
        ] {
            let inner = format!("roles.worker.tools = ['edit']\nsteps.work = {{ {step} }}");
            let sandbox = Sandbox::new()
                .agent(agent)
                .job(&steps)
                .playbook("inner", &inner);
            let sandbox = sandbox
                .file(".gitignore", "target\nmine")
                .file("Cargo.toml", "")
                .file("mine", "")
                .git();
            sandbox
                .run(&["run", "job"])
                .code(1)
                .stdout_has(&format!("not met: `test -e {needed}` passes"));
        }
    }
}

#[test]
fn a_fixture_or_committed_dependencies_are_files_like_any_others() {
    let sandbox = writer(
        "edit = '**'",
        "mkdir fixture; touch fixture/pyvenv.cfg fixture/data node_modules/new",
    )
    .file("node_modules/.package-lock.json", "")
    .git();
    sandbox.run(&["run", "job"]).code(0);
    assert!(sandbox.exists("fixture/data") && sandbox.exists("node_modules/new"));
}

#[test]
fn a_link_with_a_whole_path_leads_into_the_worktree() {
    let sandbox = writer(
        "edit = '**'",
        "echo new > current/a; cat $SANDBOX/project/lib/a > $SANDBOX/meanwhile; rm current",
    );
    let sandbox = sandbox.file("lib/a", "old\n").git();
    sandbox.sh("ln -s $PWD/lib current");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.sh("cat ../meanwhile lib/a; ls"), "old\nnew\nlib\n");
}

#[test]
fn a_variable_that_names_what_the_worktree_lacks_stays_as_it_is() {
    let sandbox = writer("edit = 'a'", "echo $OPTIONS $SHARED > $SANDBOX/seen")
        .file(".gitignore", "key")
        .file("key", "")
        .git();
    let root = sandbox.project().display().to_string();
    let (options, shared) = (format!("--key={root}/key"), format!("{root}/../shared"));
    let sandbox = sandbox.env("OPTIONS", &options).env("SHARED", &shared);
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("../seen"), format!("{options} {shared}\n"));
}

#[test]
fn a_virtualenv_of_any_name_and_depth_names_the_worktree() {
    let packages = "api/sandpit/lib/python3.12/site-packages";
    let files = [
        "api/sandpit/bin/activate".to_owned(),
        format!("{packages}/app.pth"),
        format!("{packages}/app.egg-link"),
        format!("{packages}/__editable___app_finder.py"),
        format!("{packages}/app-1.dist-info/direct_url.json"),
    ];
    let show = format!(
        "cat {}; echo $VIRTUAL_ENV; echo $PYTHONPATH",
        files.join(" ")
    );
    let sandbox = writer("edit = 'a'", &format!("{{ pwd; {show}; }} > $SANDBOX/seen"))
        .file(".gitignore", "sandpit/\n")
        .file("api/src/app.py", "")
        .file("api/sandpit/pyvenv.cfg", "")
        .git();
    let checkout = sandbox.project().display().to_string();
    for file in &files {
        sandbox.write(file, format!("{checkout}/api/src\n"));
    }
    let sandbox = sandbox
        .env("VIRTUAL_ENV", &format!("{checkout}/api/sandpit"))
        .env("PYTHONPATH", &format!("/opt:{checkout}/api/src"));
    let own = sandbox.sh(&show);
    sandbox.run(&["run", "job"]).code(0);

    let seen = sandbox.read("../seen");
    let (worktree, seen) = seen.split_once('\n').unwrap();
    assert_ne!(worktree, checkout);
    assert_eq!(seen, own.replace(&checkout, worktree));
    assert_eq!(sandbox.sh(&show), own);
}
