//! The rules by which a login is lent and taken back. A script stands in for bubblewrap, and only
//! gives the agent its private home, so these tests run on any Linux.

use crate::support::{Sandbox, Signal, wait_until};
use indoc::{formatdoc, indoc};
use serde_json::{Value, json};

const BUBBLEWRAP: &str = indoc! {r#"
    while [ "$1" != -- ]; do
        [ "$1" = --bind ] && [ "$3" = "$FLOW_INSIDE_HOME" ] && export FLOW_INSIDE_HOME="$2"
        [ "$1" = --chdir ] && cd "$2"
        shift
    done
    [ "$2" = /run/flow/flow ] || exit 0
    shift 2
    exec "$FLOW_INSIDE_SANDBOX/bin/flow" "$@"
"#};

/// `refresh` uses up the copy's refresh token, or blanks the copy as Claude Code does if another has.
const CLAUDE: &str = indoc! {r#"
    login=~/.claude/.credentials.json
    save() { echo "{\"claudeAiOauth\":{\"accessToken\":\"$1\",\"refreshToken\":\"$2\",\"expiresAt\":$3}}" > $login; }
    answer() { echo '{"type":"result","subtype":"success","result":"Done."}'; exit; }
    refuse() { echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":401,"result":"Expired"}'; exit 1; }
    has() { grep -q "$1" $login; }
    refresh() {
        has refresh-0 || refuse
        echo used >> $SANDBOX/refreshes
        mkdir $SANDBOX/spent || { save '' '' 0; refuse; }
        save access-1 refresh-1 2000
    }
"#};

const LOGIN: &str = "../home/.claude/.credentials.json";
const LOCK: &str = "../home/.claude/.oauth_refresh.lock";
const ONE_AGENT: &str = "steps.a = { role = 'reader', prompt = 'Go' }";
const RUN: [&str; 3] = ["run", "job", "--sandbox"];

fn tokens(number: u32) -> Value {
    json!({"accessToken": format!("access-{number}"), "refreshToken": format!("refresh-{number}"), "expiresAt": 1000 * (number + 1)})
}

fn login(number: u32) -> String {
    json!({"claudeAiOauth": tokens(number)}).to_string()
}

fn project(program: &str, script: &str) -> Sandbox {
    Sandbox::new()
        .script("../bin/bwrap", BUBBLEWRAP)
        .config("sandbox.env = ['SANDBOX']")
        .stand_in(program, script)
        .job(ONE_AGENT)
}

fn with_claude(script: &str) -> Sandbox {
    project("claude", &format!("{CLAUDE}\n{script}")).file(LOGIN, login(0))
}

fn has_waited(sandbox: &Sandbox) -> bool {
    let logs = sandbox.sh("cat .flow/runs/*/logs/*.log || true");
    logs.contains("needs a new token")
}

#[test]
fn agents_of_several_runs_share_one_refresh() {
    let agent = indoc! {"
        touch $SANDBOX/started.$$
        await go
        has access-1 || refresh
        answer
    "};
    let sandbox = with_claude(agent).job(&format!(
        "{ONE_AGENT}\nsteps.b = {{ role = 'reader', prompt = 'Go' }}"
    ));
    let mut runs = [sandbox.spawn(&RUN), sandbox.spawn(&RUN)];
    runs[0].wait_until("four agents run", || {
        sandbox.sh("ls ..").matches("started.").count() == 4
    });
    sandbox.write("../go", "");
    for run in runs {
        run.wait().code(0);
    }
    assert_eq!(sandbox.read("../refreshes"), "used\n");
    assert_eq!(sandbox.read(LOGIN), login(1));
    assert_eq!(sandbox.sh("find .flow -name .credentials.json"), "");
    assert!(!sandbox.exists(LOCK));
}

#[test]
fn an_empty_or_older_token_is_never_taken_back() {
    for left in [
        "save '' '' 0",
        "save access-1 '' 2000",
        "save '' refresh-1 2000",
        "save access-1 refresh-1 999",
        "echo '{' > $login",
        "rm $login",
    ] {
        let sandbox = with_claude(&format!("has refresh-0 || refuse\n{left}\nanswer"));
        sandbox.run(&RUN).code(0);
        assert_eq!(sandbox.read(LOGIN), login(0), "{left}");
    }
}

#[test]
fn an_agent_that_was_not_lent_the_refresh_token_cannot_replace_it() {
    let sandbox = with_claude("save access-1 refresh-1 2000; answer");
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.read(LOGIN), login(0));
}

#[test]
fn a_login_that_cannot_be_refreshed_fails_the_step_and_stays_as_it_was() {
    let sandbox = with_claude("refresh").file("../spent", "");
    sandbox.run(&RUN).code(1).says("claude auth login");
    assert_eq!(sandbox.read("../refreshes"), "used\n");
    assert_eq!(sandbox.read(LOGIN), login(0));
}

#[test]
fn a_running_agent_gets_the_users_new_access_token() {
    let agent =
        "touch $SANDBOX/started; until has access-1; do sleep 0.02; done; has refresh-1 || answer";
    let sandbox = with_claude(agent);
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("the agent runs", || sandbox.exists("../started"));
    sandbox.write(LOGIN, login(1));
    flow.wait().code(0);
}

#[test]
fn an_agent_waits_for_the_users_own_refresh_and_can_be_stopped_meanwhile() {
    let sandbox = with_claude("has access-1 || refresh; answer");
    std::fs::create_dir(sandbox.path(LOCK)).unwrap();
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("the agent waits", || has_waited(&sandbox));
    flow.signal(Signal::INT);
    flow.wait().code(130);

    sandbox.sh("rm -r .flow/runs");
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("the agent waits", || has_waited(&sandbox));
    sandbox.write(LOGIN, login(1));
    flow.wait().code(0);
    assert!(!sandbox.exists("../refreshes") && sandbox.exists(LOCK));
}

#[test]
fn a_lock_that_a_dead_program_has_left_is_taken_over() {
    let sandbox = with_claude("refresh; answer");
    sandbox.sh(&format!("mkdir {LOCK}; touch -t 202001010000 {LOCK}"));
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.read(LOGIN), login(1));
}

const SLOW_REFRESH: &str = indoc! {"
    has access-1 && answer
    has refresh-0 || refuse
    trap '' INT TERM
    touch $SANDBOX/lent
    await go
    refresh
    touch $SANDBOX/saved
    answer
"};

#[test]
fn what_the_user_does_to_the_login_during_a_refresh_is_kept() {
    let blank = json!({"claudeAiOauth": {"accessToken": "", "refreshToken": "", "expiresAt": 0}});
    let another =
        json!({"claudeAiOauth": {"accessToken": "a", "refreshToken": "r", "expiresAt": 1}});
    let with_more = |number| json!({"claudeAiOauth": tokens(number), "more": 1}).to_string();
    for (written, kept) in [
        (another.to_string(), another.to_string()),
        ("{}".into(), "{}".into()),
        (with_more(0), with_more(1)),
        // A program that finds its refresh token used up leaves this.
        (blank.to_string(), login(1)),
    ] {
        let agent = SLOW_REFRESH.replace("\nrefresh\n", "\nsave access-1 refresh-1 2000\n");
        let sandbox = with_claude(&agent);
        let mut flow = sandbox.spawn(&RUN);
        flow.wait_until("the token is lent", || sandbox.exists("../lent"));
        assert!(sandbox.exists(LOCK) && sandbox.exists("../home/.claude.lock"));
        sandbox.write(LOGIN, written);
        sandbox.write("../go", "");
        flow.wait().code(0);
        assert_eq!(sandbox.read(LOGIN), kept);
    }
}

#[test]
fn a_refresh_reaches_the_user_though_flow_is_killed() {
    let sandbox = with_claude(SLOW_REFRESH);
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("the token is lent", || sandbox.exists("../lent"));
    assert!(flow.kill());
    sandbox.write("../go", "");
    wait_until("the user has the new token", || {
        sandbox.read(LOGIN) == login(1) && !sandbox.exists(LOCK)
    });
}

#[test]
fn the_next_run_saves_a_refresh_after_all_of_flow_was_killed() {
    let sandbox = with_claude(SLOW_REFRESH);
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("the token is lent", || sandbox.exists("../lent"));
    let is_keeper = |pid: &u32| {
        let command = std::fs::read_to_string(format!("/proc/{pid}/cmdline"));
        command.is_ok_and(|command| command.contains("--keep-login"))
    };
    let keeper = flow.descendants().into_iter().find(is_keeper).unwrap();
    let keeper = rustix::process::Pid::from_raw(keeper as i32).unwrap();
    rustix::process::kill_process(keeper, Signal::KILL).unwrap();
    assert!(flow.kill());
    sandbox.write("../go", "");
    wait_until("the agent has refreshed", || sandbox.exists("../saved"));
    assert_eq!(sandbox.read(LOGIN), login(0));
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.read(LOGIN), login(1));
}

#[test]
fn a_link_in_the_place_of_the_copy_leads_flow_nowhere() {
    let agent = indoc! {"
        mv ~/.claude ~/moved; ln -s $SANDBOX/elsewhere ~/.claude; touch $SANDBOX/started
        until grep -q access-1 ~/moved/.credentials.json; do sleep 0.02; done
        answer
    "};
    let other = "../elsewhere/.credentials.json";
    let sandbox = with_claude(agent).file(other, "untouched");
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("the link is made", || sandbox.exists("../started"));
    sandbox.write(LOGIN, login(1));
    flow.wait().code(0);
    assert_eq!(sandbox.read(other), "untouched");
}

#[test]
fn codex_gives_back_only_tokens_of_a_later_refresh() {
    let file = "../home/.codex/auth.json";
    let login = |number: u32, year: u32| {
        let tokens = json!({"access_token": format!("access-{number}"), "refresh_token": format!("refresh-{number}")});
        json!({"tokens": tokens, "last_refresh": format!("{year}-01-01T00:00:00Z")}).to_string()
    };
    for (left, kept) in [
        (login(1, 2021), login(1, 2021)),
        (login(1, 2019), login(0, 2020)),
    ] {
        let codex = formatdoc! {r#"
            [ "$1" = exec ] || {{ echo '[]'; exit; }}
            grep -q refresh-0 ~/.codex/auth.json || {{ echo '{{"type":"turn.failed","error":{{"message":"401"}}}}'; exit 1; }}
            echo '{left}' > ~/.codex/auth.json
            echo '{{"type":"turn.failed","error":{{"message":"No"}}}}'
        "#};
        let sandbox = project("codex", &codex).file(file, login(0, 2020));
        sandbox.run(&RUN).code(1).says("Codex: No");
        assert_eq!(sandbox.read(file), kept);
    }
}

#[test]
fn a_token_that_is_not_held_back_follows_the_same_rules() {
    let file = "../home/.gemini/oauth_creds.json";
    let login = |access: &str, expiry: u32| {
        json!({"access_token": access, "refresh_token": "lasting", "expiry_date": expiry})
            .to_string()
    };
    for (left, kept) in [
        (login("new", 3), login("new", 3)),
        (login("older", 1), login("old", 2)),
        (login("", 3), login("old", 2)),
    ] {
        let copy = "~/.gemini/oauth_creds.json";
        let gemini = format!("grep -q lasting {copy} && echo '{left}' > {copy} && exit 7");
        let sandbox = project("gemini", &gemini).file(file, login("old", 2));
        sandbox.run(&RUN).code(1).says("7");
        assert_eq!(sandbox.read(file), kept);
    }
}
