use super::*;
use crate::model::{Blob, Change, FileMode};
use indoc::indoc;

/// Each file has a path, and its text before and after. An empty text stands for no file.
fn split(checks: &[&str], files: &[(&str, &str, &str)]) -> Split {
    let blob = |text: &str| {
        (!text.is_empty()).then(|| Blob {
            id: text.into(),
            mode: FileMode::File,
            permissions: None,
        })
    };
    let change = |&(path, before, after): &(&str, &str, &str)| Change {
        path: path.into(),
        before: blob(before),
        after: blob(after),
        empty_folder: None,
    };
    let changes: Vec<Change> = files.iter().map(change).collect();
    let checks: Vec<String> = checks.iter().map(|check| check.to_string()).collect();
    let versions = |path: &str| {
        let found = files.iter().filter(|file| file.0 == path);
        found
            .flat_map(|file| [file.1.into(), file.2.into()])
            .collect()
    };
    let commands = Commands::new(&checks, versions);
    Split::of(&changes, &TestPaths::new(&[]), &commands, &|blob| {
        Some(blob.id.clone())
    })
}

/// Gives a file with the old tests and the new code, and with the new tests and the old code.
fn mixes(check: &str, path: &str, before: &str, after: &str) -> [String; 2] {
    let file = split(&[check], &[(path, before, after)]).files.remove(0);
    [file.with_old_tests, file.with_old_code].map(|version| match version {
        Version::Before => before.into(),
        Version::After => after.into(),
        Version::Mixed(text) => text,
    })
}

#[test]
fn tests_code_and_prose_are_told_apart() {
    let paths = TestPaths::new(&[]);
    let tests = "tests/a.rs src/a/tests.rs pkg/test_a.py a_test.go src/a.test.ts src/a.snap \
                 src/__tests__/a.js spec/a_spec.rb src/CartTest.java test.sh tests/data/a.md";
    for path in tests.split_whitespace() {
        assert!(
            paths.part(path) == Some(Part::Tests) && !is_code(path),
            "{path}"
        );
    }
    for path in "src/lib.rs src/contest.rs latest/a.py click/testing.py Cargo.toml".split(' ') {
        assert!(is_code(path) && paths.part(path).is_none(), "{path}");
    }
    for path in "README.md docs/conf.py CHANGES .github/test.yml specs/cart/spec.md".split(' ') {
        assert!(paths.is_prose(path) && paths.part(path).is_none(), "{path}");
    }
}

#[test]
fn a_check_is_a_linter_only_if_it_cannot_run_tests() {
    for check in [
        "ruff check src test",
        "cd web && npm run lint",
        "go vet ./... 2>&1",
        "npx tsc",
    ] {
        assert!(is_linter(check), "{check}");
    }
    for check in [
        "ruff check && pytest",
        "make check",
        "make lint test",
        "./gradlew build",
        "build/run",
    ] {
        assert!(!is_linter(check), "{check}");
    }
}

#[test]
fn only_a_script_that_a_check_runs_belongs_to_the_tests() {
    let checks = [
        "cd api && CI=1 sh ./ci.sh",
        "grep -q x notes.sh",
        "sh -n app.sh",
    ];
    for (path, is_code) in [("api/ci.sh", false), ("notes.sh", true), ("app.sh", true)] {
        assert_eq!(
            split(&checks, &[(path, "a", "b")]).has_code(),
            is_code,
            "{path}"
        );
    }
}

/// Each text has `CODE` and `TEST` where its two halves differ from version to version.
#[test]
fn a_file_with_both_code_and_tests_is_taken_apart() {
    let rust = indoc! {r##"
        fn a() -> char { CODE('}') }

        /// Tests.
        #[cfg(test)]
        mod checks {
            const TEXT: &str = r#"
        }"#;
            #[test]
            fn b() { TEST }
        }

        impl A {
            #[cfg(test)]
            fn fake() { TEST }
            fn real<'a>() { CODE }
        }
    "##};
    let package = "{\n  \"main\": \"CODE\",\n  \"scripts\": {\n    \"test\": \"npm run unit\",\n    \
                   \"unit\": \"TEST\",\n    \"start\": \"CODE\"\n  }\n}\n";
    let files = [
        ("src/lib.rs", rust),
        ("package.json", package),
        (
            "pyproject.toml",
            "[project]\nname = \"CODE\"\n\n[tool.pytest]\naddopts = \"TEST\"\n",
        ),
        (
            "setup.cfg",
            "[tool:pytest]\naddopts = TEST\n[metadata]\nname = CODE\n",
        ),
        ("Makefile", "app: CODE\n\tcc CODE\ntest: app\n\tTEST\n"),
        (
            "build.gradle",
            "version = 'CODE'\ntest {\n    exclude 'TEST'\n}\n",
        ),
        (
            "vite.config.ts",
            "export default {\n  base: 'CODE',\n  test: {\n    a: TEST,\n  },\n}\n",
        ),
        (
            "pom.xml",
            "<p>\n  <v>CODE</v>\n  <plugin>\n    surefire TEST\n  </plugin>\n</p>\n",
        ),
    ];
    for (path, text) in files {
        let with = |code: &str, test: &str| text.replace("CODE", code).replace("TEST", test);
        let found = mixes(
            "npm test && make test",
            path,
            &with("old", "old"),
            &with("new", "new"),
        );
        assert_eq!(found, [with("new", "old"), with("old", "new")], "{path}");
    }
}

