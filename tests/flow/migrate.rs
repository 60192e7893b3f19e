//! Repos that are given by `url`, and the playbook `migrate`.

use crate::docs::{blocks, page};
use crate::support::forge::Gitea;
use crate::support::{Outcome, Sandbox};

/// It only edits a file that has something to replace, and fails while `../fail-REPO` exists.
const AGENT: &str = r#"
    name=$(cat name); echo $name >> $SANDBOX/starts
    if grep -q old code; then echo "new logger$(cat $SANDBOX/suffix 2> /dev/null)" > code
    else echo 'NO CHANGE: nothing is old'; fi
    if [ -e $SANDBOX/fail-$name ]; then echo 'STATUS: failed'; exit; fi
    printf 'Done.\n```commit\nMove %s to the new logger\n```\n' $name"#;

const MIGRATE: [&str; 3] = ["run", "migrate", "new logger"];
const APPROVE: &str = "--answer=approval=approve";

fn url_of(name: &str) -> String {
    format!("[repos.{name}]\nurl = '../remotes/{name}.git'\n")
}

/// A project with a scripted forge, and a bare repo for each name, whose default branch is `trunk`.
fn fleet(names: &[&str], keys: &str) -> Sandbox {
    let config: String = names.iter().map(|name| url_of(name) + keys).collect();
    let sandbox = Sandbox::new().agent(AGENT).forge(&config);
    // The project only holds the configuration, so it needs no remote.
    sandbox.sh("git remote remove origin");
    for name in names {
        sandbox.sh(&format!(
            "git init -q --bare -b trunk ../remotes/{name}.git"
        ));
        push(
            &sandbox,
            name,
            &format!("echo {name} > name; echo old logger > code"),
        );
    }
    sandbox
}

fn push(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.sh(&format!(
        "cd $(mktemp -d); git clone -q $SANDBOX/remotes/{name}.git .
        {script}
        git add -A; git commit -qm Work; git push -q origin HEAD"
    ));
}

fn migrate(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    sandbox.run(&[&MIGRATE, flags].concat())
}

/// Those of `names` that have a pull request, each as often as it has one.
fn proposed(sandbox: &Sandbox, names: &[&str]) -> String {
    let each = |name: &&str| vec![name.to_string(); sandbox.pull_requests(name).len()];
    names.iter().flat_map(each).collect::<Vec<_>>().join(" ")
}

fn starts(sandbox: &Sandbox) -> String {
    sandbox
        .sh("sort ../starts | xargs; rm ../starts")
        .trim()
        .into()
}

fn summary(sandbox: &Sandbox) -> String {
    sandbox.read(sandbox.run_dir().join("summary.txt"))
}

fn clones(sandbox: &Sandbox) -> String {
    let list = "for git in ../home/.cache/flow/clones/*/*/*/.git; do
          [ ! -e $git ] || basename $(dirname $git)
        done | xargs";
    sandbox.sh(list).trim().into()
}

