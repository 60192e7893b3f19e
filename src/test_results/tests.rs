//! The logs are the fuzzer's seeds, which the real runners have printed.

use super::{Collector, TestResults, TestStatus};
use indoc::indoc;
use std::fs;
use std::path::Path;
use tempfile::TempDir;

const REPORT: &str = r#"<testsuite failures="1">
    <testcase classname="Cart" name="total"><failure>1 &lt; 2</failure></testcase>
    <testcase classname="Cart" name="count"/>
</testsuite>"#;

struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// `check` does to the tree what the check would.
    fn collect(&self, command: &str, log: &str, check: impl FnOnce()) -> Option<TestResults> {
        let root = self.0.path();
        let patterns = ["out/*.xml".into()];
        let collector = Collector::new(root, &patterns, |_| None).with_command(command);
        check();
        self.write("log", &log.replace("/project", root.to_str().unwrap()));
        collector.read(&root.join("log"))
    }
}

fn recorded(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs/tests");
    fs::read_to_string(folder.join(name)).unwrap()
}

fn shown(results: Option<TestResults>) -> String {
    let Some(results) = results else {
        return "no names\n".into();
    };
    let mut text = String::new();
    for test in &results.tests {
        text += &format!("{:?} {}", test.status, test.name);
        if let Some(line) = test.message.lines().next() {
            text += &format!(" | {line}");
        }
        text += "\n";
    }
    let (failures, passes) = (results.names_all_failures, results.names_all_passes);
    text + &format!(
        "all failures: {failures}, all passes: {passes}, passed: {:?}\n",
        results.passed
    )
}

fn of_log(log: &str) -> Option<TestResults> {
    Tree::new().collect("check", log, || {})
}

fn logs() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs/tests");
    let mut names: Vec<String> = crate::disk::paths_in(&folder)
        .iter()
        .map(|path| path.file_name().unwrap().to_str().unwrap().to_owned())
        .filter(|name| name.ends_with(".log"))
        .collect();
    names.sort();
    names
}

#[test]
fn each_runners_output_is_read() {
    let mut all = String::new();
    for name in logs() {
        let log = recorded(&name);
        let results = shown(of_log(&log));
        assert_eq!(shown(of_log(&log.replace('\n', "\r\n"))), results);
        all += &format!("== {name}\n{results}");
    }
    insta::assert_snapshot!(all);
}

#[test]
fn runners_in_one_command_do_not_disturb_each_other() {
    let names = [
        "cargo",
        "go",
        "jest",
        "mocha",
        "nextest",
        "node-spec",
        "node-tap",
        "pytest",
        "unittest",
        "vitest",
    ];
    let logs = names.map(|name| recorded(&format!("{name}.log")));
    let counts = logs.each_ref().map(|log| of_log(log).unwrap().tests.len());
    for (first, log) in logs.iter().enumerate() {
        let second = (first + 3) % logs.len();
        for second in [first, second] {
            let both = of_log(&format!("{log}{}", logs[second])).unwrap();
            let pair = (names[first], names[second]);
            assert_eq!(both.tests.len(), counts[first] + counts[second], "{pair:?}");
            assert!(both.names_all_failures, "{pair:?}");
        }
    }
}

#[test]
fn a_log_that_ends_halfway_never_names_all_failures() {
    for (name, end) in [
        ("cargo", "test result:"),
        ("cargo", "     Running tests/it.rs"),
        ("go", "FAIL\tshop/cart"),
        ("jest", "Test Suites:"),
        ("mocha", "  4 failing"),
        ("mocha", "  3) cart"),
        ("nextest", "     Summary"),
        ("node-spec", "ℹ tests"),
        ("node-tap", "# tests"),
        ("pytest", "short test summary info"),
        ("unittest", "Ran "),
        ("vitest", " Test Files"),
    ] {
        let log = recorded(&format!("{name}.log"));
        let results = of_log(log.split_once(end).unwrap().0);
        let has_failure =
            |results: &TestResults| results.tests.iter().any(|test| test.status.is_failure());
        let is_sure =
            results.is_some_and(|results| results.names_all_failures && has_failure(&results));
        assert!(!is_sure, "{name}, before {end}");
    }
}

