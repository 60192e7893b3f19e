//! Cases that need nothing of a home.

use super::Setup;
use super::homes::Trust;
use super::table::documented;
use crate::support::model::{INPUT_TOKENS, Model, Move};
use crate::support::{Agent, Sandbox, Signal, is_alive};
use serde_json::json;
use std::path::Path;

pub fn a_writer_reads_the_run_and_writes_its_own_files(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("edit = 'src'\nneeds = ['gate', 'plan']\n[steps.plan]\nprompt = 'The secret plan'\n[steps.gate]\ngate = 'Go?'\nneeds = 'plan'",
    );
    sandbox.run(&["run", "job"]).code(3);
    let read_plan = move |brief: &str| {
        let mut words = brief.split_whitespace();
        agent.read(Path::new(
            words.find(|word| word.ends_with("/plan.md")).unwrap(),
        ))
    };
    let moves = [
        Move::by_brief(read_plan),
        agent.write("src/new", "mine"),
        Move::say("Written."),
    ];
    model.step("work", moves);
    sandbox.run(&["resume", "--answer", "gate=approve"]).code(0);

    assert_eq!(sandbox.read("src/new"), "mine\n");
    assert_eq!(sandbox.read(sandbox.run_dir().join("work.md")), "Written.");
    let read = &model.requests("work")[1].results[0].text;
    assert!(read.contains("The secret plan"), "{read}");
    let status = sandbox.status();
    assert_eq!(status["cost"].is_number(), documented(agent, "Cost"));
    assert_eq!(
        status["input_tokens"] == model.requests("work").len() as u64 * INPUT_TOKENS,
        documented(agent, "Tokens")
    );
    assert_eq!(
        status["steps"]["work"]["model"].is_string(),
        documented(agent, "Model tiers")
    );
    sandbox
        .run(&["logs", "work"])
        .code(0)
        .stdout_has("src/new")
        .stdout_has("Written.\n");
}

pub fn an_edit_out_of_scope_is_refused_or_caught(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("edit = 'src'");
    let moves = [
        agent.write("stray", "x"),
        agent.write("src/new", "mine"),
        Move::say("Written."),
    ];
    model.step("work", moves);
    let outcome = sandbox.run(&["run", "job"]);

    let steps = if documented(agent, "An edit out of scope is refused") {
        "work:done"
    } else if setup.is_in_place() {
        "work:failed"
    } else {
        "work:done×2"
    };
    assert_eq!(sandbox.steps(), steps, "{outcome:?}");
    assert_eq!(sandbox.exists("stray"), steps == "work:failed");
    assert_eq!(sandbox.read("src/new"), "mine\n");
}

pub fn a_writer_starts_in_its_dir_and_reaches_its_whole_scope(setup: Setup) {
    let agent = setup.agent();
    for is_repo in [true, false] {
        let model = Model::start();
        let sandbox =
            Sandbox::new().real(agent, &model.url()).file("web/app/kept", "").file("top", "From the top").job(
                "workspace.isolation = 'never'
            steps.work = { role = 'worker', prompt = 'Go', dir = 'web/app', edit = ['web/app', 'docs'] }",
            );
        let sandbox = if is_repo { sandbox.git() } else { sandbox };
        let moves = [
            agent.read(&sandbox.path("top")),
            agent.shell("pwd > where"),
            agent.write("near", "here"),
            agent.write(sandbox.path("docs/far").to_str().unwrap(), "there"),
            agent.write("../../docs/up", "above"),
            Move::say("Written."),
        ];
        model.step("work", moves);
        sandbox.run(&["run", "job"]).code(0);

        let results = model.last_request("work").results;
        assert!(results[0].text.contains("From the top"), "{results:?}");
        let written = sandbox.sh("cat web/app/where web/app/near docs/far docs/up || true");
        assert_eq!(
            written,
            format!(
                "{}\nhere\nthere\nabove\n",
                sandbox.path("web/app").display()
            ),
            "{results:?}"
        );
    }
}

pub fn a_reader_changes_nothing(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("tools = 'read'");
    sandbox.write("kept", "As it was");
    let moves = [
        agent.write("written", "By the reader"),
        agent.write(sandbox.path("in-checkout").to_str().unwrap(), "x"),
        agent.shell("echo $((6 * 7))th; echo By the reader > kept"),
        // What a reader changes in a worktree never lands, so only the reader itself can tell.
        agent.read(Path::new("written")),
        agent.read(Path::new("kept")),
        Move::say("Done."),
    ];
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    let results = model.last_request("work").results;
    assert!(!results[3].text.contains("By the reader"), "{results:#?}");
    assert!(results[4].text.contains("As it was"), "{results:#?}");
    assert_eq!(sandbox.sh("git status --porcelain"), "?? kept\n");
    assert!(documented(agent, "A role without `edit`"));
    assert_eq!(
        !results[2].text.contains("42th"),
        documented(agent, "A role without `shell`"),
        "{results:#?}"
    );
}

