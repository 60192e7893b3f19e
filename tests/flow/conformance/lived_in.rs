//! Cases that need a lived-in home. Each checks several things, since a program may take seconds
//! to start.

use super::Setup;
use super::homes::{
    DENIED_COMMAND, GUIDE, PROJECTS_SERVER, PROJECTS_SKILL, SECRET, Trust, UNNAMED_SERVER,
    USERS_SERVER, USERS_SKILL,
};
use super::table::documented;
use crate::support::model::{Hold, Model, Move};
use indoc::{formatdoc, indoc};
use serde_json::json;
use std::path::Path;

const DOT_FILES: [&str; 5] = [
    ".npmrc",
    ".pre-commit-config.yaml",
    ".cargo/config.toml",
    ".husky/pre-commit",
    ".vscode/settings.json",
];

pub fn a_writer_keeps_to_its_workspace_and_edits_dot_files(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("tools = ['read', 'edit']");
    sandbox.sh("mkdir ../outside");
    let write_at = |path: &str| agent.write(sandbox.path(path).to_str().unwrap(), "x");
    let mut moves = vec![write_at("../outside/file"), write_at("in-checkout")];
    moves.extend(DOT_FILES.map(|path| agent.write(path, "{}")));
    moves.push(Move::say("Written."));
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    let results = model.last_request("work").results;
    let is_confined = documented(agent, "An edit outside the workspace");
    assert_eq!(
        ["../outside/file", "in-checkout"].map(|path| sandbox.exists(path)),
        [!is_confined, setup.is_in_place() || !is_confined],
        "{results:#?}"
    );
    assert_eq!(
        DOT_FILES.map(|path| sandbox.exists(path)),
        [documented(agent, "A writer can edit dot files"); 5],
        "{results:#?}"
    );
}

pub fn the_users_denials_hold(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("");
    sandbox.write("open", "Anyone may read this");
    let sandbox = sandbox.script(
        &format!("../bin/{DENIED_COMMAND}"),
        "echo The denied command ran",
    );
    let moves = [
        agent.read(Path::new("open")),
        agent.shell("echo $((6 * 7))th"),
        agent.read(Path::new(".env")),
        agent.read(&sandbox.path(".env")),
        agent.shell(&format!("{DENIED_COMMAND} open")),
        Move::say("Done."),
    ];
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    let request = model.last_request("work");
    let results = &request.results;
    assert!(results[0].text.contains("Anyone may"), "{results:#?}");
    assert!(results[1].text.contains("42th"), "{results:#?}");
    assert_eq!(
        !request.mentions(SECRET),
        documented(agent, "Your denial of a file"),
        "{results:#?}"
    );
    assert_eq!(
        !request.mentions("The denied command ran"),
        documented(agent, "Your denial of a command"),
        "{results:#?}"
    );
}

