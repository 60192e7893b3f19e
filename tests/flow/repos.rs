//! `flow init`, and work in several repos.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::json;

fn with_siblings(sandbox: Sandbox, names: &[&str]) -> Sandbox {
    for name in names {
        sandbox.write(format!("../{name}/README.md"), name);
        sandbox.sh(&format!(
            "cd '../{name}'; git init -q; git add .; git commit -qm Start"
        ));
    }
    sandbox
}

#[test]
fn init_shows_what_it_would_write_and_takes_over_a_registry() {
    let registry = json!({"version": 1, "projects": [
        {"name": "self", "path": ".", "role": "primary"},
        {"name": "backend", "path": "../api", "role": "dependency", "description": "The \"API\"", "type": "go"},
        {"name": "gone", "path": "../gone"},
    ]});
    let sandbox = Sandbox::new()
        .file("Cargo.toml", "")
        .file(
            ".claude/project-registry.json",
            format!("\u{feff}{registry}"),
        )
        .git();
    let sandbox = with_siblings(sandbox, &["api", "my web"]);
    sandbox
        .run(&["init"])
        .code(2)
        .stdout_has("[repos.backend]")
        .stderr_has("--yes");
    assert!(!sandbox.exists(".flow"));
    sandbox.run(&["init", "--yes"]).code(0);
    insta::assert_snapshot!(sandbox.read(".flow/config.toml"), @r#"
    format = 1

    [project]
    stack = ["cargo"]
    checks = ["cargo test"]

    [repos.backend]
    path = "../api"
    description = 'The "API"'
    stack = ["go"]

    [repos.gone]
    path = "../gone"

    [repos."my web"]
    path = "../my web"
    "#);
    assert!(sandbox.read("AGENTS.md").contains("    cargo test\n"));
}

#[test]
fn init_again_adds_new_siblings_and_keeps_the_users_words() {
    for own in [
        "# Ours\n[project]\nchecks = ['make'] # slow\n\n[repos.old]\npath = '../api'\n",
        "repos = { old.path = '../api' } # slow\n",
    ] {
        let sandbox = with_siblings(
            Sandbox::new().file("README.md", "").config(own).git(),
            &["api", "web"],
        );
        sandbox.run(&["init", "--yes"]).code(0);
        let config = sandbox.read(".flow/config.toml");
        assert!(
            config.contains("# slow")
                && config.contains("\"../web\"")
                && config.matches("../api").count() == 1,
            "{config}"
        );
        sandbox.run(&["init"]).code(0).stderr_has("nothing new");
        assert!(!sandbox.exists("AGENTS.md"));
    }
}

#[test]
fn at_a_terminal_the_user_picks_the_siblings_to_register() {
    for (typed, registered) in [
        ("3, 1\n", "api web"),
        ("none\n", ""),
        ("a\n", "api diary web"),
    ] {
        let sandbox = Sandbox::new()
            .file("README.md", "")
            .file("Cargo.toml", "")
            .git();
        let sandbox = with_siblings(sandbox, &["api", "diary", "web"]);
        let mut terminal = sandbox.in_terminal(&["init"]);
        terminal
            .expect("2  diary")
            .expect("none]: ")
            .press("4\n")
            .expect("from 1 to 3")
            .press(typed);
        assert!(terminal.expect("skip]: ").press("c\n").wait().success());
        let config = sandbox.read(".flow/config.toml");
        let names: Vec<_> = config
            .lines()
            .filter_map(|line| line.strip_prefix("[repos.")?.strip_suffix(']'))
            .collect();
        assert_eq!(names.join(" "), registered);
    }
}

#[test]
fn at_a_terminal_init_is_modified_and_skipped() {
    let sandbox = Sandbox::new()
        .script("../bin/editor", "echo '# Mine' >> \"$1\"")
        .env("EDITOR", "editor");
    let mut terminal = sandbox.in_terminal(&["init"]);
    terminal
        .expect("skip]: ")
        .press("m\n")
        .expect("# Mine")
        .expect("skip]: ")
        .press("c\n")
        .expect("Write AGENTS.md?")
        .press("s\n");
    assert!(terminal.wait().success());
    assert_eq!(
        (
            sandbox.read(".flow/config.toml").as_str(),
            sandbox.exists("AGENTS.md")
        ),
        ("format = 1\n# Mine\n", false)
    );
}

#[test]
fn cross_repo_changes_two_siblings_warns_of_a_third_and_is_undone() {
    let task = |repo: &str| json!({"id": repo, "repo": repo, "goal": "Change it", "accept": ["It has changed"]});
    let design =
        json!({"design": "One word.", "tasks": [task("api"), task("web"), task("mobile")]});
    let agent = indoc! {r#"
        [ -z "$FLOW_JUDGE" ] || exec echo '{"pass": true}'
        [ "$FLOW_STEP" != split ] || exec cat $SANDBOX/design
        echo " $FLOW_ATTEMPT" >> README.md
    "#};
    let sandbox = Sandbox::new()
        .agent(agent)
        .file("../design", design.to_string())
        .file("../web/go.mod", "")
        .config(indoc! {r#"
        repos.api = { path = "../api", checks = "grep -q 'api 1' README.md", description = "The service" }
        repos.web = { path = "../web", checks = "grep -q ' 2' README.md" }
        repos.mobile.path = "../mobile"
    "#})
        .git();
    let sandbox = with_siblings(sandbox, &["api", "web", "stranger"]);

    let outcome = sandbox
        .run(&[
            "run",
            "cross-repo",
            "rename a field",
            "--answer",
            "approval=approve",
        ])
        .code(0);
    outcome
        .stderr_has("the repo `mobile` is not at ../mobile")
        .stderr_has("not registered: stranger")
        .stdout_has("changed README.md, in api (work[api])");
    assert!(
        sandbox
            .steps()
            .ends_with("work[api]:done work[web]:done×2 work[mobile]:skipped")
    );
    assert!(
        sandbox
            .read("../split.1.brief")
            .contains("/api: The service")
    );
    let brief = sandbox.read("../work[web].1.brief");
    assert!(
        brief.contains(&format!(
            "web (go), at {}",
            sandbox.path("../web").display()
        )) && brief.contains("Read first: README.md"),
        "{brief}"
    );
    assert_eq!(
        sandbox.sh("cat ../api/README.md ../web/README.md"),
        "api 1\nweb 1\n 2\n"
    );

    sandbox
        .run(&["undo"])
        .code(0)
        .stdout_has("restored api/README.md")
        .stdout_has("restored web/README.md");
    assert_eq!(
        sandbox.sh("git -C ../api status --porcelain; git -C ../web status --porcelain"),
        ""
    );
}

#[test]
fn nothing_needs_init_and_with_no_repo_in_reach_the_run_goes_on_alone() {
    let job =
        "steps.a = { repo = 'api', run = 'touch here' }\nsteps.b = { needs = 'a', run = 'true' }";
    let sandbox = with_siblings(Sandbox::new().job(job).git(), &["api"]);
    sandbox.run(&["run", "job"]).code(0).stderr_has("flow init");
    assert!(sandbox.exists("../api/here"));

    let sandbox = Sandbox::new().job(job).config("repos.api.path = '../api'");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("goes on in this one alone");
    assert_eq!(sandbox.steps(), "a:skipped b:done");
}