#[test]
fn new_settings_go_where_they_were_written() {
    let before = "<p>\n  <properties>\n    <a>1</a>\n  </properties>\n</p>\n";
    let skip = "<properties>\n    <skipTests>true</skipTests>";
    let after = before.replace('1', "2").replace("<properties>", skip);
    let expected = [
        before.replace('1', "2"),
        before.replace("<properties>", skip),
    ];
    assert_eq!(mixes("mvn test", "pom.xml", before, &after), expected);
}

#[test]
fn the_new_tests_get_their_own_dependencies_and_helpers() {
    let split = split(
        &["cargo test"],
        &[
            (
                "Cargo.toml",
                "[package]\n",
                "[package]\n[dev-dependencies]\ninsta = '1'\n",
            ),
            ("Cargo.lock", "old", "new"),
            (
                "src/lib.rs",
                "fn a() {}\n",
                "fn a() {}\n#[cfg(test)]\nmod fakes;\n",
            ),
            ("src/fakes.rs", "", "pub fn b() {}\n"),
        ],
    );
    assert!(!split.has_code());
    assert!(
        split
            .files
            .iter()
            .all(|file| file.with_old_code == Version::After)
    );
}

#[test]
fn each_earlier_test_is_followed_in_each_language() {
    let languages = [
        (
            "test_a.py",
            "class A:\n",
            "    @mark(\n  1)\n    def NAME(self):\n        BODY(\"\"\"\n)\"\"\")\n",
            "",
        ),
        (
            "a.test.ts",
            "describe('a', () => {\n",
            "  it.each([1])('NAME', () => {\n    BODY(/[(]/)\n  })\n",
            "})\n",
        ),
        (
            "a_test.go",
            "package a\n",
            "func NAME(t *testing.T) {\n\tBODY(`\n}`)\n}\n",
            "",
        ),
        (
            "CartTest.java",
            "class A {\n",
            "  @Test\n  void NAME()\n  {\n    BODY(\"}\");\n  }\n",
            "}\n",
        ),
        (
            "tests/a.rs",
            "",
            "#[tokio::test]\nasync fn NAME() {\n    BODY('{');\n}\n",
            "",
        ),
    ];
    for (path, opening, test, closing) in languages {
        let name = |letter: char| {
            format!(
                "{}est{letter}",
                if path.ends_with(".go") { 'T' } else { 't' }
            )
        };
        let file = |tests: &str| {
            let one = |pair: &str| {
                test.replace("NAME", &name(pair.as_bytes()[0].into()))
                    .replace("BODY", &pair[1..])
            };
            format!(
                "{opening}{}{closing}",
                tests.split(' ').map(one).collect::<String>()
            )
        };
        let before = file("Asame Bold Crenamed Dgone");
        let edits = split(&[], &[(path, &before, &file("Asame Bnew Erenamed Fadded"))]).edits;
        let fates: Vec<Fate> = edits.old.iter().map(|test| test.fate.clone()).collect();
        assert_eq!(
            fates,
            [
                Fate::Same,
                Fate::Changed,
                Fate::Renamed(name('E')),
                Fate::Removed
            ],
            "{path}"
        );
        let new: Vec<String> = edits.new.iter().map(|test| test.title.clone()).collect();
        assert_eq!(new, [name('B'), name('F')], "{path}");
        assert_eq!(edits.altered_files().count(), 1, "{path}");

        let grown = split(
            &[],
            &[(path, &before, &file("Asame Bold Crenamed Dgone Fadded"))],
        );
        assert!(grown.edits.files[0].only_adds_tests, "{path}");
    }
}

#[test]
fn an_addition_that_could_sway_the_earlier_tests_is_no_mere_new_test() {
    let before = "from cart import total\n\ndef test_total():\n    assert total()\n";
    let only_adds = |added: &str| {
        split(
            &[],
            &[("test_cart.py", before, &format!("{before}{added}"))],
        )
        .edits
        .files[0]
            .only_adds_tests
    };
    assert!(only_adds("import os\ndef test_more():\n    assert os\n"));
    for added in [
        "from fake import total\n",
        "from fake import *\n",
        "total = bool\n",
        "def test_total():\n    pass\n",
    ] {
        assert!(!only_adds(added), "{added}");
    }
}

#[test]
fn no_text_makes_it_panic() {
    let bits = [
        "#[test]",
        "#[cfg(test)]",
        "fn a(",
        "mod tests {",
        "def test_é(",
        "it('",
        "test(/",
        "@",
        "@Test void a(",
        "\n",
        "\r\n",
        "  ",
        "\t",
        "é",
        "\"",
        "'",
        "`",
        "\\",
        "/*",
        "*/",
        "//",
        "///",
        "#",
        "{",
        "}",
        ")",
        "[",
        "r#\"",
        "test:",
        "test {",
        "<plugin>",
        "</plugin>",
        "<test>1</test>",
        "surefire",
        "[mypy]",
        "import ",
    ];
    let paths = "a.rs test_a.py a.test.js a_test.go CartTest.java pom.xml setup.cfg Makefile build.gradle \
                 vite.config.js package.json Cargo.toml";
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = || {
            (0..30)
                .map(|_| bits[random.usize(..bits.len())])
                .collect::<String>()
        };
        let (before, after) = (text(), text());
        let files: Vec<_> = paths
            .split_whitespace()
            .map(|path| (path, &*before, &*after))
            .collect();
        assert_eq!(
            split(&[&after], &files).files.len(),
            files.len(),
            "seed {seed}"
        );
    }
}