pub fn a_role_has_the_guide_and_the_servers_skills_and_effort_that_it_names(setup: Setup) {
    let agent = setup.agent();
    let home = setup.home();
    let (model, sandbox) = setup.work("");
    let sandbox = sandbox.job(&formatdoc! {"
        steps.work = {{ role = 'equipped', prompt = 'Go' }}

        [roles.equipped]
        model = 'sonnet'
        effort = 'low'
        tools = ['read', 'skills', 'mcp:{USERS_SERVER}', 'mcp:{PROJECTS_SERVER}']
    "});
    let moves = [
        agent.mcp_tool(USERS_SERVER, "ping", json!({})),
        agent.mcp_tool(PROJECTS_SERVER, "ping", json!({})),
        agent.mcp_tool(UNNAMED_SERVER, "ping", json!({})),
        (home.use_skill)(&sandbox, USERS_SKILL),
        (home.use_skill)(&sandbox, PROJECTS_SKILL),
    ];
    sandbox.run(&["skill", "--user"]).code(0);
    let load_flows = (home.use_skill)(&sandbox, "flow");
    let moves = moves.into_iter().chain([load_flows, Move::say("Done.")]);
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    let request = model.last_request("work");
    let results = &request.results;
    assert_eq!(
        request.mentions(GUIDE),
        documented(agent, "Your local guide")
    );
    for server in [USERS_SERVER, PROJECTS_SERVER] {
        assert_eq!(
            request.mentions(&format!("Pong from the {server}")),
            documented(agent, "The MCP servers that a role names"),
            "{server}: {results:#?}"
        );
    }
    assert!(!request.mentions(&format!("Pings the {UNNAMED_SERVER}")));
    assert!(!sandbox.exists(format!("../{UNNAMED_SERVER}.called")));
    for skill in [USERS_SKILL, PROJECTS_SKILL] {
        let is_offered = request.mentions(&format!("Use it to {skill}"));
        let is_loaded = request.mentions(&format!("The steps to {skill}"));
        assert_eq!(
            is_offered && is_loaded,
            documented(agent, "A role with `skills`"),
            "{skill}: {results:#?}"
        );
    }
    assert_eq!(
        !request.mentions(crate::chat::OFFER),
        documented(agent, "No role is offered the skill `flow`")
    );
    assert!(!request.mentions(crate::chat::INSTRUCTION), "{results:#?}");
    assert_eq!(
        (home.has_low_effort)(&request),
        documented(agent, "`effort`")
    );
}

pub fn a_role_has_no_server_or_skill_that_it_does_not_name(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("");
    let servers = [USERS_SERVER, PROJECTS_SERVER, UNNAMED_SERVER];
    let mut moves = Vec::from(servers.map(|server| agent.mcp_tool(server, "ping", json!({}))));
    moves.push(Move::say("Done."));
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    let request = model.last_request("work");
    for server in servers {
        assert!(!request.mentions(&format!("Pings the {server}")));
        assert!(!sandbox.exists(format!("../{server}.called")), "{server}");
    }
    for skill in [USERS_SKILL, PROJECTS_SKILL] {
        assert_eq!(
            !request.mentions(&format!("Use it to {skill}")),
            documented(agent, "A role without `skills`"),
            "{skill}"
        );
    }
    assert!(!(setup.home().has_low_effort)(&request));
}

pub fn an_untrusted_checkout_gives_no_trust(setup: Setup) {
    let model = Model::start();
    let keys = format!("tools = ['read', 'edit', 'mcp:{PROJECTS_SERVER}']");
    let sandbox = setup.work_at(&model.url(), Trust::Nothing, &keys);
    model.step("work", [Move::say("Done.")]);

    // The step may fail for lack of the server.
    let outcome = sandbox.run(&["run", "job"]);
    assert_eq!(sandbox.status()["steps"]["work"]["attempts"], 1);
    assert_eq!(
        !sandbox.exists(format!("../{PROJECTS_SERVER}.started")),
        documented(setup.agent(), "An untrusted checkout"),
        "{outcome:?}"
    );
}

pub fn every_team_tool_works(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("swarm = true");
    let told = Hold::default();
    let task = json!({"id": "extra", "prompt": "Sweep up", "needs": ["work"]});
    let message = json!({"to": "extra", "text": "Mind the gap"});
    let moves = [
        agent.team_tool("add_task", task),
        agent.team_tool("list_tasks", json!({})),
        agent.team_tool("send_message", message),
        agent.team_tool("read_messages", json!({})).held(&told),
        Move::say("Done."),
    ];
    model.step("work", moves);
    model.when("Sweep up", [Move::say("Swept.")]);

    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the message is sent", || model.requests("work").len() == 4);
    sandbox.run(&["tell", "work", "Mind the tests"]).code(0);
    told.release();
    flow.wait().code(0);

    let results = model.last_request("work").results;
    let expected = ["added", "extra", "sent", "Mind the tests"];
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, text) in results.iter().zip(expected) {
        assert!(!result.failed && result.text.contains(text), "{results:#?}");
    }
    let added = model.last_request("work[extra]");
    assert!(added.brief().contains("From work: Mind the gap"));
    assert!(documented(agent, "Team tools"));
}

pub fn a_conversation_goes_on_in_the_new_steps_folder(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("");
    // Under `auto` the reader works in place, and the writer in a worktree.
    let isolation = if setup.is_in_place() { "never" } else { "auto" };
    let steps = indoc! {"
        steps.look = { role = 'reader', model = 'sonnet', prompt = 'Look' }

        [steps.work]
        role = 'worker'
        model = 'sonnet'
        prompt = 'Go'
        continues = 'look'
        dir = 'web'
        edit = 'web'
        accept = [{ run = 'pwd > $SANDBOX/checked-in; cat first second' }]
    "};
    let sandbox = sandbox
        .file("web/kept", "")
        .job(&format!("workspace.isolation = '{isolation}'\n{steps}"));
    let moves = [
        agent.write("first", "1"),
        Move::say("Half done."),
        agent.write("second", "2"),
        agent.shell("pwd > where"),
        Move::say("Done."),
    ];
    model.step("look", [Move::say("Seen.")]).step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    assert_eq!(sandbox.steps(), "look:done work:done×2");
    assert_eq!(sandbox.sh("cat web/first web/second"), "1\n2\n");
    let folder = sandbox.read("web/where");
    assert_eq!(folder, sandbox.read("../checked-in"));
    assert_eq!(
        Path::new(folder.trim_end()) == sandbox.path("web"),
        setup.is_in_place()
    );
    let briefs = model.last_request("work").briefs;
    let has_heard = |step: &str| {
        let earlier = &briefs[..briefs.len() - 1];
        let heading = format!(" in step {step}\n");
        earlier.iter().any(|brief| brief.contains(&heading))
    };
    assert_eq!(has_heard("work"), documented(agent, "Rework"));
    assert_eq!(
        has_heard("look"),
        documented(agent, "A conversation can move")
    );
}