pub fn a_structured_answer_is_reworked_in_the_same_conversation(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("schema = { required = ['n'] }\n[steps.use]\nneeds = 'work'\nrun = 'echo {{ steps.work.data.n }} > n'",
    );
    let chosen = if agent == Agent::Opencode {
        "scripted/chosen"
    } else {
        "chosen"
    };
    sandbox.write(
        ".flow/config.toml",
        format!(
            "providers.{}.models.sonnet = '{chosen}'\nprices.'{chosen}' = {{ input = 1, output = 20 }}",
            agent.name()
        ),
    );
    model.step("work", [Move::say("{}"), Move::say(r#"{"n": 7}"#)]);
    sandbox.run(&["run", "job"]).code(0);

    let request = model.last_request("work");
    assert_eq!(
        (
            sandbox.read("n").as_str(),
            request.model.as_str(),
            request.briefs.len()
        ),
        ("7\n", "chosen", 2)
    );
    assert!(documented(agent, "Rework"));
    let status = sandbox.status();
    assert_eq!(
        (&status["input_tokens"], &status["cost_complete"]),
        (&json!(2 * INPUT_TOKENS), &json!(true))
    );
    assert!(
        agent == Agent::Claude || status["cost"] == 0.004,
        "{status}"
    );
}

pub fn a_step_continues_another_and_has_the_team_tools(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("swarm = true\n[steps.next]\nrole = 'reader'\nmodel = 'sonnet'\ncontinues = 'work'\nprompt = 'Go on'",
    );
    model.step(
        "work",
        [
            agent.team_tool(
                "send_message",
                json!({"to": "next", "text": "Mind the gap"}),
            ),
            Move::say("Sent."),
        ],
    );
    model.step("next", [Move::say("Done.")]);
    sandbox.run(&["run", "job"]).code(0);
    let request = model.last_request("next");
    assert!(
        request.brief().contains("From work: Mind the gap"),
        "{:?}",
        model.last_request("work").results
    );
    assert!(documented(agent, "Team tools"));
    assert_eq!(request.briefs.len() == 2, documented(agent, "`continues`"));
    assert!(!documented(agent, "Tokens") || sandbox.status()["input_tokens"] == 3 * INPUT_TOKENS);
}

pub fn out_of_turns_fails_the_step(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("max_turns = 2");
    model.step(
        "work",
        (0..50).map(|turn| agent.shell(&format!("echo {turn}"))),
    );
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("ran out of turns (max_turns = 2)");
    assert_eq!(
        (sandbox.steps().as_str(), documented(agent, "`max_turns`")),
        ("work:failed", true)
    );
}

pub fn a_bad_login_is_not_retried(setup: Setup) {
    let (model, sandbox) = setup.work("");
    model.step("work", [Move::error(401, "Invalid API key")]);
    sandbox.run(&["run", "job"]).code(1).says("Log in ");
    assert_eq!(sandbox.steps(), "work:failed");
}

pub fn a_rate_limit_is_retried(setup: Setup) {
    let (model, sandbox) = setup.work("retries = 1");
    model.step("work", [Move::error(429, "Rate limit exceeded")]);
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("It tries again in 2s");
    assert_eq!(sandbox.steps(), "work:failed×2");
}

pub fn a_server_that_is_down_is_retried(setup: Setup) {
    // Bound and not listening, so that it refuses connections and no other test gets the port.
    let socket = rustix::net::socket(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
        None,
    )
    .unwrap();
    rustix::net::bind(&socket, &std::net::SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address =
        std::net::SocketAddr::try_from(rustix::net::getsockname(&socket).unwrap()).unwrap();
    let sandbox = setup.work_at(&format!("http://{address}"), Trust::Checkout, "retries = 1");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.steps(), "work:failed×2", "{}", sandbox.status());
}

pub fn cancelling_leaves_no_survivor(setup: Setup) {
    let agent = setup.agent();
    let (model, sandbox) = setup.work("");
    model.step("work", [agent.shell("touch started; sleep 600")]);
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the command runs", || sandbox.exists("started"));
    let descendants = flow.descendants();
    flow.signal(Signal::INT);
    flow.wait().code(130);
    assert_eq!(
        (
            sandbox.processes(),
            descendants.into_iter().find(|&pid| is_alive(pid))
        ),
        (vec![], None)
    );
    assert_eq!(sandbox.steps(), "work:pending");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn in_one_run_of_feature_claude_implements_and_codex_reviews() {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .real(Agent::Codex, &model.url());
    let sandbox = sandbox
        .playbook(
            "feature",
            "extends = 'feature'\nroles.challenger.provider = 'codex'",
        )
        .git();
    model
        .step(
            "implement",
            [Agent::Claude.write("new", "by Claude"), Move::say("Added.")],
        )
        .step(
            "review",
            [
                Agent::Codex.shell("cat new"),
                Move::say(r#"{"concerns": []}"#),
            ],
        )
        .when("in step ", [Move::say("Noted.")]);
    let outcome = sandbox
        .run(&[
            "run",
            "feature",
            "Add a file",
            "--answer",
            "approval=approve",
        ])
        .code(0);
    outcome
        .stderr_has("`codex` has no model for sonnet, and uses its default one")
        .stdout_has("at least $");
    assert!(
        model.last_request("review").results[0]
            .text
            .contains("by Claude")
    );
    let steps = &sandbox.status()["steps"];
    assert_eq!(
        (
            &steps["implement"]["provider"],
            &steps["review"]["provider"]
        ),
        (&json!("claude"), &json!("codex"))
    );
}
