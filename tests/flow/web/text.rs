//! Agents' text is shown as it was written, and stays text.

use super::{MARKUP, project};
use crate::support::Sandbox;
use crate::support::browser::Browser;
use indoc::indoc;
use serde_json::json;

/// Reloads the page with scripts off, and requires each of the texts in it.
#[track_caller]
fn shows_without_scripts(browser: &Browser, texts: &[&str]) {
    browser
        .devtools(
            "Emulation.setScriptExecutionDisabled",
            json!({"value": true}),
        )
        .reload();
    let shown = browser.evaluate("document.body.innerText");
    for text in texts {
        assert!(
            shown.as_str().unwrap().contains(text),
            "{text} is not in {shown}"
        );
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_answer_is_shown_as_written() {
    let answer = indoc! {"
        [Done] **Mended** src/__init__.py, src/*.py and tests/*.py: see [the notes](docs/notes.md).

        | a | b | c | d | e | f | g | h | i | j | 説明 |
        |--:|---|---|---|---|---|---|---|---|---|---|
        | 1 | some_long_name | some_long_name | some_long_name | some_long_name | some_long_name | f | g | h | i | 注文を書き出す関数です |
    "};
    let sandbox = Sandbox::new()
        .agent("cat $SANDBOX/answer")
        .file("../answer", answer)
        .job("steps.a = { role = 'reader', prompt = 'Go' }");
    sandbox.run(&["run", "job"]).code(0);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(".detail strong", "Mended");
    assert_eq!(
        browser.texts(".detail .prose p"),
        ["[Done] Mended src/__init__.py, src/*.py and tests/*.py: see the notes (docs/notes.md)."]
    );
    let cells = "document.querySelectorAll('.detail td')";
    assert_eq!(
        browser.evaluate(&format!(
            "[getComputedStyle({cells}[0]).textAlign, {cells}[10].offsetHeight < 60]"
        )),
        json!(["right", true])
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn markup_stays_text_everywhere() {
    let agent = r#"cat $SANDBOX/markup; cat $SANDBOX/markup >&2; cp $SANDBOX/markup '<img src=x>'"#;
    let playbook = "steps.a = { role = 'worker', prompt = '{{ task }}', accept.run = 'cat $SANDBOX/markup' }\n\
        steps.b = { gate = '{{ task }}', needs = 'a' }";
    let sandbox = Sandbox::new()
        .agent(agent)
        .file("../markup", MARKUP)
        .job(playbook)
        .git();
    sandbox
        .run(&["run", "job", &format!("</script></noscript>{MARKUP}")])
        .code(3);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");
    let is_inert = |selector: &str| {
        browser.sees(selector, "<script>document.title");
        let active =
            "document.querySelectorAll('#page :is(script, img), .prose a, body > img').length";
        assert_eq!(
            browser.evaluate(&format!("[document.title.includes('pwned'), {active}]")),
            json!([false, 0])
        );
    };
    is_inert(".need");
    browser.click(".needs a", "");
    is_inert(".reply h3");
    for address in [
        browser.evaluate("location.href").as_str().unwrap(),
        &sandbox.saved_report(),
    ] {
        browser.open(address).click("a.row", "a");
        for (tab, selector) in [
            ("Answer", ".detail .prose"),
            ("Verdicts", ".verdict"),
            ("Log", ".log"),
            ("Brief", ".detail pre"),
            ("Changes", ".line"),
            ("Report", ".alone .prose"),
        ] {
            browser.click(".tabs a", tab);
            is_inert(selector);
        }
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_saved_report_says_that_it_is_a_copy_and_needs_no_script() {
    let sandbox = project().file("../go", "");
    sandbox
        .run(&["run", "job", "--answer", "approval=approve"])
        .code(3);
    let report = sandbox.saved_report();
    let browser = sandbox.browser();
    browser
        .open(&report)
        .sees(".top", "This is a copy, saved on")
        .sees("a.row", "build");
    assert_eq!(browser.texts("button, textarea"), [""; 0]);

    shows_without_scripts(
        &browser,
        &[
            "This is a copy of run",
            "saved on 20",
            "job: paused",
            "All is well",
            "-old\n+new",
        ],
    );
    assert_eq!(browser.texts("a.row"), [""; 0]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn nothing_of_an_answer_or_a_brief_is_dropped_or_joined() {
    let answer = indoc! {r"
        It is RED.

        [Error]: timeout

        - [Warn]: slow

        > [Warn]: quoted

        Look in C:\dir\_new and \\server

        <div>
          two  spaces
        </div>

        | a | b |
        |---|---|
        | `x | y` | lost |

        cd src \
        make
        make install

        ## Remaining risks

        It is RED.
    "};
    let sandbox = Sandbox::new()
        .agent("cat $SANDBOX/answer")
        .file("../answer", answer.replace("RED", "\x1b[1;31mred\x1b[0m"))
        .job(r#"steps.a = { role = 'reader', prompt = "The start {{ 'of a long brief ' * 10000 }}" }"#);
    sandbox.run(&["run", "job"]).code(0);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(".detail .prose", "It is red.");
    let shown = browser.evaluate("document.querySelector('.detail .prose').innerText");
    for text in [
        "[Error]: timeout",
        "[Warn]: slow",
        "[Warn]: quoted",
        r"Look in C:\dir\_new and \\server",
        "<div>\n  two  spaces\n</div>",
        "| `x | y` | lost |",
        "cd src \\\nmake\nmake install",
    ] {
        assert!(
            shown.as_str().unwrap().contains(text),
            "{text} is not in {shown}"
        );
    }
    browser.click(".exact input", "");
    assert_eq!(
        browser.texts(".detail pre")[0].trim(),
        answer.replace("RED", "red").trim()
    );
    browser
        .click(".tabs a", "Brief")
        .sees(".detail pre", "The start of a long")
        .click(".tabs a", "Report")
        .sees(".prose", "It is red.");
    sandbox
        .run(&["report"])
        .code(0)
        .stdout_has("It is red.")
        .never_says("[0m");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn changes_that_lines_do_not_show_are_named_with_and_without_scripts() {
    let agent = "printf 'a\\r\\nb\\r\\n' > ends; mv old new; rm image; seq 300000 > long";
    let sandbox = Sandbox::new()
        .agent(agent)
        .file("ends", "a\nb\n")
        .file("old", "kept as it is\n")
        .file("image", [0, 1, 2])
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    let browser = sandbox.browser();
    let ends = "Only line endings have changed, from LF to CRLF.";
    browser
        .open(&format!("{}#tab=Changes", sandbox.saved_report()))
        .sees(".file", ends);
    assert_eq!(browser.texts(".cr"), ["a", "b"]);

    shows_without_scripts(
        &browser,
        &[
            ends,
            "new (renamed from old)",
            "image (deleted)\nIt is binary",
            "long (added)\nIts diff is too long",
        ],
    );
}
