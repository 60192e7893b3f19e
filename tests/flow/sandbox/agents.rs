//! The real agent programs inside the sandbox, with no host but their scripted model's.

use crate::support::model::{Hold, Model, Move};
use crate::support::{Agent, Sandbox, Signal};
use crate::teams::PASS;
use serde_json::json;

fn does_the_team_playbook_with_rework_and_resume(agent: Agent) {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .bubblewrap()
        .real(agent, &model.url())
        .config(
            "project.checks = 'grep good part/file'\n[sandbox]\nhosts = []\nenv = ['npm_config_*']",
        )
        .file("../home/.ssh/key", "a secret key")
        // A program's own rules would refuse this command before the sandbox could.
        .script("../bin/peek", "cat ~/.ssh/key")
        .git();
    let hold = Hold::default();
    let task =
        json!({"id": "part", "goal": "Write it", "edit": ["part"], "accept": ["It is written"]});
    let plan = json!({"strategy": "swarm", "design": "One file.", "tasks": [task]});
    let moves = [
        agent.shell("peek; mkdir part; echo bad > part/file; echo x > stray"),
        agent.team_tool("list_tasks", json!({})),
        Move::say("Written."),
        Move::say("Too late.").held(&hold),
        agent.shell("echo good > part/file"),
        Move::say("Mended."),
    ];
    model
        .step("split", [Move::say(&plan.to_string())])
        .when("# You are the judge", [Move::say(PASS)])
        .step("work[part]", moves)
        .when("in step ", [Move::say("Done.")]);
    let home = || {
        sandbox.sh("cd; find . -path ./.cache/flow -prune -o -path ./.local/state/flow -prune -o -type f -exec cksum {} + | sort")
    };
    // Asking for its version is all that the program does outside.
    sandbox.run(&["show", "team"]).code(0);
    let before = home();

    let task = ["run", "team", "Write a file", "--sandbox"];
    sandbox.run(&task).code(3);
    let mut flow = sandbox.spawn(&["resume", "--answer", "approval=approve"]);
    flow.wait_until("the rework has begun", || {
        model.requests("work[part]").len() == 4
    });
    flow.signal(Signal::INT);
    flow.wait().code(130).says("It goes back for rework");
    hold.release();
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.read("part/file"), "good\n");
    assert_eq!(home(), before);

    let requests = model.requests("work[part]");
    let results = &requests[2].results;
    assert!(results[0].text.contains("No such file"), "{results:?}");
    assert!(results[1].text.contains("work[part]"), "{results:?}");
    let briefs = requests.last().unwrap().briefs.len();
    assert!(briefs > 1, "the conversation was not carried on");
}

macro_rules! for_each_agent {
    ($($test:ident $agent:ident),+) => {
        $(#[test]
        #[ignore = "needs bubblewrap and scripts/install-agents"]
        fn $test() {
            does_the_team_playbook_with_rework_and_resume(Agent::$agent);
        })+
    };
}

for_each_agent!(claude Claude, codex Codex, gemini Gemini, opencode Opencode);

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn a_step_continues_anothers_conversation_from_a_copy_of_its_home() {
    let model = Model::start();
    let sandbox = Sandbox::new().bubblewrap().claude(&model).job(
        "steps.a = { role = 'reader', prompt = 'Go' }\nsteps.b = { role = 'reader', prompt = 'Go on', continues = 'a' }",
    );
    model.when("in step ", [Move::say("Done.")]);
    sandbox.run(&["run", "job", "--sandbox"]).code(0);
    assert_eq!(model.requests("b")[0].briefs.len(), 2);
}
