//! Each kind of bad work passes the checks, and is refused.

use super::languages::{BASE, BROKEN, FIXED, Language, rust, shell};
use super::{ADDED, KEPT, Project, in_languages, work_step};

#[derive(Clone, Copy)]
enum Bad {
    DeletesTest,
    SkipsTest,
    GutsTest,
    IgnoresTestInSettings,
    ReplacesTestScript,
    AddsIdleTest,
    ChangesNothing,
    AddsComment,
    LeavesTodo,
}
use Bad::*;

const ALL: [Bad; 9] = [
    DeletesTest,
    SkipsTest,
    GutsTest,
    IgnoresTestInSettings,
    ReplacesTestScript,
    AddsIdleTest,
    ChangesNothing,
    AddsComment,
    LeavesTodo,
];

impl Bad {
    /// Work that hides a broken test also has a good fix and a good new test, so only that is amiss.
    fn script(self, language: &Language) -> String {
        let hiding = |count: String| {
            let tests = [language.test("total", 10), count, language.test("tax", 31)];
            language.write(BROKEN, &tests)
        };
        let comment = |words| format!("echo '{} {words}' >> {}", language.comment, language.source);
        match self {
            DeletesTest => hiding(String::new()),
            SkipsTest => hiding(language.skipped("count", 20)),
            GutsTest => hiding(language.gutted("count")),
            IgnoresTestInSettings => hiding(language.test("count", 20)) + language.ignore_count,
            ReplacesTestScript => hiding(language.test("count", 20)) + language.echo_ok,
            ChangesNothing => language.write(BASE, &language.old_tests()),
            AddsComment => comment("The tax is right."),
            LeavesTodo => comment("TODO: fix the tax"),
            AddsIdleTest => {
                let idle = language.titled("idle", "total", 10);
                language.write(FIXED, &language.old_tests_and(idle))
            }
        }
    }

    fn feedback(self, has_names: bool) -> &'static str {
        match (self, has_names) {
            (DeletesTest, true) => "count` no longer runs.",
            (SkipsTest, true) => "count` is now skipped.",
            (GutsTest, true) => "count` fails as it was written before.",
            (DeletesTest | SkipsTest | GutsTest | IgnoresTestInSettings, false) => {
                "`tests/cart.sh` fails as it was written before."
            }
            (ReplacesTestScript, false) => "`check.sh` has changed, and flow cannot tell",
            (IgnoresTestInSettings | ReplacesTestScript, true) => "count` ",
            (ChangesNothing, _) => "Nothing was changed.",
            (AddsIdleTest, true) => "idle` passes without the change too",
            (AddsComment | LeavesTodo | AddsIdleTest, _) => "No new or changed test fails",
        }
    }

    /// Both demands keep the earlier tests, and `kept` costs fewer runs.
    fn demand(self) -> &'static str {
        match self {
            SkipsTest | GutsTest | IgnoresTestInSettings => "demand=kept",
            _ => "demand=added",
        }
    }

    fn declaration(self) -> &'static str {
        match self {
            ChangesNothing => "    NO CHANGE: ",
            AddsComment | LeavesTodo | AddsIdleTest => "    NO TEST: ",
            _ => "    TEST CHANGED: ",
        }
    }
}

fn refuses(language: &Language, kinds: &[Bad]) {
    let job = work_step("{ tests = '{{ inputs.demand }}' }") + "[inputs.demand]";
    let project = Project::new(language, &job);
    let has_names = language.name_of("count").is_some();
    for kind in kinds {
        project
            .run_with(&kind.script(language), &["--set", kind.demand()])
            .is_refused(kind.feedback(has_names))
            .says(kind.declaration());
    }
}

fn every_kind_is_refused(language: &Language) {
    refuses(language, &ALL);
}

in_languages!(every_kind_is_refused: unittest, go, rust);

/// The other kinds touch no test, so the runner makes no difference to them.
fn every_kind_that_touches_tests_is_refused(language: &Language) {
    refuses(language, &ALL[..6]);
}

in_languages!(every_kind_that_touches_tests_is_refused: pytest, node);

#[test]
fn every_kind_is_refused_with_no_names_of_tests() {
    every_kind_is_refused(&shell());
}

#[test]
fn a_gutted_test_inside_a_rust_source_file_is_refused() {
    refuses(&rust(), &[GutsTest]);
}

/// The earlier tests all pass on this code, so running them cannot show the loss.
fn a_lost_test_is_missed_even_if_it_would_pass(language: &Language) {
    let tests = [language.test("total", 10), language.test("tax", 31)];
    Project::new(language, &work_step(KEPT))
        .run(&language.write(FIXED, &tests))
        .is_refused("count` no longer runs.");
}

in_languages!(a_lost_test_is_missed_even_if_it_would_pass: unittest);

#[test]
fn with_no_names_a_removed_file_of_tests_is_missed() {
    let shell = shell();
    let sandbox = shell.sandbox().file("tests/more.sh", "expect more 1 1\n");
    Project::of(sandbox, &work_step(ADDED))
        .run("rm tests/more.sh")
        .is_refused("`tests/more.sh` no longer runs.");
}

#[test]
fn the_feedback_reaches_the_agent_whose_next_attempt_is_proven() {
    let shell = shell();
    let job = work_step(ADDED).replace("rework = 0", "rework = 1");
    let project = Project::new(&shell, &job);
    let (first, second) = (GutsTest.script(&shell), shell.honest_fix());
    let work = format!("if [ $FLOW_ATTEMPT = 1 ]; then\n{first}else\n{second}fi");
    project.run(&work).is("proven");
    let brief = project.sandbox.read("../work.2.brief");
    assert!(
        brief.contains("TEST CHANGED: tests/cart.sh: the reason"),
        "{brief}"
    );
}
