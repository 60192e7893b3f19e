//! Users' and agents' text stays text, whatever its size.

use crate::support::Sandbox;
use indoc::indoc;

const NASTY: &str = "-n $(touch pwned) `touch pwned` \"two  spaces\" 'it''s' \\n * {{ 7*7 }} \x1b[2J\x1b]0;title\x07 <script>\nline; touch pwned";

#[test]
fn a_value_reaches_a_command_as_its_exact_text() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.bare.run = "printf %s {{ task }} > bare"
        steps.single.run = "printf %s '{{ task }}' > single"
        steps.double.run = 'printf %s "{{ task }}" > double'
        steps.nested.run = 'printf %s "$(printf %s {{ task }})" > nested'
        steps.list.run = ["sh", "-c", 'printf %s "$0" > list', "{{ task }}"]
        steps.env = { run = 'printf %s "$TASK" > env', env.TASK = "{{ task }}" }
        steps.words.run = "printf '<%s>' {{ ['a b', 'c'] }} > words"
    "#});
    sandbox
        .run_with_input(&["run", "job", "--task-file", "-"], NASTY)
        .code(0);
    for file in ["bare", "single", "double", "nested", "list", "env"] {
        assert_eq!(sandbox.read(file), NASTY, "{file}");
    }
    assert_eq!(sandbox.read("words"), "<a b><c>");
    assert!(!sandbox.exists("pwned"));
}

#[test]
fn text_is_never_rendered_twice_and_never_drives_the_terminal() {
    let sandbox = Sandbox::new()
        .agent("cat $SANDBOX/nasty")
        .file("../nasty", NASTY)
        .job(indoc! {r#"
        summary = "{{ steps.a.text }}"
        steps.a = { role = "reader", description = "{{ task }}", prompt = "{{ task }}" }
        steps.b = { role = "reader", needs = "a", prompt = "{{ steps.a.text }}" }
        steps.c = { gate = "{{ task }}", needs = "b" }
    "#});
    let mut terminal = sandbox.in_terminal(&["run", "job", "--task-file", "../nasty"]);
    terminal
        .expect("stop ›")
        .press("a\n")
        .expect("Conclusion")
        .expect("line; touch")
        .wait();
    assert!(!terminal.raw().contains("\x1b[2J") && !terminal.raw().contains("\x1b]0;"));
    assert!(
        sandbox.read("../a.1.brief").contains(NASTY)
            && sandbox.read("../b.1.brief").contains(NASTY)
    );
    sandbox
        .run(&["report"])
        .code(0)
        .never_says(" <script>")
        .never_says("\x1b");
}

#[test]
fn large_texts_arrive_byte_for_byte_or_point_to_their_file() {
    let (task, answer) = (
        "\"quoted\" 'task'\n".repeat(65_000),
        "\"an\" 'answer'\n$x".repeat(3300),
    );
    let sandbox = Sandbox::new()
        .agent("cat $SANDBOX/answer")
        .file("../task", &task)
        .file("../answer", &answer)
        .job(indoc! {r#"
        steps.a = { role = "reader", prompt = "{{ task }}." }
        steps.b = { needs = "a", run = "printf %s {{ steps.a.text }} | cmp - $SANDBOX/answer" }
        steps.c.run = "cmp {{ run.task_file }} $SANDBOX/task"
        steps.d.run = "echo {{ task }}"
    "#});
    sandbox
        .run(&["run", "job", "--task-file", "../task"])
        .code(1)
        .says("pass `steps.ID.file`");
    assert_eq!(sandbox.steps(), "a:done b:done c:done d:failed");
    assert!(sandbox.read("../a.1.brief").contains(&task));
}

#[test]
fn a_flood_of_output_goes_to_disk_and_its_text_has_a_limit() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.flood.run = "printf '\\377'; head -c 200000000 /dev/zero; touch $SANDBOX/flooded; await measured"
        steps.after = { needs = "flood", prompt = "{{ steps.flood.text[0] }} {{ 'cut at 4.0 MiB' in steps.flood.text }}" }
    "#});
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the flood is over", || sandbox.exists("../flooded"));
    let kibibytes: u64 = sandbox
        .sh(&format!("ps -o rss= -p {}", flow.pid()))
        .trim()
        .parse()
        .unwrap();
    assert!(kibibytes < 100_000, "{kibibytes} KiB");
    sandbox.write("../measured", "");
    flow.wait().code(0);
    assert_eq!(
        sandbox.run_dir().join("flood.md").metadata().unwrap().len(),
        200_000_001
    );
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("after.md")),
        "\u{fffd} true"
    );
}

#[test]
fn an_agent_that_never_stops_talking_is_stopped() {
    let sandbox = Sandbox::new()
        .agent("yes")
        .job("steps.a = { role = 'reader', prompt = 'Go' }");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("longer than the limit of 4.0 MiB");
}

#[test]
fn no_environment_value_is_recorded_and_the_folder_is_private() {
    let sandbox = Sandbox::new()
        .env("OUTER", "hunter1")
        .job("steps.a = { run = 'echo $OUTER $INNER; false', env.INNER = 'hunter2' }");
    sandbox.run(&["run", "job"]).code(1);
    for file in ["journal.jsonl", "report.md"] {
        assert!(
            !sandbox
                .read(sandbox.run_dir().join(file))
                .contains("hunter"),
            "{file}"
        );
    }
    assert!(sandbox.sh("ls -ld .flow/runs/*/").starts_with("drwx------"));
}

#[test]
fn a_list_where_one_word_is_wanted_never_becomes_a_command() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        inputs.list.default = ["x", "touch", "pwned"]
        steps.a.run = 'A={{ inputs.list }}; env B={{ inputs.list }} printenv B > out; > {{ inputs.list }} echo "$A"'
    "#});
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.sh("cat out 'x touch pwned'; ls"),
        "x touch pwned\nx touch pwned\nout\nx touch pwned\n"
    );
}

#[test]
fn a_task_may_begin_with_a_dash_and_one_without_quotes_is_told_so() {
    let sandbox = Sandbox::new().job("steps.a.run = 'printf %s {{ task }} > task'");
    sandbox
        .run(&["run", "job", "--help is broken", "-j", "1"])
        .code(0);
    assert_eq!(sandbox.read("task"), "--help is broken");
    sandbox
        .run(&["run", "job", "--yess"])
        .code(2)
        .stderr_has("--yes");
    sandbox
        .run(&["run", "job", "fix", "it"])
        .code(2)
        .stderr_has("in quotes");
}
