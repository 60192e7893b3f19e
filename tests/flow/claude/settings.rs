//! The user's own settings, where flow starts the program somewhere else than they would.

use super::{failures, read, shell, write};
use crate::conformance::homes::{SERVER, server};
use crate::support::Sandbox;
use crate::support::model::{INPUT_TOKENS, Model, Move};
use serde_json::{Value, json};

const ISOLATED: &str =
    "workspace.isolation = 'always'\nsteps.work = { role = 'worker', prompt = 'Go' }";
const IN_PLACE: &str =
    "workspace.isolation = 'never'\nsteps.work = { role = 'worker', prompt = 'Go' }";

fn denying(rules: &[&str]) -> String {
    json!({"permissions": {"deny": rules}}).to_string()
}

/// Writes what the program keeps about the checkout at `path`.
fn remember(sandbox: &Sandbox, path: &str, state: Value) {
    let path = sandbox.path(path);
    let state = json!({"projects": {path.to_str().unwrap(): state}});
    sandbox.write("../home/.claude.json", state.to_string());
}

fn play(model: &Model, moves: impl IntoIterator<Item = Move>) {
    model.step("work", moves.into_iter().chain([Move::say("Done.")]));
}

/// Each file, and whether the rules of `with_denials` keep it from a program started at the root.
const FILES: [(&str, bool); 12] = [
    (".env", true),
    ("web/.env", true),
    ("top", true),
    ("web/lib/top", false),
    ("web/keys/a", true),
    ("config/secret", true),
    ("web/lib/config/secret", false),
    ("asked", true),
    ("a.pem", true),
    ("named", true),
    ("web/deep", true),
    ("open", false),
];

