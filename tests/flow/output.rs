//! What flow prints arrives whole and readable, or flow says that it did not.

use crate::support::Sandbox;
use pulldown_cmark::{Event, Options, Parser};

fn after_a_run() -> Sandbox {
    let sandbox = Sandbox::new()
        .job("steps.a = { run = 'seq 200000 | tee numbers', edit = 'numbers' }")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_an_error() {
    let sandbox = after_a_run();
    let commands = "diff,logs,report,report --format html,status,status --json,runs,list,show job,schema,\
        completions bash,--help,--version,run job --json";
    for command in commands.split(',') {
        let script = format!("flow {command} > /dev/full");
        let outcome = sandbox
            .start(sandbox.command("sh").args(["-c", &script]), b"")
            .wait();
        outcome
            .code(1)
            .stderr_has("cannot write to standard output: No space left");
    }
    assert_eq!(sandbox.status()["status"], "succeeded");
}

#[test]
fn a_reader_that_has_seen_enough_is_no_error() {
    let sandbox = after_a_run();
    for command in ["diff", "logs"] {
        sandbox.sh(&format!(
            "(flow {command} 2> ../said; echo $? >> ../said) | head -n 1"
        ));
        assert_eq!(sandbox.read("../said"), "0\n");
    }
}

#[test]
fn a_long_log_is_printed_byte_for_byte_and_an_unreadable_one_is_named() {
    let sandbox = after_a_run().unprivileged();
    assert!(
        sandbox.run(&["logs"]).code(0).stdout
            == format!("── a, attempt 1 ──\n{}", sandbox.read("numbers"))
    );
    sandbox.sh("chmod 0 .flow/runs/*/logs/a.1.log");
    sandbox
        .run(&["logs"])
        .code(2)
        .stderr_has("logs/a.1.log: Permission denied");
}

fn summarising(answer: &str) -> Sandbox {
    let job = "summary = '{{ steps.a.text }}'\nsteps.a = { role = 'reader', prompt = 'Go' }";
    Sandbox::new()
        .agent("cat $SANDBOX/answer")
        .file("../answer", answer)
        .job(job)
}

#[test]
fn a_piped_report_keeps_a_less_than_sign_readable() {
    let answer = r"If a < b, n <= 3 or t<5, use Vec<T>, `Box<T>` or `grep '\<w'`, not \<w or &lt;.";
    let sandbox = summarising(answer);
    let piped =
        r"If a < b, n <= 3 or t<5, use Vec\<T>, `Box<T>` or `grep '\<w'`, not \\\<w or &lt;.";
    sandbox.run(&["run", "job"]).code(0).stdout_has(piped);
    sandbox
        .in_terminal(&["report"])
        .expect(r"use Vec<T>, `Box<T>` or `grep '\<w'`, not \<w or")
        .expect("&lt;.");
}

#[test]
fn no_text_becomes_html_in_a_piped_report() {
    let pieces = [
        "<b>", "</b>", "<!--", "<?", "<", "\\", "`", "`", "```", "\n", "\n\n", " ", "    ", "a",
        "[a](", ")", "|",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..20_000)
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect();
    let sandbox = summarising(&format!(
        "One `\nand `<b>`\n\n[a](`) <b> `\n\n{}",
        noise.replace("\n```", "\na```")
    ));
    let report = sandbox.run(&["run", "job"]).code(0).stdout;
    assert!(report.len() > noise.len());
    for (event, place) in Parser::new_ext(&report, Options::ENABLE_TABLES).into_offset_iter() {
        let before = &report[place.start.saturating_sub(80)..place.end];
        assert!(
            !matches!(event, Event::Html(_) | Event::InlineHtml(_)),
            "{before:?}"
        );
    }
}
