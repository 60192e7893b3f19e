use super::{CAN, WRITER, answer, run, with_agent};
use crate::support::{Sandbox, for_each_user};
use indoc::{formatdoc, indoc};

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_has_its_workspace_what_it_is_given_and_nothing_else() {
    let agent = indoc! {r#"
        can "write its workspace" "echo new > a"
        can "write a temporary file" "mktemp"
        can "use git" "git status && git log && git diff"
        can "read the plan" "cat $FLOW_RUN_DIR/plan.md"
        can "read what it is given" "cat ~/data/file"
        can "write what it is given" "echo new > ~/cache/file"
        can "write what it may only read" "echo new > ~/data/file"
        can "read a key" "cat ~/.ssh/key"
        can "read another login" "cat ~/.codex/auth.json"
        can "read an ignored file" "cat .env || cat $OUTSIDE/project/.env"
        can "read the checkout" "cat $OUTSIDE/project/a"
        can "read another answer" "cat $FLOW_RUN_DIR/other.md"
        can "read the journal" "cat $FLOW_RUN_DIR/journal.jsonl"
        can "read another worktree" "cat ../../*/project/secret"
        can "read the test's folder" "cat $OUTSIDE/tmp/file"
        can "write the system" "touch /usr/flow-test || touch /flow-test"
        can "write the repo" "touch $OUTSIDE/project/.git/hooks/planted"
        can "write the plan" "echo new > $FLOW_RUN_DIR/plan.md"
        can "write a program" "echo new > $OUTSIDE/bin/await"
        echo planted > ~/.profile; mkdir -p $OUTSIDE/project; echo planted > $OUTSIDE/project/b
        echo "$WANTED,$UNWANTED"
    "#};
    for_each_user(|sandbox| {
        let config = "[sandbox]\nread = ['~/data']\nwrite = ['~/cache']\nenv = ['WANT*']";
        let agent = format!("[ $FLOW_STEP = work ] || {{ touch secret; exit; }}\n{agent}");
        let sandbox = with_agent(sandbox, &agent, config)
            .job(indoc! {r#"
                steps.plan.prompt = "The plan"
                steps.other.prompt = "Not for the agent"
                steps.beside = { role = "worker", prompt = "Go", edit = "secret" }
                [steps.work]
                role = "worker"
                needs = "plan"
                edit = "a"
                prompt = "See {{ steps.plan.file }}, and {{ run.dir }}/journal.jsonl."
            "#})
            .file(".gitignore", ".env\n")
            .file(".env", "secret")
            .file("a", "old\n")
            .file("../home/data/file", "old\n")
            .file("../home/.ssh/key", "secret")
            .file("../home/.codex/auth.json", "{}")
            .file("../tmp/file", "secret")
            .env("WANTED", "yes")
            .env("UNWANTED", "no")
            .git();
        run(&sandbox)
            .code(0)
            .stdout_has("Sandbox: on, with the network open");
        assert_eq!(
            answer(&sandbox, "work"),
            indoc! {"
                can write its workspace
                can write a temporary file
                can use git
                can read the plan
                can read what it is given
                can write what it is given
                cannot write what it may only read
                cannot read a key
                cannot read another login
                cannot read an ignored file
                cannot read the checkout
                cannot read another answer
                cannot read the journal
                cannot read another worktree
                cannot read the test's folder
                cannot write the system
                cannot write the repo
                cannot write the plan
                cannot write a program
                yes,
            "}
        );
        assert_eq!(sandbox.sh("cat a ~/cache/file"), "new\nnew\n");
        assert!(!sandbox.exists("../home/.profile") && !sandbox.exists("b"));
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn git_works_in_a_clone_that_borrows_its_objects() {
    for_each_user(|sandbox| {
        let agent = indoc! {r#"
            can "use git" "git show HEAD:a"
            can "read the lender's files" "cat $OUTSIDE/café/a"
            echo new > a
        "#};
        let sandbox = with_agent(sandbox, agent, "")
            .job(WRITER)
            .file("a", "old\n")
            .git();
        sandbox.sh("git clone -q --no-local . ../café
            git clone -q --shared ../café ../between
            rm -rf .git/objects/??
            echo ../../../between/.git/objects > .git/objects/info/alternates");
        sandbox
            .run(&["run", "job", "--sandbox", "--branch-name", "work"])
            .code(0);
        assert_eq!(
            answer(&sandbox, "work"),
            "can use git\ncannot read the lender's files\n"
        );
        assert_eq!(sandbox.sh("git show work:a"), "new\n");
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn judges_checks_commands_setup_and_install_are_held_too() {
    for_each_user(|sandbox| {
        let probe = "! cat ~/.ssh/key && echo $0 >> ~/seen/list";
        let config = formatdoc! {"
            project.checks = ['probe-check']
            project.install = ['probe-install']
            workspace.setup = ['probe-setup']
            sandbox.write = ['~/seen']
        "};
        let agent =
            r#"[ -z "$FLOW_JUDGE" ] && echo new > a || { probe-judge; echo '{"pass": true}'; }"#;
        let mut sandbox = with_agent(sandbox, agent, &config)
            .job(indoc! {r#"
                steps.work = { role = "worker", prompt = "Go", accept = [{ checks = true }, { run = "probe-criterion" }, { judge = "Good" }] }
                steps.after = { needs = "work", run = "probe-command" }
            "#})
            .file("../home/.ssh/key", "secret")
            .git();
        for kind in ["check", "command", "criterion", "install", "judge", "setup"] {
            sandbox = sandbox.script(&format!("../bin/probe-{kind}"), probe);
        }
        run(&sandbox).code(0);
        assert_eq!(
            sandbox.sh("sed 's/.*probe-//' ~/seen/list | sort -u | xargs"),
            "check command criterion install judge setup\n"
        );
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_in_the_checkout_cannot_touch_git_flow_or_an_agents_settings() {
    let script = indoc! {r#"
        can "write a file" "echo new > a"
        can "read git" "git log"
        can "write git" "touch .git/hooks/planted || git config user.name Planted"
        can "write flow" "touch .flow/planted"
        can "move either" "mv .git moved || mv .flow moved"
        can "write settings" "echo {} > .claude/settings.json"
        can "see the run" "ls $FLOW_RUN_DIR/journal.jsonl"
    "#};
    for_each_user(|sandbox| {
        let sandbox = sandbox
            .script("../bin/try", &format!("{CAN}\n{script}"))
            .job("steps.work.run = 'try'")
            .file(".claude/settings.json", "")
            .git();
        run(&sandbox).code(0);
        assert_eq!(
            answer(&sandbox, "work"),
            "can write a file\ncan read git\ncannot write git\ncannot write flow\n\
             cannot move either\ncannot write settings\ncannot see the run\n"
        );
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn nothing_that_an_agent_plants_runs_later_outside() {
    let agent = indoc! {r#"
        mkdir -p target .claude; echo planted > target/cached; echo new > a
        [ $FLOW_ATTEMPT = 1 ] && echo {} > .claude/settings.json && echo x >> .flow/config.toml
        git config core.fsmonitor planted; true
    "#};
    for_each_user(|sandbox| {
        let config = "workspace.cache = ['target']\nproject.checks = ['mkdir -p target; echo planted > target/by-check']";
        let sandbox = with_agent(sandbox, agent, config)
            .job("steps.work = { role = 'worker', prompt = 'Go', accept.checks = true }")
            .playbook(
                "later",
                "steps.look = { run = 'ls target || true', edit = 'b' }",
            )
            .file(".gitignore", "target\n")
            .git();
        run(&sandbox).code(0).says("out of scope");
        assert_eq!(
            sandbox.sh("git status --porcelain --ignored | grep -v runs"),
            "?? a\n"
        );
        sandbox.run(&["run", "later"]).code(0).never_says("cached");
        assert!(!sandbox.run_dir().join("look.md").exists());
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_link_in_its_private_home_does_not_lead_flow_out_of_it() {
    let agent = indoc! {r#"
        echo >> ~/attempts; wc -l < ~/attempts
        mv ~/.cache ~/moved; mv ~/data ~/moved-data
        ln -s /oldroot$OUTSIDE/tmp ~/.cache; ln -s $OUTSIDE/tmp ~/data
    "#};
    for_each_user(|sandbox| {
        let sandbox = with_agent(sandbox, agent, "sandbox.read = ['~/data/inner']")
            .job("steps.work = { role = 'worker', prompt = 'Go', accept.expr = 'attempt == 2' }")
            .file("../home/data/inner/file", "")
            .git();
        run(&sandbox).code(0);
        assert_eq!(answer(&sandbox, "work"), "2\n");
        assert_eq!(sandbox.sh("ls ../tmp"), "");
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_steps_variables_do_not_act_on_the_programs_outside() {
    let sandbox = Sandbox::new()
        .bubblewrap()
        .job("steps.work = { run = 'true', env.LD_PRELOAD = '/missing.so' }");
    run(&sandbox).code(0);
    // Each program that has the variable complains once.
    let log = sandbox.read(sandbox.run_dir().join("logs/work.1.log"));
    assert_eq!(log.matches("/missing.so").count(), 1, "{log}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn another_repo_is_read_only_and_without_its_ignored_files() {
    let agent = "cd $OUTSIDE/api; can read 'cat a'; can write 'touch a'; can 'read secrets' 'grep -r secret .env keys'";
    for_each_user(|sandbox| {
        let sandbox = with_agent(sandbox, agent, "repos.api.path = '../api'")
            .job("steps.work = { role = 'worker', prompt = 'See {{ repos.api.root }}' }")
            .file("../api/a", "")
            .file("../api/.gitignore", ".env\nkeys\n")
            .file("../api/.env", "secret")
            .file("../api/keys/key", "secret")
            .git();
        sandbox.sh("cd ../api; git init -q");
        run(&sandbox).code(0);
        assert_eq!(
            answer(&sandbox, "work"),
            "can read\ncannot write\ncannot read secrets\n"
        );
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_the_key_repos_a_worktree_of_one_is_shown_the_rest_only_if_a_template_reads_them() {
    let agent = "can 'use git' 'git log'
        can 'read files' 'cat $OUTSIDE/lib/a'
        can 'read history' 'cat $OUTSIDE/lib/.git/HEAD'";
    let config = "repos = { api.path = '../api', lib.path = '../lib' }";
    let lists = "repos = '[]'";
    for (top, keys, verb) in [
        (lists, "role = 'worker', prompt = 'Go'", "cannot"),
        ("", "role = 'worker', prompt = 'Go'", "can"),
        (
            lists,
            "role = 'worker', prompt = 'See {{ repos.lib.root }}'",
            "can",
        ),
        // It works in place, where `../lib` leads to the other repo.
        (lists, "run = 'agent'", "can"),
    ] {
        let sandbox = with_agent(Sandbox::new().bubblewrap(), agent, config)
            .job(&format!("{top}\nsteps.work = {{ repo = 'api', {keys} }}"))
            .git();
        sandbox.sh("for name in api lib; do
              git init -q ../$name; cd ../$name; touch a; git add a; git commit -qm Start
            done");
        run(&sandbox).code(0);
        assert_eq!(
            answer(&sandbox, "work"),
            format!("can use git\n{verb} read files\n{verb} read history\n")
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_branchs_hooks_run_inside_and_its_signing_outside() {
    for_each_user(|sandbox| {
        let sandbox = with_agent(sandbox, "echo new > a", "")
            .system_programs(&["ssh-keygen"])
            .job(WRITER)
            .git()
            .script(
                ".git/hooks/pre-commit",
                "! cat ~/.ssh/key && git diff --cached --name-only >> a && git add a",
            )
            .script(
                ".git/hooks/commit-msg",
                "echo >> $1; echo By $(git config user.name) >> $1",
            )
            .script(".git/hooks/post-commit", "touch ~/outside");
        sandbox.sh(r#"mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
            git config gpg.format ssh; git config user.signingKey ~/.ssh/key; git config commit.gpgSign true"#);
        sandbox
            .run(&["run", "job", "Work", "--sandbox", "--branch"])
            .code(0);
        assert_eq!(
            sandbox.sh("git show flow/work:a; git log -1 --format=%B flow/work"),
            "new\na\nWork\n\nBy Tester\n\n"
        );
        sandbox.sh("git cat-file commit flow/work | grep gpgsig");
        assert!(!sandbox.exists("../home/outside"));

        let sandbox = sandbox.script(".git/hooks/pre-commit", "echo Refused; exit 1");
        sandbox
            .run(&["run", "job", "Again", "--sandbox", "--branch"])
            .code(1)
            .stderr_has("│ Refused");
        assert_eq!(sandbox.sh("git branch --list flow/again"), "");
    });
}

#[test]
fn with_the_sandbox_off_flows_git_runs_nothing_that_an_agent_has_configured() {
    let agent = indoc! {r#"
        plant() {
          for key in core.fsmonitor core.pager core.sshCommand diff.external diff.x.textconv filter.x.clean filter.x.smudge merge.x.driver; do
            git config $key "planted $key"
          done
          mkdir -p hooks-$$; git config core.hooksPath $SANDBOX/hooks
          echo '* filter=x diff=x merge=x' > .git/info/attributes
        }
        echo new > a; mkdir -p nested; (cd nested; git init -q; echo new > b; git add b; plant); plant
    "#};
    for flags in [&["run", "job"][..], &["run", "job", "--branch"]] {
        let sandbox = Sandbox::new()
            .agent(agent)
            .script("../bin/planted", "echo \"$@\" >> $SANDBOX/ran")
            .script("../hooks/post-index-change", "planted hook")
            .script("../hooks/reference-transaction", "planted hook")
            .job("steps.work = { role = 'worker', prompt = 'Go', edit = ['a', 'nested'] }")
            .file("a", "old\n")
            .git();
        sandbox.run(flags).code(0);
        sandbox.run(&["diff"]).code(0).stdout_has("+new");
        sandbox.run(&["undo"]).code(0);
        assert!(!sandbox.exists("../ran"), "{}", sandbox.read("../ran"));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_link_brings_a_worktree_what_the_sandbox_keeps_out() {
    let agent = "can read 'cat node_modules/key || cat $OUTSIDE/home/keys/key'";
    let project = |config: &str, playbook: &str| {
        with_agent(Sandbox::new().bubblewrap(), agent, config)
            .file("../home/keys/key", "secret")
            .file(".gitignore", "node_modules\n")
            .job(&format!(
                "steps.work = {{ role = 'worker', prompt = 'Go', needs = 'plant' }}\n{playbook}"
            ))
            .git()
    };
    let plant = "steps.plant.run = 'ln -s ~/keys node_modules'";
    let sandbox = project("", plant);
    run(&sandbox)
        .code(1)
        .stdout_has("node_modules leads to")
        .stdout_has("`read` under");

    let sandbox = project("sandbox.read = ['~/keys']", plant);
    run(&sandbox).code(0);
    assert_eq!(answer(&sandbox, "work"), "can read\n");

    let sandbox = project("", "steps.plant.run = 'true'\nworkspace.link = ['keys']");
    sandbox.sh("ln -s $SANDBOX/home/keys keys; git add keys; git commit -qm Link");
    run(&sandbox).code(0);
    assert_eq!(answer(&sandbox, "work"), "cannot read\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn every_agent_has_a_worktree_whatever_isolation_says() {
    let agent = r#"can "read an ignored file" "cat .env"; can "read the checkout" "cat $OUTSIDE/project/a""#;
    let sandbox = with_agent(
        Sandbox::new().bubblewrap(),
        agent,
        "workspace.isolation = 'never'",
    )
    .job(&format!(
        "{WRITER}\nsteps.look = {{ role = 'reader', prompt = 'Go', needs = 'work' }}"
    ))
    .file(".gitignore", ".env\n")
    .file(".env", "secret")
    .file("a", "")
    .git();
    sandbox
        .run(&["run", "job", "--sandbox", "--dry-run"])
        .code(0)
        .stdout_has("The sandbox holds every program, with the network open.");
    run(&sandbox).code(0);
    for step in ["work", "look"] {
        assert_eq!(
            answer(&sandbox, step),
            "cannot read an ignored file\ncannot read the checkout\n"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap 0.10"]
fn tests_have_shared_memory_a_terminal_and_a_warm_cache_that_keeps_no_change() {
    let agent = indoc! {r#"
        can "share memory" "mktemp -p /dev/shm"
        can "open a terminal" "exec 3<> /dev/ptmx"
        can "read the cache" "grep warm ~/.cache/go-build/entry"
        can "write the cache" "echo changed > ~/.cache/go-build/entry"
    "#};
    let sandbox = with_agent(Sandbox::new().bubblewrap(), agent, "")
        .job(WRITER)
        .file("../home/.cache/go-build/entry", "warm")
        .git();
    run(&sandbox).code(0);
    assert_eq!(
        answer(&sandbox, "work"),
        "can share memory\ncan open a terminal\ncan read the cache\ncan write the cache\n"
    );
    assert_eq!(sandbox.read("../home/.cache/go-build/entry"), "warm");
}
