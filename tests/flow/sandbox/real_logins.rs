//! The real agent programs with a subscription login, whose refresh tokens work once.

use crate::support::model::{Hold, Model, Move};
use crate::support::{Agent, Issuer, Sandbox, wait_until};

const TWO_READERS: &str =
    "steps.a = { role = 'reader', prompt = 'Go' }\nsteps.b = { role = 'reader', prompt = 'Go' }";
const TWO_WRITERS: &str = "steps.a = { role = 'worker', prompt = 'Go', edit = 'a' }\n\
                           steps.b = { role = 'worker', prompt = 'Go', edit = 'b' }";
const RUN: [&str; 3] = ["run", "job", "--sandbox"];
const PAST: u64 = 1000;
const FUTURE: u64 = 4_000_000_000_000;

fn logged_in(agent: Agent, model: &Model, expiry: u64) -> (Issuer, Sandbox) {
    let mut issuer = Issuer::start(model);
    if expiry == PAST {
        issuer.expire();
    }
    let sandbox = Sandbox::new()
        .bubblewrap()
        .config("sandbox.env = ['npm_config_*']")
        .job(TWO_READERS)
        .git();
    let sandbox = issuer.log_in(sandbox, agent, expiry);
    (issuer, sandbox)
}

#[track_caller]
fn assert_one_refresh(issuer: &Issuer, sandbox: &Sandbox, agent: Agent) {
    let login = sandbox.read(Issuer::login_file(agent));
    assert!(
        login.contains("access-1") && login.contains("refresh-1"),
        "{login}"
    );
    assert_eq!((issuer.refreshes(), issuer.reuses()), (1, 0));
}

fn two_runs_share_one_refresh(agent: Agent) {
    let model = Model::start();
    let (issuer, sandbox) = logged_in(agent, &model, PAST);
    let hold = Hold::default();
    model.when("in step ", [Move::say("Done.").held(&hold)]);
    let mut runs = [sandbox.spawn(&RUN), sandbox.spawn(&RUN)];
    runs[0].wait_until("all four agents work at once", || {
        assert_eq!(issuer.reuses(), 0);
        model.requests("a").len() == 2 && model.requests("b").len() == 2
    });
    hold.release();
    for run in runs {
        run.wait().code(0);
    }
    assert_one_refresh(&issuer, &sandbox, agent);
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn claude_agents_of_two_runs_share_one_refresh() {
    two_runs_share_one_refresh(Agent::Claude);
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn codex_agents_of_two_runs_share_one_refresh() {
    two_runs_share_one_refresh(Agent::Codex);
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn opencode_agents_share_one_refresh() {
    let model = Model::start();
    let (issuer, sandbox) = logged_in(Agent::Opencode, &model, PAST);
    model.when("in step ", [Move::say("Done.")]);
    sandbox.run(&RUN).code(0);
    assert_one_refresh(&issuer, &sandbox, Agent::Opencode);
}

fn agents_carry_on_when_their_token_expires_as_they_work(agent: Agent) {
    let model = Model::start();
    let (issuer, sandbox) = logged_in(agent, &model, FUTURE);
    let sandbox = sandbox.job(TWO_WRITERS);
    let hold = Hold::default();
    for step in ["a", "b"] {
        let work = agent.shell(&format!("echo early work | tr a-z A-Z | tee {step}"));
        model.step(step, [work.held(&hold), Move::say("Done.")]);
    }
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("both agents work", || {
        model.requests("a").len() + model.requests("b").len() == 2
    });
    issuer.expire();
    hold.release();
    flow.wait().code(0);
    assert_one_refresh(&issuer, &sandbox, agent);
    assert_eq!(sandbox.steps(), "a:done b:done");
    for step in ["a", "b"] {
        assert_eq!(sandbox.read(step), "EARLY WORK\n");
        assert!(model.last_request(step).mentions("EARLY WORK"));
    }
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn claude_agents_carry_on_when_their_token_expires() {
    agents_carry_on_when_their_token_expires_as_they_work(Agent::Claude);
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn codex_agents_carry_on_when_their_token_expires() {
    agents_carry_on_when_their_token_expires_as_they_work(Agent::Codex);
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn a_refresh_outlasts_a_kill_of_flow() {
    let agent = Agent::Claude;
    let model = Model::start();
    let (issuer, sandbox) = logged_in(agent, &model, PAST);
    let hold = Hold::default();
    issuer.hold_answers(&hold);
    model.when("in step ", [Move::say("Done.")]);
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("the refresh token is used up", || issuer.refreshes() == 1);
    assert!(flow.kill());
    hold.release();
    wait_until("the user has the new token", || {
        (sandbox.read(Issuer::login_file(agent))).contains("refresh-1")
    });
    sandbox.run(&["resume"]).code(0);
    assert_one_refresh(&issuer, &sandbox, agent);
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn agents_share_a_refresh_that_the_users_own_claude_code_has_begun() {
    let agent = Agent::Claude;
    let model = Model::start();
    let (issuer, sandbox) = logged_in(agent, &model, PAST);
    let hold = Hold::default();
    issuer.hold_answers(&hold);
    model.when("", [Move::say("Done.")]);
    let mut own = sandbox.start(sandbox.command("claude").args(["-p", "Hello"]), b"");
    own.wait_until("it refreshes", || issuer.refreshes() == 1);
    // These are the locks that flow takes, so a release that renames them must fail here.
    assert!(sandbox.exists("../home/.claude/.oauth_refresh.lock"));
    assert!(sandbox.exists("../home/.claude.lock"));
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("both agents have been refused", || {
        let logs = sandbox.sh("cat .flow/runs/*/logs/*.log || true");
        logs.matches("needs a new token").count() >= 2
    });
    hold.release();
    own.wait().code(0).stdout_has("Done.");
    flow.wait().code(0);
    assert_one_refresh(&issuer, &sandbox, agent);
}