#[test]
fn the_first_change_is_shown_and_revised_and_then_guides_the_rest() {
    let names = ["a", "b", "c", "d"];
    let sandbox = fleet(&names, "checks = ['! grep old code']\n");
    push(&sandbox, "c", "echo none > code");
    migrate(&sandbox, &["--pr", "--set=first=b", "--set=repos=a,b,c"]).says("+new logger");
    assert_eq!(sandbox.status()["status"], "paused");
    assert_eq!(starts(&sandbox), "b");
    let files = "find ../home/.local/state/flow/trees -name name | xargs cat | sort -u | xargs";
    assert_eq!(
        sandbox.sh(files),
        "b\n",
        "only the first repo has a tree yet"
    );

    sandbox.write(
        "../agent.sh",
        sandbox.read("../agent.sh").replace("-q old", "-q logger"),
    );
    sandbox.write("../suffix", " v2");
    sandbox
        .run(&["resume", "--answer=approval=revise:Use v2"])
        .says("+new logger v2");
    assert!(sandbox.read("../first.2.brief").contains("Use v2"));
    sandbox.run(&["resume", APPROVE]).code(0);

    assert!(
        sandbox
            .read("../rest[a].1.brief")
            .contains("-old logger\n    +new logger v2")
    );
    assert_eq!(proposed(&sandbox, &names), "a b");
    let pull = &sandbox.pull_requests("a")[0];
    assert_eq!(
        (&*pull.base, &*pull.title),
        ("trunk", "Move a to the new logger")
    );
    assert!(
        pull.body.contains("`rest[a]`") && !pull.body.contains("`first`"),
        "{pull:?}"
    );
    assert_eq!(
        sandbox.sh("git -C ../remotes/a.git show flow/new-logger:code"),
        "new logger v2\n"
    );
    insta::assert_snapshot!(summary(&sandbox), @"
    | Repo | Result | Files | Pull request |
    |---|---|---|---|
    | b | committed | 1 | https://forge.test/b/pulls/71 |
    | a | committed | 1 | https://forge.test/a/pulls/71 |
    | c | no change needed | 0 |  |
    ");
}

#[test]
fn repos_that_fail_in_different_ways_stop_no_other_and_resume_retries_only_them() {
    let names = [
        "one", "agent", "check", "hook", "push", "forge", "gone", "last",
    ];
    // It passes for the agent, and fails on what the hook adds.
    let check = "checks = ['[ ! -e $SANDBOX/strict-$(cat name) ] || ! grep hooked code']\n";
    let sandbox = fleet(&names, check)
        .script(
            "../hooks/pre-commit",
            "[ ! -e $SANDBOX/strict-$(cat name) ] || { echo hooked >> code; git add code; }
            [ ! -e $SANDBOX/refuse-$(cat name) ] || { echo Not today; exit 1; }",
        )
        .script("../remotes/push.git/hooks/pre-receive", "exit 1")
        .file("../forge/before-open", "[ $repo != forge ]")
        .file("../forge/before-find", "echo $repo >> $SANDBOX/asked");
    sandbox.sh("git config --global core.hooksPath $SANDBOX/hooks
        git -C ../remotes/push.git config core.hooksPath hooks
        cd ..; touch fail-agent refuse-hook strict-check; rm -r remotes/gone.git");

    migrate(&sandbox, &["--pr", APPROVE])
        .code(1)
        .says("the repo `gone` cannot be fetched")
        .says("Not today")
        .says("the work in hook, push, forge could not be delivered");
    assert_eq!(sandbox.status()["status"], "failed");
    assert_eq!(proposed(&sandbox, &names), "one last");
    let table = summary(&sandbox);
    for row in [
        "| agent | failed |",
        "| check | not delivered: ",
        "| hook | not delivered: nothing was committed",
        "| push | not delivered: the commit is not published",
        "| forge | not delivered: cannot open",
        "| gone | not reached |",
        "| last | committed | 1 | https://forge.test/last/pulls/71 |",
    ] {
        assert!(table.contains(row), "{row} is not in {table}");
    }
    for name in ["agent", "check", "hook"] {
        let branches = format!("git -C ../remotes/{name}.git branch --format='%(refname:short)'");
        assert_eq!(sandbox.sh(&branches), "trunk\n");
    }

    sandbox.sh("rm ../starts ../asked");
    sandbox.run(&["resume"]).code(1);
    assert_eq!(starts(&sandbox), "agent hook hook");
    assert_eq!(sandbox.sh("sort -u ../asked | xargs"), "forge\n");

    sandbox.sh(
        "cd ..; rm -r fail-agent strict-check refuse-hook remotes/push.git/hooks forge/before-open",
    );
    sandbox.run(&["resume", "--answer=rest[gone]=skip"]).code(0);
    assert_eq!(starts(&sandbox), "agent");
    assert_eq!(
        proposed(&sandbox, &names),
        "one agent check hook push forge last"
    );
    assert!(!summary(&sandbox).contains("not delivered"));
}

#[test]
fn a_repo_that_cannot_be_reached_fails_the_run_until_it_is_skipped() {
    for gone in ["url = '../remotes/gone.git'", "path = '../gone'"] {
        let sandbox = fleet(&["a", "b"], "");
        let config = sandbox.read(".flow/config.toml");
        sandbox.write(
            ".flow/config.toml",
            format!("{config}[repos.gone]\n{gone}\n"),
        );

        let run = migrate(&sandbox, &["--pr", APPROVE])
            .code(1)
            .says("so any step in it fails")
            .says("the repo `gone` cannot be reached");
        let last_line = run.stdout.lines().last().unwrap();
        assert!(last_line.contains("rest[gone] failed"), "{run:?}");
        assert_eq!(sandbox.status()["status"], "failed");
        assert_eq!(proposed(&sandbox, &["a", "b"]), "a b");
        sandbox.run(&["resume"]).code(1);
        sandbox.run(&["resume", "--answer=rest[gone]=skip"]).code(0);
        assert!(summary(&sandbox).contains("| gone | not reached |"));

        migrate(&sandbox, &["--branch", APPROVE, "--answer=rest[gone]=skip"]).code(0);
        migrate(&sandbox, &["--branch", APPROVE, "--set=repos=a,b"])
            .code(0)
            .never_says("gone");
    }
}

#[test]
fn only_the_repos_that_are_named_are_fetched() {
    let sandbox = fleet(&["a", "b", "c", "d"], "");
    migrate(
        &sandbox,
        &["--branch", APPROVE, "--set=repos=b", "--set=first=d"],
    )
    .code(0)
    .says("Fetching 2 repos");
    assert_eq!(clones(&sandbox), "b d");
    assert_eq!(starts(&sandbox), "b d");
}

#[test]
fn the_repos_of_a_playbook_are_a_list_that_follows_from_its_inputs() {
    for (repos, message) in [
        (
            "run.repos | list",
            "`run` is not known before the run begins",
        ),
        ("inputs.typo", "unknown input `typo`"),
        ("1 + 1", "must give a list of names"),
    ] {
        let sandbox = Sandbox::new().job(&format!("repos = '{repos}'\nsteps.a.run = 'true'"));
        sandbox.run(&["run", "job"]).code(2).says(message);
    }
}

#[test]
fn a_failed_setup_fails_its_repo_alone_and_a_skipped_repo_is_not_committed() {
    let names = ["a", "b", "c", "d"];
    let sandbox = fleet(&names, "");
    let setup = "[workspace]\nsetup = ['[ ! -e name ] || [ ! -e $SANDBOX/broken-$(cat name) ]']\n";
    sandbox.write(
        ".flow/config.toml",
        sandbox.read(".flow/config.toml") + setup,
    );
    sandbox.sh("touch ../broken-b ../fail-c");
    migrate(&sandbox, &["--pr", APPROVE]).code(1);
    assert_eq!(proposed(&sandbox, &names), "a d");
    sandbox.sh("rm ../broken-b");
    sandbox.run(&["resume", "--answer=rest[c]=skip"]).code(0);
    assert_eq!(proposed(&sandbox, &names), "a b d");
}

#[test]
fn each_commit_that_a_hook_has_changed_is_checked_before_it_is_pushed() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let sandbox = fleet(&names, "checks = ['! grep -x e stamp']\n")
        .script("../hooks/pre-commit", "cp name stamp; git add stamp");
    sandbox.sh("git config --global core.hooksPath $SANDBOX/hooks");
    migrate(&sandbox, &["--pr", APPROVE]).code(1);
    assert_eq!(proposed(&sandbox, &names), "a b c d f");
}

#[test]
fn a_failed_test_of_the_whole_delivers_nothing() {
    let playbook =
        "[steps.work]\nrole = 'worker'\nprompt = 'Go'\nrepo = '{{ item.repo }}'\nfor_each = [{ repo = 'a' }, { repo = 'b' }]
        [steps.together]\nneeds = 'work'\nrepo = 'a'\nrun = 'false'";
    let sandbox = fleet(&["a", "b"], "").job(playbook);
    sandbox.run(&["run", "job", "--pr"]).code(1);
    assert_eq!(starts(&sandbox), "a b");
    assert_eq!(proposed(&sandbox, &["a", "b"]), "");
}

#[test]
fn a_clone_is_only_made_for_a_run_that_can_use_it() {
    let sandbox = fleet(&["a", "b"], "").job("steps.a.run = 'true'");
    sandbox.run(&["run", "job", "--branch"]).code(0);
    migrate(&sandbox, &["--pr", "--dry-run"]).code(0);
    sandbox.run(&["doctor"]).says("will clone");
    migrate(&sandbox, &[]).code(2).says("--branch or --pr");
    assert_eq!(clones(&sandbox), "");

    let sandbox = sandbox
        .job("steps.a = { for_each = 'run.repos | list', repo = '{{ item }}', run = 'rm code' }");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("--branch or --pr");
    assert_eq!(
        sandbox.sh("cat ../home/.cache/flow/clones/*/*/a/code"),
        "old logger\n"
    );
    sandbox.run(&["doctor"]).says("cloned in");
    migrate(&sandbox, &["--branch", "--set=repos=a,typo"])
        .code(1)
        .says("typo");
    assert!(!sandbox.exists("../starts"));
}

#[test]
fn runs_that_start_at_once_share_a_clone_and_a_later_one_follows_the_default_branch() {
    let sandbox = fleet(&["a"], "")
        .job("steps.a = { repo = 'a', edit = 'mine', run = 'cat code >> $SANDBOX/seen; echo $FLOW_RUN > mine' }");
    let runs: Vec<_> = (0..4)
        .map(|_| sandbox.spawn(&["run", "job", "--branch"]))
        .collect();
    for run in runs {
        run.wait().code(0);
    }
    let branches = "git -C ../home/.cache/flow/clones/*/*/a for-each-ref refs/heads | wc -l";
    assert_eq!(sandbox.sh(branches).trim(), "4");

    push(&sandbox, "a", "git switch -qc next; echo later > code");
    sandbox.sh("git -C ../remotes/a.git symbolic-ref HEAD refs/heads/next");
    sandbox.run(&["run", "job", "--pr"]).code(0);
    assert_eq!(
        sandbox.read("../seen"),
        "old logger\n".repeat(4) + "later\n"
    );
    assert_eq!(sandbox.pull_requests("a")[0].base, "next");
}

#[test]
fn clean_asks_before_it_removes_a_clone_that_has_been_edited() {
    let sandbox = fleet(&["a", "b"], "");
    migrate(&sandbox, &["--branch", APPROVE]).code(0);
    sandbox.run(&["undo"]).code(0);
    sandbox.sh("cd ../home/.cache/flow/clones/*/*/a; echo mine > notes");
    sandbox.run(&["clean", "--yes"]).code(0).says("2 clones");

    migrate(&sandbox, &["--branch", APPROVE]).code(0);
    sandbox.run(&["undo"]).code(0);
    sandbox.sh("rm -r .flow/runs; cd ../home/.cache/flow/clones/*/*/a; echo mine > notes");
    sandbox.run(&["clean"]).code(0).says("uncommitted");
    assert_eq!(clones(&sandbox), "a");
}

#[test]
fn clean_keeps_a_clone_with_unpushed_commits_and_undo_and_pr_reach_them() {
    let sandbox = fleet(&["a", "b"], "");
    migrate(&sandbox, &["--branch", APPROVE]).code(0);
    sandbox.run(&["undo"]).code(0);
    sandbox.run(&["clean", "--yes"]).code(0).says("2 clones");

    migrate(&sandbox, &["--branch"]);
    sandbox.run(&["clean", "--yes"]).code(0);
    assert_eq!(clones(&sandbox), "a b", "a paused run needs them");
    sandbox.sh("rm -rf ../home/.cache/flow");
    sandbox.run(&["resume", APPROVE]).code(0);
    sandbox.write("../forge/before-find", "[ $repo != b ]");
    sandbox.run(&["pr"]).code(1);
    assert_eq!(proposed(&sandbox, &["a", "b"]), "a");
    sandbox.sh("rm ../forge/before-find");
    sandbox.run(&["pr"]).code(0);
    assert_eq!(proposed(&sandbox, &["a", "b"]), "a b");

    migrate(&sandbox, &["--branch", APPROVE, "--set=repos=b"]).code(0);
    sandbox
        .run(&["clean", "--yes"])
        .code(0)
        .says("never pushed");
    assert_eq!(clones(&sandbox), "b");
}

#[test]
fn a_bad_url_is_refused_at_its_place_and_no_message_has_its_password() {
    for (keys, message) in [
        ("url = '--upload-pack=x'", "for an option"),
        ("url = 'ssh://-oProxyCommand=x/a'", "for an option"),
        ("url = 'ext::sh -c x'", "names a transport"),
        ("url = 'ext://me:hunter2@x'", "names a transport"),
        ("url = ''", "is empty"),
        (
            "url = 'https://me:hunter2@a.test/a'\npath = '.'",
            "both a path and a url",
        ),
        ("url = 'https://me:hunter2@a.test/a", "config.toml:2"),
        ("url = 'x'\n[repos.b]\nurl = 'x'", "has the url of `a`"),
        ("description = 'x'", "has no path or url"),
    ] {
        let sandbox = Sandbox::new().config(&format!("[repos.a]\n{keys}\n"));
        migrate(&sandbox, &[])
            .code(2)
            .says(message)
            .says("config.toml:")
            .never_says("hunter2");
    }
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn each_of_many_repos_on_gitea_gets_a_pull_request() {
    // Twelve are too many for their pull requests to link each other. `benches/run` asks for more.
    let count: usize = std::env::var("FLOW_REPOS").map_or(12, |it| it.parse().unwrap());
    let (sandbox, gitea) = Gitea::start(Sandbox::new().agent(AGENT).git());
    let examples = blocks(&page("docs/forges.md"));
    let forge = examples.iter().find(|(kind, _)| kind == "toml config");
    let mut config = forge.unwrap().1.clone();
    let names: Vec<String> = (1..=count).map(|number| format!("repo{number}")).collect();
    for name in &names {
        let url = gitea.add_private_repo(&sandbox, name);
        sandbox.sh(&format!(
            "cd $(mktemp -d); git init -q; echo {name} > name; echo old logger > code
            git add -A; git commit -qm Start; git push -q {url} main"
        ));
        let url = url.replace("://", "://tester:dummy-password@");
        config += &format!("[repos.{name}]\nurl = '{url}'\nchecks = ['! grep old code']\n");
    }
    let locked = gitea.add_private_repo(&sandbox, "locked");
    config += &format!(
        "[repos.locked]\nurl = '{}'\n",
        locked.replace("://", "://tester:wrong-password@")
    );
    // Only curl has the login file, so git must use that of each url.
    sandbox.sh("mv ../home/.netrc ../netrc");
    sandbox.sh("echo netrc-file = $SANDBOX/netrc > ../home/.curlrc");
    sandbox.write(".flow/config.toml", config);

    migrate(&sandbox, &["--pr", APPROVE, "--answer=rest[locked]=skip"])
        .code(0)
        .says(&format!("in {count} pull requests"))
        .says("the repo `locked` cannot be fetched")
        .never_says("-password");
    for name in &names {
        let pulls = gitea.get_in(&sandbox, name, "pulls");
        assert_eq!(pulls.as_array().unwrap().len(), 1);
        assert_eq!(
            pulls[0]["title"],
            format!("WIP: Move {name} to the new logger")
        );
        assert_eq!(
            gitea.get_in(&sandbox, name, "pulls/1/files")[0]["filename"],
            "code"
        );
    }
    let leaks = "grep -rl -e -password .flow/runs ../*.brief ../home/.cache/flow | grep -v '/.login$' || true";
    assert_eq!(sandbox.sh(leaks), "");
}
