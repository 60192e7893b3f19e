//! The folder that a step starts in, and the one that the user started in.

use crate::support::Sandbox;

#[test]
fn an_agent_starts_in_its_dir_with_a_scope_from_the_root() {
    let sandbox = Sandbox::new()
        .agent("echo near > near; echo far > ../../docs/far")
        .file("services/my api/kept", "")
        .file("docs/kept", "")
        .job(
            r#"inputs.part.default = "my api"
            [steps.work]
            role = "worker"
            prompt = "Go"
            dir = "./services/{{ inputs.part }}/"
            edit = ["services/*/near", "docs"]"#,
        )
        .git();
    sandbox.run(&["show", "job"]).code(0).stdout_has("starts in services/my api\n");
    assert_eq!(sandbox.run(&["show", "job", "--format", "json"]).json()["steps"]["work"]["dir"], "services/my api");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.sh("cat 'services/my api/near' docs/far"), "near\nfar\n");
    assert!(sandbox.read("../work.1.brief").contains("You start in its folder services/my api."));
}

#[test]
fn items_and_inner_steps_get_their_dir() {
    let sandbox = Sandbox::new()
        .agent(r#"echo "$FLOW_STEP ${PWD#"$SANDBOX"/}" >> "$SANDBOX/starts""#)
        .file("a/kept", "")
        .file("b/kept", "")
        .file("../other/kept", "")
        .config("repos.other.path = '../other'")
        .playbook(
            "inner",
            "roles.reader = {}
            steps.same = { role = 'reader', prompt = 'Go' }
            steps.own = { role = 'reader', prompt = 'Go', dir = 'b' }
            steps.root = { role = 'reader', prompt = 'Go', dir = '.' }
            steps.away = { role = 'reader', prompt = 'Go', repo = 'other' }",
        )
        .job(
            "steps.outer = { playbook = 'inner', dir = 'a' }
            steps.each = { role = 'reader', prompt = 'Go', for_each = ['a', 'b'], dir = '{{ item }}' }",
        )
        .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.sh("sed 's/\\[.*\\]//' ../starts | sort"),
        "each project/a\neach project/b\nouter/away other\nouter/own project/b\nouter/root project\nouter/same project/a\n"
    );
}

#[test]
fn a_dir_stays_inside_the_repo() {
    let refusal = |keys: &str| Sandbox::new().job(&format!("steps.a = {{ {keys} }}")).run(&["check", "job"]).code(2);
    for dir in ["/srv", "a/../..", "~/code"] {
        refusal(&format!("run = 'true', dir = '{dir}'")).stderr_has(&format!("`{dir}` is outside the repo"));
    }
    refusal("run = 'true', dir = '{{ inputs.nowhere }}'").stderr_has("nowhere");
    refusal("gate = 'Go?', dir = 'a'").stderr_has("`dir` means nothing on this gate step");

    let sandbox =
        Sandbox::new().job("inputs.part.default = 'a'\nsteps.a = { run = 'touch ran', dir = '{{ inputs.part }}' }");
    sandbox.run(&["run", "job", "--set", "part=.."]).code(1).says("`..` is outside the repo");
    assert!(!sandbox.exists("ran") && !sandbox.exists("../ran"));
}
