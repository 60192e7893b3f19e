//! What helps to write a playbook.

use crate::docs::{blocks, page};
use crate::support::Sandbox;
use indoc::indoc;
use serde_json::json;

#[test]
fn a_new_playbook_has_a_rehearsal_that_passes() {
    let sandbox = Sandbox::new();
    for args in [
        &["new", "plain"][..],
        &["new", "feature", "--from", "feature"],
        &["new", "ours", "--from", "cross-repo"],
        &["new", "more", "--from", "plain"],
    ] {
        sandbox.run(args).code(0);
        sandbox
            .run(&["test", args[1]])
            .code(0)
            .stdout_has("1 rehearsal played");
    }
    sandbox
        .run(&["new", "plain"])
        .code(2)
        .stderr_has("exists already");
    sandbox
        .run(&["new", "../up"])
        .code(2)
        .stderr_has("cannot be a name");
}

#[test]
fn a_finished_run_is_saved_as_a_rehearsal_that_needs_no_agent() {
    let agent = indoc! {r#"
        case $FLOW_STEP$FLOW_ATTEMPT$FLOW_JUDGE in
          plan*) echo "Plan $FLOW_ATTEMPT" ;;
          build1) echo x > stray; echo 'echo "wrong"' > src/tool; echo x > src/scrap ;;
          build2) echo 'echo "right"' > src/tool; chmod +x src/tool; rm src/old src/scrap ;;
          build21) echo '{"pass": false}' ;;
          build31) echo '{"pass": true}' ;;
        esac
    "#};
    let sandbox = Sandbox::new().agent(agent).file("src/old", "old").file("test.sh", "src/tool | grep right").config("project.checks = 'sh test.sh'").job(indoc! {r#"
        inputs.size = {}
        steps.plan = { role = "reader", prompt = "{{ task }} {{ inputs.size }}" }
        steps.approval = { gate = "Go?", needs = "plan", revise = "plan" }
        steps.build = { role = "worker", needs = "approval", prompt = "Go", edit = "src", accept = [{ checks = true }, { judge = "Good" }] }
    "#}).git();
    sandbox
        .run(&[
            "run",
            "job",
            "Build",
            "--set",
            "size=big",
            "--answer",
            "approval=revise:Less",
            "--answer",
            "approval=approve",
        ])
        .code(0);
    sandbox.sh("echo 'exit 1' > ../agent.sh");
    sandbox.run(&["save"]).code(0).stdout_has("✓ job\n");
    let saved: serde_json::Value =
        toml::from_str(&sandbox.read(".flow/playbooks/rehearsals/job.toml")).unwrap();
    assert_eq!(
        (
            &saved["replies"]["plan"][0]["answer"],
            saved["replies"]["build"].as_array().unwrap().len()
        ),
        (&json!("Plan 1\n"), 3)
    );

    sandbox.sh("sed -i.old 's/edit = \"src\"/edit = \"docs\"/' .flow/playbooks/job.toml");
    sandbox
        .run(&["test", "job"])
        .code(1)
        .stdout_has("step build: expected done, found failed");
}

#[test]
fn the_schema_takes_the_built_in_playbooks_and_refuses_a_wrong_key() {
    let schema =
        jsonschema::validator_for(&Sandbox::new().run(&["schema"]).code(0).json()).unwrap();
    let fits = |text: &str| schema.is_valid(&toml::from_str(text).unwrap());
    for name in ["feature", "fix", "team", "review", "spec"] {
        assert!(fits(&page(&format!("playbooks/{name}.toml"))), "{name}");
    }
    assert!(!fits("steps.a.rnu = 'true'") && !fits("roles.a.tools = ['hammer']"));
}

#[test]
fn the_shell_completes_playbooks_and_runs() {
    let sandbox = Sandbox::new().job("steps.a.run = 'true'");
    sandbox.run(&["run", "job"]).code(0);
    let complete = |command: &str, word: &str| {
        let script = format!(
            r#"eval "$(flow completions bash)"; COMP_WORDS=(flow {command} {word}); COMP_CWORD=2; COMP_TYPE=9; _clap_complete_flow flow {word}; echo "${{COMPREPLY[@]}}""#
        );
        sandbox
            .start(sandbox.command("bash").args(["-c", &script]), b"")
            .wait()
            .stdout
    };
    assert_eq!(complete("run", "j"), "job\n");
    assert_eq!(complete("logs", "2").trim(), sandbox.status()["id"]);
}

#[test]
fn a_role_takes_what_it_lacks_from_a_subagent_as_people_write_them() {
    let loose = "\u{feff}---\r\nname: careful\r\ndescription: Use when: things break. Example: user: \"help\"\r\ntools: Read, Grep, Bash(git diff:*), mcp__tracker__find\r\nmodel: haiku\r\n---\r\n\r\nMind {{ this }}.\r\n";
    let listed = "---\nname: builder\ntools:\n  - Read\n  - \"Write\"\nmodel: inherit\n---\nBuild.";
    let sandbox = Sandbox::new().agent("").file(".claude/agents/team/reviewer.md", loose).file("../home/.claude/agents/builder.md", listed).playbook("job", indoc! {r#"
        roles = { a.agent = "careful", b = { agent = "builder", model = "opus" }, c.agent = "Explore", d.agent = "general-purpose", e.agent = "gone" }
        steps.a = { role = "a", prompt = "Go" }
        steps.all = { prompt = "{% for name, role in roles | items %}{{ name }} {{ role.model }} {{ role.tools | join(',') }}; {% endfor %}" }
    "#});
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("There is no subagent `gone`");
    assert!(
        sandbox
            .read("../a.1.brief")
            .contains("\nMind {{ this }}.\n")
    );
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("all.md")),
        "a haiku read,mcp:tracker; b opus read,edit; c  read; d  read,edit,shell,web,skills; e  read; "
    );
}

/// A TOML block is the file that its first line names.
#[test]
fn the_tutorial_works_as_written() {
    let script = |(kind, text): (String, String)| match text
        .strip_prefix("# ")
        .and_then(|text| text.lines().next())
    {
        Some(path) if kind.starts_with("toml") => format!("cat > {path} <<'END'\n{text}END\n"),
        _ if kind == "sh" => text,
        _ => String::new(),
    };
    let output = Sandbox::new().sh(&blocks(&page("docs/tutorial.md"))
        .into_iter()
        .map(script)
        .collect::<String>());
    for expected in [
        "# note: succeeded",
        "✓ note\n",
        "+ playbooks/note.toml",
        "team/note",
        "model = \"opus\"  # .flow/playbooks/notes.toml",
    ] {
        assert!(output.contains(expected), "{expected}\n{output}");
    }
}
