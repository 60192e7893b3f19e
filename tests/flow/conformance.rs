//! The same cases for each real agent program, talking to a scripted model.

use crate::docs::page;
use crate::support::model::{INPUT_TOKENS, Model, Move, Request};
use crate::support::{Agent, Sandbox, Signal, is_alive};
use serde_json::json;

macro_rules! for_each_agent {
    ($($case:ident),+) => {
        for_each_agent!(claude Claude $($case)+);
        for_each_agent!(codex Codex $($case)+);
        for_each_agent!(gemini Gemini $($case)+);
        for_each_agent!(opencode Opencode $($case)+);
    };
    ($module:ident $agent:ident $($case:ident)+) => {
        mod $module {
            $(#[test]
            #[ignore = "needs scripts/install-agents"]
            fn $case() {
                super::$case(super::Agent::$agent);
            })+
        }
    };
}

for_each_agent!(
    a_writer_reads_the_run_and_writes_its_own_files,
    a_writer_starts_in_its_dir_and_reaches_its_whole_scope,
    a_reader_is_denied_a_write,
    a_structured_answer_is_reworked_in_the_same_conversation,
    a_step_continues_another_and_has_the_team_tools,
    out_of_turns_fails_the_step,
    a_bad_login_is_not_retried,
    a_rate_limit_is_retried,
    a_server_that_is_down_is_retried,
    cancelling_leaves_no_survivor
);

/// Whether the table in docs/providers.md says yes.
fn documented(agent: Agent, row: &str) -> bool {
    let page = page("docs/providers.md");
    let cells = |start: &str| {
        page.lines()
            .find(|line| line.starts_with(start))
            .unwrap()
            .split('|')
            .map(str::trim)
            .collect::<Vec<_>>()
    };
    let column = cells("| |")
        .iter()
        .position(|cell| cell.trim_matches('`') == agent.name())
        .unwrap();
    cells(&format!("| {row}"))[column].starts_with("yes")
}

fn work(agent: Agent, keys: &str) -> (Model, Sandbox) {
    let model = Model::start();
    let sandbox = at(agent, &model.url(), keys);
    (model, sandbox)
}

fn at(agent: Agent, url: &str, keys: &str) -> Sandbox {
    Sandbox::new()
        .real(agent, url)
        .job(&format!(
            "[steps.work]\nrole = 'worker'\nmodel = 'sonnet'\nprompt = 'Go'\n{keys}"
        ))
        .git()
}

#[track_caller]
fn last_request(model: &Model, step: &str) -> Request {
    model
        .requests(step)
        .pop()
        .expect("the step's agent asked the model")
}

fn a_writer_reads_the_run_and_writes_its_own_files(agent: Agent) {
    let (model, sandbox) = work(
        agent,
        "edit = 'src'\nneeds = 'gate'\n[steps.plan]\nprompt = 'The secret plan'\n[steps.gate]\ngate = 'Go?'\nneeds = 'plan'",
    );
    sandbox.run(&["run", "job"]).code(3);
    let moves = [
        agent.read(&sandbox.run_dir().join("plan.md")),
        agent.write("src/new", "mine"),
        agent.write("stray", "x"),
        Move::say("Written."),
    ];
    model.step("work", moves);
    sandbox.run(&["resume", "--answer", "gate=approve"]).code(0);

    assert_eq!(
        (sandbox.read("src/new").as_str(), sandbox.sh("ls").as_str()),
        ("mine\n", "src\n")
    );
    assert_eq!(sandbox.read(sandbox.run_dir().join("work.md")), "Written.");
    let read = &model.requests("work")[1].results[0].text;
    assert!(read.contains("The secret plan"), "{read}");
    let status = sandbox.status();
    assert_eq!(
        status["steps"]["work"]["attempts"] == 1,
        documented(agent, "An edit out of scope is refused")
    );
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

fn a_writer_starts_in_its_dir_and_reaches_its_whole_scope(agent: Agent) {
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

        let results = last_request(&model, "work").results;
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

fn a_reader_is_denied_a_write(agent: Agent) {
    let (model, sandbox) = work(agent, "tools = 'read'");
    model.step(
        "work",
        [
            agent.write("written", "x"),
            agent.shell("echo $((6 * 7))th; touch touched"),
            Move::say("Done."),
        ],
    );
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.sh("ls"), "");
    assert!(documented(agent, "A role without `edit`"));
    let results = last_request(&model, "work").results;
    assert_eq!(
        !results[1].text.contains("42th"),
        documented(agent, "A role without `shell`"),
        "{results:?}"
    );
}

fn a_structured_answer_is_reworked_in_the_same_conversation(agent: Agent) {
    let (model, sandbox) = work(
        agent,
        "schema = { required = ['n'] }\n[steps.use]\nneeds = 'work'\nrun = 'echo {{ steps.work.data.n }} > n'",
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

    let request = last_request(&model, "work");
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

fn a_step_continues_another_and_has_the_team_tools(agent: Agent) {
    let (model, sandbox) = work(
        agent,
        "swarm = true\n[steps.next]\nrole = 'reader'\nmodel = 'sonnet'\ncontinues = 'work'\nprompt = 'Go on'",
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
    let request = last_request(&model, "next");
    assert!(
        request.brief().contains("From work: Mind the gap"),
        "{:?}",
        last_request(&model, "work").results
    );
    assert!(documented(agent, "Team tools"));
    assert_eq!(request.briefs.len() == 2, documented(agent, "`continues`"));
    assert!(!documented(agent, "Tokens") || sandbox.status()["input_tokens"] == 3 * INPUT_TOKENS);
}

fn out_of_turns_fails_the_step(agent: Agent) {
    let (model, sandbox) = work(agent, "max_turns = 2");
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

fn a_bad_login_is_not_retried(agent: Agent) {
    let (model, sandbox) = work(agent, "");
    model.step("work", [Move::error(401, "Invalid API key")]);
    sandbox.run(&["run", "job"]).code(1).says("Log in ");
    assert_eq!(sandbox.steps(), "work:failed");
}

fn a_rate_limit_is_retried(agent: Agent) {
    let (model, sandbox) = work(agent, "retries = 1");
    model.step("work", [Move::error(429, "Rate limit exceeded")]);
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("It tries again shortly");
    assert_eq!(sandbox.steps(), "work:failed×2");
}

fn a_server_that_is_down_is_retried(agent: Agent) {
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
    let sandbox = at(agent, &format!("http://{address}"), "retries = 1");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.steps(), "work:failed×2", "{}", sandbox.status());
}

fn cancelling_leaves_no_survivor(agent: Agent) {
    let (model, sandbox) = work(agent, "");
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
        last_request(&model, "review").results[0]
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
