use crate::support::Sandbox;
use indoc::indoc;

const SHIP: &str = indoc! {r#"
    detect.keywords = ["ship"]
    roles.captain = { model = "sonnet", tools = ["read", "edit"] }
    steps.sail = { role = "captain", template = "sail.md", edit = "log" }
    steps.moor = { needs = "sail", run = "echo v1 > moored" }
"#};

/// Commits these files to `../fleet`.
fn publish(sandbox: &Sandbox, files: &[(&str, &str)]) {
    files
        .iter()
        .for_each(|(path, text)| sandbox.write(format!("../fleet/{path}"), text));
    sandbox.sh("cd ../fleet; git init -q; git add .; git commit -qm Release");
}

fn with_fleet() -> Sandbox {
    let sandbox = Sandbox::new().agent("echo \"on $FLOW_MODEL\"").git();
    publish(
        &sandbox,
        &[
            ("playbooks/ship.toml", SHIP),
            ("templates/sail.md", "Sail west"),
        ],
    );
    sandbox
}

#[test]
fn two_repos_share_a_pack_change_what_they_must_and_update_apart() {
    let sandbox = with_fleet()
        .file("../one/.flow/templates/fleet/sail.md", "Sail our way")
        .file(
            "../two/.flow/playbooks/ours.toml",
            "extends = 'fleet/ship'\nroles.captain.model = 'opus'",
        )
        .file(
            "../two/.flow/config.toml",
            "# Our settings\n[limits]\nparallel = 1 # for now\n",
        );
    let flow =
        |repo: &str, args: &[&str]| sandbox.run(&[&["-C", &format!("../{repo}")], args].concat());
    let sails = |repo: &str, playbook: &str| {
        flow(repo, &["run", playbook]).code(0);
        let brief = sandbox.read("../sail.1.brief");
        let goal = brief.lines().find(|line| line.starts_with("Sail")).unwrap();
        format!(
            "{goal} {} {}",
            flow(repo, &["logs", "sail"]).stdout.lines().last().unwrap(),
            sandbox.read(format!("../{repo}/moored")).trim()
        )
    };
    for repo in ["one", "two"] {
        sandbox.sh(&format!("git init -q ../{repo}"));
        let outcome = flow(repo, &["add", "../fleet", "--yes"])
            .code(0)
            .stdout_has(r#"+ playbooks/ship.toml: steps.moor.run = "echo v1 > moored""#);
        outcome
            .stdout_has(r#"roles.captain.tools = ["read","edit"]"#)
            .stdout_has(r#"steps.sail.edit = "log""#);
    }
    assert!(
        sandbox
            .read("../two/.flow/config.toml")
            .starts_with("# Our settings\n[limits]\nparallel = 1 # for now\n")
    );

    publish(
        &sandbox,
        &[
            ("playbooks/ship.toml", &SHIP.replace("v1", "v2")),
            ("templates/sail.md", "Sail east"),
        ],
    );
    assert_eq!(sails("one", "fleet/ship"), "Sail our way on sonnet v1");
    assert_eq!(sails("two", "ours"), "Sail west on opus v1");

    flow("two", &["update"])
        .code(2)
        .stdout_has("- playbooks/ship.toml: steps.moor.run = \"echo v1")
        .never_says("tools")
        .stderr_has("--yes");
    assert_eq!(sails("two", "ours"), "Sail west on opus v1");
    flow("two", &["update", "--yes"])
        .code(0)
        .stdout_has("templates/sail.md");
    assert_eq!(sails("two", "ours"), "Sail east on opus v2");
    assert_eq!(sails("one", "fleet/ship"), "Sail our way on sonnet v1");

    let merged = flow("two", &["show", "ours", "--format", "toml"])
        .code(0)
        .stdout_has("model = \"opus\"  # .flow/playbooks/ours.toml:2");
    merged.stdout_has("role = \"captain\"  # <pack fleet>/playbooks/ship.toml:3");
}

#[test]
fn a_fresh_clone_fetches_the_locked_commit_and_then_works_offline() {
    let sandbox = with_fleet().playbook("own", "steps.a.run = 'true'");
    sandbox
        .run(&["add", "../fleet", "--as", "navy", "--yes"])
        .code(0);
    publish(
        &sandbox,
        &[("playbooks/ship.toml", &SHIP.replace("v1", "v2"))],
    );
    sandbox.sh("rm -rf ../home/.cache; mv ../fleet ../away");
    sandbox
        .run(&["run", "own"])
        .code(0)
        .stderr_has("cannot fetch the pack `navy`");
    sandbox.sh("mv ../away ../fleet");
    for args in [
        &["check"][..],
        &["detect", "ship it"],
        &["show", "navy/ship"],
    ] {
        sandbox
            .run(args)
            .code(2)
            .stderr_has("the pack `navy` has not been fetched");
    }
    sandbox
        .run(&["run", "ship it"])
        .code(0)
        .stderr_has("navy/ship (matched: ship)");
    sandbox.sh("rm -rf ../fleet moored");
    sandbox
        .playbook("outer", "steps.inner.playbook = 'navy/ship'")
        .run(&["run", "outer"])
        .code(0)
        .stdout_has("inner/moor");
}

#[test]
fn a_pack_is_held_at_a_tag_a_branch_or_a_commit() {
    let sandbox = with_fleet();
    let first =
        sandbox.sh("cd ../fleet; git tag -a v1 -m One; git branch release/old; git rev-parse HEAD");
    publish(&sandbox, &[("templates/sail.md", "Sail east")]);
    for rev in ["v1", "release/old", &first[..8]] {
        sandbox
            .run(&["add", &format!("../fleet@{rev}"), "--yes"])
            .code(0);
        sandbox.run(&["update"]).code(0).stderr_has("up to date");
        assert!(sandbox.read(".flow/packs.lock").contains(first.trim()));
    }
    sandbox.write(
        ".flow/config.toml",
        "# Shared\n[packs.fleet]\nurl = '../fleet'\nrev = 'v1' # stable\n",
    );
    sandbox
        .run(&["run", "fleet/ship"])
        .code(2)
        .stderr_has("run `flow update fleet`");
    sandbox.run(&["update", "fleet@main", "--yes"]).code(0);
    assert!(!sandbox.read(".flow/packs.lock").contains(first.trim()));
    assert_eq!(
        sandbox.read(".flow/config.toml"),
        "# Shared\n[packs.fleet]\nurl = '../fleet'\nrev = \"main\" # stable\n"
    );
    sandbox.run(&["list"]).code(0).stdout_has("fleet/ship");
    sandbox.run(&["remove", "fleet"]).code(0);
    sandbox.run(&["list"]).code(0).never_says("fleet");
    assert_eq!(sandbox.read(".flow/config.toml"), "# Shared\n");
}

#[test]
fn a_failed_or_declined_fetch_changes_nothing() {
    let sandbox = with_fleet();
    for (source, message) in [
        ("../nowhere", "cannot fetch"),
        ("../fleet@v9", "no tag, branch or commit `v9`"),
        ("../project", "no playbooks/"),
        ("file://me:secret@/fleet", "password"),
    ] {
        sandbox
            .run(&["add", source, "--yes"])
            .code(2)
            .stderr_has(message)
            .never_says("secret");
    }
    assert_eq!(
        sandbox
            .in_terminal(&["add", "../fleet"])
            .expect("no]: ")
            .press("n\n")
            .wait()
            .code(),
        Some(4)
    );
    assert!(!sandbox.exists(".flow"));
}

#[test]
fn a_packs_files_cannot_reach_outside_it() {
    let sandbox = with_fleet()
        .file("../secret.toml", "steps.a.run = 'true'")
        .playbook("local", "steps.a.run = 'true'");
    let outside = sandbox.path("../secret.toml").display().to_string();
    publish(
        &sandbox,
        &[
            (
                "playbooks/up.toml",
                "extends = '../../../../../../../secret.toml'",
            ),
            (
                "playbooks/inner.toml",
                &format!("steps.a.playbook = '{outside}'"),
            ),
            (
                "playbooks/schema.toml",
                &format!("steps.a = {{ run = 'true', schema = '{outside}' }}"),
            ),
            ("playbooks/nosy.toml", "extends = 'local'"),
        ],
    );
    sandbox.run(&["add", "../fleet", "--yes"]).code(0);
    for name in ["up", "inner", "schema"] {
        sandbox
            .run(&["check", &format!("fleet/{name}")])
            .code(2)
            .stderr_has("leaves the pack")
            .stderr_has(&format!("<pack fleet>/playbooks/{name}.toml:1"));
    }
    sandbox
        .run(&["check", "fleet/nosy"])
        .code(2)
        .stderr_has("unknown playbook `local`");

    let lock = sandbox.read(".flow/packs.lock");
    sandbox.sh("ln -s $SANDBOX/secret.toml ../fleet/playbooks/link.toml");
    publish(&sandbox, &[]);
    sandbox
        .run(&["update", "--yes"])
        .code(2)
        .stderr_has("its link playbooks/link.toml leads out of it");
    assert_eq!(sandbox.read(".flow/packs.lock"), lock);
}

#[test]
fn a_damaged_or_later_lock_is_refused() {
    for (lock, message) in [
        ("format = 2", "upgrade flow"),
        (
            "packs.a = { url = 'x', commit = '../..' }",
            "no commit's id",
        ),
    ] {
        Sandbox::new()
            .file(".flow/packs.lock", lock)
            .run(&["list"])
            .code(2)
            .stderr_has(message)
            .stderr_has("packs.lock:1");
    }
}