#[test]
fn an_option_to_stop_at_the_first_failure_is_found_behind_a_script() {
    let log = recorded("mocha.log");
    for (command, file, text, is_sure) in [
        ("npm test", "package.json", r#""test": "mocha""#, true),
        ("npm test", "package.json", r#""test": "mocha -b""#, false),
        ("npm test", ".mocharc.yml", "bail: true", false),
        ("npm test", ".mocharc.yml", "bail: false", true),
        ("sh ci/test", "ci/test", "go test -failfast", false),
        ("python -m unittest -f", "a", "", false),
        ("cargo test --no-fail-fast", "a", "", true),
    ] {
        let tree = Tree::new();
        tree.write(file, text);
        let results = tree.collect(command, &log, || {}).unwrap();
        assert_eq!(results.names_all_failures, is_sure, "{command} {text}");
    }
}

#[test]
fn only_a_report_that_the_check_has_written_is_read() {
    let tree = Tree::new();
    tree.write("out/old.xml", &REPORT.replace("Cart", "Old"));
    let results = tree.collect("check", "", || tree.write("out/new.xml", REPORT));
    let expected = indoc! {"
        Failed Cart.total | 1 < 2
        Passed Cart.count
        all failures: true, all passes: true, passed: Some(1)
    "};
    assert_eq!(shown(results), expected);
    assert!(tree.collect("check", "", || {}).is_none());
}

#[test]
fn a_bad_report_costs_only_its_own_names() {
    let spoilers: [fn(&Path); 6] = [
        |path| fs::write(path, &REPORT[..REPORT.len() - 12]).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, b"<testsuite name='\xff'/>").unwrap(),
        |path| fs::File::create(path).unwrap().set_len(1 << 30).unwrap(),
        |path| std::os::unix::fs::symlink("good.xml", path).unwrap(),
        |path| {
            assert!(
                std::process::Command::new("mkfifo")
                    .arg(path)
                    .status()
                    .unwrap()
                    .success()
            )
        },
    ];
    for spoil in spoilers {
        let tree = Tree::new();
        let results = tree.collect("check", "", || {
            tree.write("out/good.xml", REPORT);
            spoil(&tree.0.path().join("out/bad.xml"));
        });
        let results = results.unwrap();
        assert_eq!(
            (results.tests.len(), results.names_all_failures),
            (2, false)
        );
    }
}

#[test]
fn a_test_that_is_both_printed_and_reported_is_listed_once() {
    let tree = Tree::new();
    let log = "--- FAIL: total (0.00s)\n--- FAIL: other (0.00s)\nFAIL\nFAIL\tcart\t0.1s\n";
    let results = tree.collect("check", log, || tree.write("out/a.xml", REPORT));
    let tests = results.unwrap().tests;
    let failed = tests
        .iter()
        .filter(|test| test.status == TestStatus::Failed);
    let names: Vec<&str> = failed.map(|test| &*test.name).collect();
    assert_eq!(names, ["Cart.total", "cart.other"]);
}

#[test]
fn a_build_that_skips_modules_does_not_name_all_failures() {
    let skipped = "[INFO] Reactor Summary for shop 1:\n[INFO] app ........ SKIPPED\n";
    for (log, more, folder, is_sure) in [
        ("maven.log", "", "target/surefire-reports", true),
        ("maven.log", skipped, "target/surefire-reports", false),
        ("gradle.log", "", "build/test-results/test", true),
        (
            "gradle.log",
            "> Task :app:jar\nBUILD FAILED in 1s",
            "build/test-results/test",
            false,
        ),
    ] {
        let tree = Tree::new();
        tree.write("cart/src/test/java/Cart.java", "");
        let write = || tree.write(&format!("cart/{folder}/TEST-Cart.xml"), REPORT);
        let results = tree
            .collect("check", &(recorded(log) + more), write)
            .unwrap();
        assert_eq!(results.names_all_failures, is_sure, "{log} {more}");
        let file = results.tests[0].file.as_deref();
        assert_eq!(file, Some("cart/src/test/java/Cart.java"));
    }
}

#[test]
fn the_users_own_options_are_kept() {
    let tree = Tree::new();
    tree.write("go.mod", "");
    tree.write("go-env", "GOFLAGS=-tags=slow\n");
    let root = tree.0.path();
    let variable = |name: &str| match name {
        "PYTEST_ADDOPTS" => Some("-x".into()),
        "GOENV" => Some(root.join("go-env").to_str().unwrap().to_owned()),
        _ => None,
    };
    let env = Collector::new(root, &[], variable).env();
    let values: Vec<&str> = env.iter().map(|(_, value)| &**value).collect();
    assert_eq!(values, ["-rpsxXEf -x", "-test.v -tags=slow"]);
}