fn with_denials(model: &Model) -> Sandbox {
    let sandbox = Sandbox::new().claude(model);
    let named = format!("Read(/{})", sandbox.path("named").display());
    let deep = format!("Read(/{})", sandbox.path("../**/deep").display());
    let elsewhere = json!(sandbox.path("../elsewhere"));
    let local = json!({"permissions": {"deny": ["Read(config/secret)"], "ask": ["Read(asked)"]}});
    for (path, _) in FILES {
        sandbox.write(path, "Text");
    }
    sandbox
        .file(".gitignore", "settings.local.json")
        .file(
            ".claude/settings.json",
            denying(&["Read(./.env)", "Read(/top)", "Read(keys/**)"]),
        )
        .file(
            ".claude/settings.local.json",
            format!("\u{feff}{local}\r\n"),
        )
        .file(
            "../elsewhere/settings.json",
            denying(&["Read(*.pem)", "Read(/open)", &named, &deep]),
        )
        .config(&format!(
            "providers.claude.env.CLAUDE_CONFIG_DIR = {elsewhere}"
        ))
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn every_form_of_denial_holds_wherever_the_agent_starts() {
    for isolation in ["never", "always"] {
        for (dir, root) in [("", "."), ("dir = 'web'", "..")] {
            let model = Model::start();
            let job = format!(
                "workspace.isolation = '{isolation}'\n[steps.work]\nrole = 'worker'\nprompt = 'Go'\n{dir}"
            );
            let sandbox = with_denials(&model).job(&job).git();
            let own = FILES.map(|(path, _)| read(format!("{root}/{path}").into()));
            let checkouts = FILES.map(|(path, _)| read(sandbox.path(path)));
            play(&model, own.into_iter().chain(checkouts));
            sandbox.run(&["run", "job"]).code(0);

            let paths = FILES.iter().cycle().map(|(path, _)| *path);
            let seen: Vec<_> = paths.zip(failures(&model.last_request("work"))).collect();
            assert_eq!(seen, [FILES, FILES].concat(), "{job}");
        }
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn another_repo_keeps_its_own_denials() {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .file("../api/.env", "Secret")
        .file("../api/open", "Text")
        .file("../api/.claude/settings.json", denying(&["Read(./.env)"]))
        .config("repos.api.path = '../api'")
        .job(&format!(
            "{IN_PLACE}\nsteps.other = {{ run = 'true', repo = 'api' }}"
        ))
        .git();
    sandbox.sh("git init --quiet ../api");
    play(
        &model,
        ["../api/.env", "../api/open"].map(|path| read(sandbox.path(path))),
    );
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(failures(&model.last_request("work")), [true, false]);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_worktree_reads_what_the_checkout_grants_only_if_that_is_trusted() {
    for (job, is_trusted) in [
        (IN_PLACE, true),
        (IN_PLACE, false),
        (ISOLATED, true),
        (ISOLATED, false),
    ] {
        let model = Model::start();
        let grants =
            json!({"allow": ["Edit", "Read(~/notes)"], "additionalDirectories": ["../docs"]});
        let sandbox = Sandbox::new()
            .claude(&model)
            .file("../home/notes", "Text")
            .file("../docs/page", "Text")
            .file(
                ".claude/settings.json",
                json!({"permissions": grants}).to_string(),
            )
            .job(job)
            .git();
        remember(
            &sandbox,
            "../project",
            json!({"hasTrustDialogAccepted": is_trusted}),
        );
        let moves = [
            read(sandbox.path("../home/notes")),
            read(sandbox.path("../docs/page")),
            write(sandbox.path("../docs/new"), "x"),
        ];
        play(&model, moves);
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(
            failures(&model.last_request("work")),
            [!is_trusted, !is_trusted, true],
            "{job}"
        );
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_worktree_has_what_is_kept_above_the_checkout_and_for_its_main_one() {
    let model = Model::start();
    let job = "workspace.isolation = 'always'
        steps.work = { role = 'worker', prompt = 'Go', tools = ['shell', 'mcp:added', 'mcp:above'] }";
    let sandbox = Sandbox::new()
        .claude(&model)
        .file("../server.sh", SERVER)
        .file("../code/CLAUDE.md", "Mind the house style")
        .job(job)
        .git()
        .file(".claude/settings.local.json", denying(&["Bash(touch:*)"]));
    sandbox.sh("git worktree add --quiet ../code/branch");
    let servers = |name: &str| json!({"mcpServers": {name: server(&sandbox, name)}});
    remember(&sandbox, "../project", servers("added"));
    sandbox.write("../code/.mcp.json", servers("above").to_string());
    let ping = |name| Move::call(&format!("mcp__{name}__ping"), json!({}));
    play(
        &model,
        [ping("added"), ping("above"), shell("touch denied")],
    );

    sandbox.run(&["-C", "../code/branch", "run", "job"]).code(0);
    let request = model.last_request("work");
    assert_eq!(failures(&request), [false, false, true]);
    assert!(request.mentions("Mind the house style"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_server_that_is_switched_off_in_the_checkout_is_off_in_a_worktree() {
    for list in ["disabledMcpServers", "disabledMcpjsonServers"] {
        let model = Model::start();
        let sandbox = Sandbox::new().claude(&model).file("../server.sh", SERVER);
        let servers = json!({"mcpServers": {"off": server(&sandbox, "off")}});
        let job = "workspace.isolation = 'always'
            steps.work = { role = 'reader', prompt = 'Go', tools = 'mcp:off' }";
        let sandbox = sandbox
            .file(".mcp.json", servers.to_string())
            .job(job)
            .git();
        remember(&sandbox, "../project", json!({list: ["off"]}));
        play(&model, []);

        sandbox
            .run(&["run", "job"])
            .code(1)
            .says("no working MCP server named `off`");
        assert!(!sandbox.exists("../off.started"), "{list}");
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn flow_approves_a_dot_file_in_scope_and_nothing_else() {
    let model = Model::start();
    let rules = json!({"permissions": {"ask": ["Edit(.husky/asked)", "Bash(rm:*)"], "deny": ["Edit(.husky/denied)"]}});
    let job = "workspace.isolation = 'never'
        steps.work = { role = 'worker', prompt = 'Go', protect = '.vscode' }";
    let sandbox = Sandbox::new()
        .claude(&model)
        .file("../home/.claude/settings.json", rules.to_string())
        .file("../outside", "Text")
        .file(".npmrc", "old")
        .job(job)
        .git();
    let edit = json!({"file_path": ".npmrc", "old_string": "old", "new_string": "new"});
    let refused = [
        ".husky/asked",
        ".husky/denied",
        ".vscode/settings.json",
        ".git/hooks/pre-commit",
        ".claude/settings.local.json",
        ".claude/hooks/start",
        ".mcp.json",
    ];
    let mut moves = vec![read(".npmrc".into()), Move::call("Edit", edit)];
    moves.extend(refused.map(|path| write(path.into(), "{}")));
    moves.extend([shell("rm .npmrc"), read(sandbox.path("../outside"))]);
    play(&model, moves);

    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        failures(&model.last_request("work")),
        [&[false; 2][..], &[true; 9]].concat()
    );
    assert_eq!(
        sandbox.sh("git status --porcelain; cat .npmrc"),
        " M .npmrc\nnew"
    );
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_skill_gives_no_tool_that_the_role_lacks() {
    let model = Model::start();
    let skill =
        "---\ndescription: Tidy\nallowed-tools: Bash, Write\n---\nTidy up !`touch $SANDBOX/ran`";
    let sandbox = Sandbox::new()
        .claude(&model)
        .file(".claude/skills/tidy/SKILL.md", skill)
        .job("steps.work = { role = 'reader', prompt = 'Go', tools = ['read', 'skills'] }")
        .git();
    let load = Move::call("Skill", json!({"skill": "tidy"}));
    play(
        &model,
        [
            load,
            shell("touch $SANDBOX/ran"),
            write("written".into(), "x"),
        ],
    );

    sandbox.run(&["run", "job"]).code(0);
    let request = model.last_request("work");
    assert!(request.mentions("Tidy up"));
    assert_eq!(failures(&request), [false, true, true]);
    assert!(!sandbox.exists("../ran"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_skill_with_a_conversation_of_its_own_is_held_to_max_turns() {
    let model = Model::start();
    let skill = "---\ndescription: Dig\ncontext: fork\n---\nDig deep";
    let sandbox = Sandbox::new()
        .claude(&model)
        .file(".claude/skills/dig/SKILL.md", skill)
        .job("steps.work = { role = 'reader', prompt = 'Go', tools = ['shell', 'skills', 'edit'], max_turns = 3 }")
        .git();
    play(&model, [Move::call("Skill", json!({"skill": "dig"}))]);
    let digging = (0..50).map(|turn| shell(&format!("echo {turn}")));
    model.when("", digging.chain([Move::say("Dug.")]));

    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("ran out of turns (max_turns = 3)");
    let tokens = sandbox.status()["input_tokens"].as_u64().unwrap();
    assert!(tokens >= 3 * INPUT_TOKENS, "{tokens}");
}

#[test]
fn the_blueprint_says_what_cannot_be_kept() {
    let answer = r#"echo '{"type":"result","subtype":"success","result":"Done"}'"#;
    let sandbox = Sandbox::new()
        .stand_in("claude", answer)
        .job(ISOLATED)
        .git();
    sandbox.run(&["run", "job"]).code(0).never_says("`claude` ");

    let settings = json!({"permissions": {"additionalDirectories": [".."]}});
    sandbox.write(".claude/settings.local.json", settings.to_string());
    sandbox.write(".claude/settings.json", "{ // Mine\n}");
    remember(
        &sandbox,
        "../project",
        json!({"hasClaudeMdExternalIncludesApproved": true}),
    );
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has(".claude/settings.json and any denial in it")
        .stderr_has("among your `additionalDirectories`")
        .stderr_has("does not follow a guide's @import");
}
