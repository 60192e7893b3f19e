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
    sandbox
        .run(&["show", "job"])
        .code(0)
        .stdout_has("starts in services/my api\n");
    assert_eq!(
        sandbox.run(&["show", "job", "--format", "json"]).json()["steps"]["work"]["dir"],
        "services/my api"
    );
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.sh("cat 'services/my api/near' docs/far"),
        "near\nfar\n"
    );
    assert!(
        sandbox
            .read("../work.1.brief")
            .contains("You start in its folder services/my api.")
    );
}

#[test]
fn the_blueprint_says_when_a_dir_hides_the_roots_settings() {
    let show = |dir: &str| {
        let job =
            format!("provider = 'gemini'\n[steps.a]\nrole = 'own'\nprompt = 'Go'\ndir = '{dir}'");
        Sandbox::new()
            .job(&format!("[roles.own]\n{job}"))
            .run(&["show", "job"])
            .code(0)
    };
    show("web").stdout_has("`gemini` does not read the root's .gemini/settings.json");
    show(".").never_says(".gemini/settings.json");
}

#[test]
fn items_and_inner_steps_get_their_dir() {
    let sandbox = Sandbox::new()
        .agent(r#"echo "$FLOW_STEP ${PWD#"$SANDBOX"/}" >> "$SANDBOX/starts"; echo Done"#)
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
    let refusal = |keys: &str| {
        Sandbox::new()
            .job(&format!("steps.a = {{ {keys} }}"))
            .run(&["check", "job"])
            .code(2)
    };
    for dir in ["/srv", "a/../..", "~/code"] {
        refusal(&format!("run = 'true', dir = '{dir}'"))
            .stderr_has(&format!("`{dir}` is outside the repo"));
    }
    refusal("run = 'true', dir = '{{ inputs.nowhere }}'").stderr_has("nowhere");
    refusal("gate = 'Go?', dir = 'a'").stderr_has("`dir` means nothing on this gate step");

    let sandbox = Sandbox::new().job(
        "inputs.part.default = 'a'\nsteps.a = { run = 'touch ran', dir = '{{ inputs.part }}' }",
    );
    sandbox
        .run(&["run", "job", "--set", "part=.."])
        .code(1)
        .says("`..` is outside the repo");
    assert!(!sandbox.exists("ran") && !sandbox.exists("../ran"));
}

fn monorepo() -> Sandbox {
    Sandbox::new()
        .agent("true")
        .script(
            "../bin/npm",
            r#"echo "$1 ${PWD#"$SANDBOX"/}" >> "$SANDBOX/npm""#,
        )
        .file("README.md", "")
        .file("services/CLAUDE.md", "")
        .file("services/api/AGENTS.md", "")
        .file(
            "services/api/package.json",
            r#"{"scripts": {"test": "node --test"}}"#,
        )
        .file("services/api/src/kept", "")
        .file("web/kept", "")
}

#[test]
fn a_run_keeps_the_folder_that_it_was_started_in() {
    let sandbox = monorepo()
        .job(
            "steps.ask = { gate = 'Go?' }
            steps.work = { needs = 'ask', role = 'worker', prompt = '{{ project.install[0] }}', accept = { checks = true } }",
        )
        .git();
    sandbox
        .run(&["-C", "services/api/src", "run", "job"])
        .code(3)
        .stderr_has("started in  services/api/src\n");
    sandbox
        .run(&["-C", "web", "resume", "--answer", "ask=approve"])
        .code(0);
    sandbox.run(&["resume", "--from", "work"]).code(0);
    for attempt in [1, 2] {
        let brief = sandbox.read(format!("../work.{attempt}.brief"));
        for part in [
            "The user started this run in services/api/src,",
            "Read first: README.md, services/CLAUDE.md, services/api/AGENTS.md.",
            "\ncd services/api && npm install\n",
            "\n    cd services/api && npm test\n",
        ] {
            assert!(brief.contains(part), "{part}\n{brief}");
        }
    }
    assert_eq!(
        sandbox.sh("sed 's, .*/project/, project/,' ../npm | sort -u"),
        "test project/services/api\n"
    );
}

#[test]
fn the_roots_checks_come_before_a_subfolders() {
    let checks = |sandbox: Sandbox, folder: &str| {
        let sandbox = sandbox
            .job("steps.a.prompt = '<{{ (project.checks + project.install) | join(\"; \") }}>'")
            .git();
        sandbox.run(&["-C", folder, "run", "job"]).code(0);
        sandbox.read(sandbox.run_dir().join("a.md"))
    };
    assert_eq!(
        checks(monorepo().file("Makefile", "test:"), "services/api"),
        "<make test>"
    );
    assert_eq!(
        checks(monorepo().config("project.checks = []"), "services/api"),
        "<>"
    );
    assert_eq!(checks(monorepo(), "web"), "<>");

    let python = || Sandbox::new().file("my app/requirements.txt", "pytest");
    assert_eq!(
        checks(
            python().file("env/pyvenv.cfg", "").file("env/bin/pip", ""),
            "my app"
        ),
        "<cd 'my app' && ../env/bin/python -m pytest; cd 'my app' && ../env/bin/python -m pip install -r requirements.txt>"
    );
    assert_eq!(
        checks(
            python()
                .file("uv.lock", "")
                .file("pyproject.toml", "[tool.uv.workspace]"),
            "my app"
        ),
        "<cd 'my app' && uv run python -m pytest; uv sync --inexact --all-packages>"
    );
}

#[test]
fn a_flow_folder_below_the_root_is_named() {
    let sandbox = monorepo()
        .file(
            "services/api/.flow/playbooks/mine.toml",
            "steps.a.run = 'true'",
        )
        .git();
    let warning = format!(
        "{} is not read",
        sandbox.path("services/api/.flow").display()
    );
    sandbox
        .run(&["-C", "services/api/src", "run", "mine"])
        .code(2)
        .stderr_has(&warning);
    sandbox
        .run(&["-C", "services/api", "list"])
        .code(0)
        .stderr_has(&warning);
    sandbox
        .run(&["-C", "web", "list"])
        .code(0)
        .never_says("is not read");
}

#[test]
fn the_opening_names_the_agents_that_edit_the_checkout() {
    let writer = "role = 'worker', prompt = 'Go'";
    let cases = [
        (
            format!("steps.a = {{ {writer} }}\nsteps.b = {{ {writer}, needs = 'a' }}"),
            "a, b",
        ),
        (format!("steps.a = {{ {writer}, edit = 'src' }}"), ""),
        (
            format!("steps.a = {{ {writer}, edit = 'src' }}\nworkspace.isolation = 'never'"),
            "a",
        ),
        (
            format!("steps.a = {{ {writer} }}\nsteps.b = {{ role = 'reader', prompt = 'Go' }}"),
            "",
        ),
        ("steps.a = { playbook = 'inner' }".into(), "a/b"),
        ("steps.a = { playbook = 'inner', edit = 'src' }".into(), ""),
    ];
    for (job, expected) in cases {
        let sandbox = Sandbox::new()
            .agent(r#"[ "$FLOW_ROLE:$PWD" != "worker:$SANDBOX/project" ] || echo "$FLOW_STEP" >> "$SANDBOX/here""#)
            .file("../here", "")
            .playbook("inner", &format!("roles.worker.tools = 'edit'\nsteps.b = {{ {writer} }}"))
            .job(&job)
            .git();
        let stderr = sandbox.run(&["run", "job"]).code(0).stderr;
        let said = stderr.lines().find_map(|line| {
            line.strip_prefix("checkout")?
                .split_once(" will edit your files")
        });
        let seen = sandbox
            .read("../here")
            .lines()
            .collect::<Vec<_>>()
            .join(", ");
        assert_eq!(
            (said.map_or("", |(steps, _)| steps.trim()), seen.as_str()),
            (expected, expected),
            "{job}"
        );
    }
}

#[test]
fn a_command_and_its_criteria_start_in_dir_and_the_checks_at_the_root() {
    let accept = "accept = [{ run = 'test -e made' }, { file = 'made' }, { checks = true }]";
    let sandbox = Sandbox::new()
        .job(&format!(
            "inputs.dir = {{}}\n[steps.make]\nrun = 'touch made'\ndir = '{{{{ inputs.dir }}}}'\nedit = 'api'\n{accept}"
        ))
        .config("project.checks = 'test -e api/made'")
        .file("api/keep", "");
    sandbox.sh("ln -s $SANDBOX/tmp out");
    let sandbox = sandbox.git();
    sandbox
        .run(&["run", "job", "--set", "dir=gone"])
        .code(1)
        .stdout_has("there is no folder gone to start in");
    sandbox
        .run(&["run", "job", "--set", "dir=out"])
        .code(1)
        .stdout_has("out is a link that leads out");
    sandbox.run(&["run", "job", "--set", "dir=api"]).code(0);
    assert!(sandbox.exists("api/made"));
}
