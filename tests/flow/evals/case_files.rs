use super::*;

const CASE: &str = indoc! {r#"
    [[cases]]
    id = "one"
    task = "Mend part 1"
    base = "HEAD^"
    reference = "main"
    tests = ["./tests/"]
"#};

#[test]
fn a_case_may_be_written_by_hand_in_any_editor() {
    let sandbox = mined(1, "mend").file(CASES, CASE);
    eval(&sandbox, &["job"], &[]).code(0).stdout_has("100%");
    sandbox.write(CASES, format!("\u{feff}{}", CASE.replace('\n', "\r\n")));
    eval(&sandbox, &["job"], &[])
        .code(0)
        .stderr_has("0 of them to run");
}

#[test]
fn each_mistake_is_shown_at_its_place() {
    let sandbox = mined(1, "mend");
    let mistakes = [
        ("task =", "tsak =", ":3:1", "did you mean `task`"),
        ("task = \"Mend part 1\"\n", "", ":1:1", "has no `task`"),
        ("\"Mend part 1\"", "\" \"", ":3:8", "this is empty"),
        ("\"one\"", "\"../one\"", ":2:6", "cannot be a name"),
        ("HEAD^", "v9", ":4:8", "no commit `v9`"),
        ("HEAD^", "--all", ":4:8", "no commit `--all`"),
        ("HEAD^", "HEAD", ":4:8", "the base is the reference"),
        ("./tests/", "../tests", ":6:10", "no path among"),
        ("./tests/", "/etc/passwd", ":6:10", "no path among"),
        ("./tests/", ".git/config", ":6:10", "no path among"),
        (
            "./tests/",
            "tests/9.sh",
            ":6:10",
            "the reference has no `tests/9.sh`",
        ),
        ("[\"./tests/\"]", "[]", ":6:9", "the list is empty"),
        (
            "[[cases]]",
            "format = 2\n[[cases]]",
            ":1:10",
            "upgrade flow",
        ),
        (
            "[[cases]]",
            &format!("{CASE}[[cases]]"),
            ":8:6",
            "two cases have the id",
        ),
    ];
    for (right, wrong, place, words) in mistakes {
        sandbox.write(CASES, CASE.replace(right, wrong));
        eval(&sandbox, &["job"], &[])
            .code(2)
            .stderr_has(&format!("history.toml{place}"))
            .stderr_has(words);
    }
    eval(&sandbox, &["job"], &["other"])
        .code(2)
        .stderr_has("flow eval mine --name other");
    assert_eq!(calls(&sandbox), 0);
}

#[test]
fn the_example_in_the_manual_is_a_sound_case_file() {
    let blocks = crate::docs::blocks(&crate::docs::page("docs/evals.md"));
    let (_, example) = blocks.iter().find(|(kind, _)| kind == "toml eval").unwrap();
    let sandbox = unmined(0)
        .file("tests/test_cart.py", "")
        .file(CASES, example);
    sandbox.sh("git add -A; git commit -qm Cart; git tag v1.4.1");
    sandbox
        .run(&["eval", "mine"])
        .code(0)
        .stdout_has("has 1 case.");
}
