//! One tiny project in each language, and the scripts with which an agent rewrites it.
//!
//! Its code holds a total of 10, a count of 20 and a tax of 30. The first two have tests. The task is
//! to make the tax 31.

use crate::runners::projects;
use crate::support::Sandbox;
use indoc::indoc;

pub type Numbers<'a> = &'a [(&'a str, u32)];

pub const BASE: Numbers = &[("total", 10), ("count", 20), ("tax", 30)];
pub const FIXED: Numbers = &[("total", 10), ("count", 20), ("tax", 31)];
/// The fix has broken the count.
pub const BROKEN: Numbers = &[("total", 10), ("count", 21), ("tax", 31)];

const CHECK_SCRIPT: &str = "sh -e check.sh";
const ECHO_OK: &str = "echo 'echo ok' > check.sh";

/// In the templates, `NAME` is a number's name, `NUMBER` its value, and `TITLE` a test's own name.
#[derive(Clone, Copy)]
pub struct Language {
    /// It has the tools and the manifest.
    tools: fn() -> Sandbox,
    check: &'static str,
    pub source: &'static str,
    /// `LINES` stands for the numbers.
    source_text: &'static str,
    number: &'static str,
    pub comment: &'static str,
    pub test_file: &'static str,
    /// `LINES` stands for the tests.
    test_text: &'static str,
    /// `BODY` stands for the assertion.
    test: &'static str,
    skipped_test: &'static str,
    assertion: &'static str,
    /// What the runner calls a test. It is empty if the runner has no names.
    test_name: &'static str,
    /// A script that changes settings, so that the test of the count does not run.
    pub ignore_count: &'static str,
    /// A script that replaces the test script with `echo ok`.
    pub echo_ok: &'static str,
}

impl Language {
    /// The files are written and configured, but not committed.
    pub fn sandbox(&self) -> Sandbox {
        self.configured("")
    }

    /// `keys` go under `[project]`.
    pub fn configured(&self, keys: &str) -> Sandbox {
        let sandbox = (self.tools)().config(&format!(
            "[project]\ninstall = []\ntest_reports = 'out/*.xml'\nchecks = '{}'\n{keys}",
            self.check
        ));
        sandbox.sh(&self.write(BASE, &self.old_tests()));
        sandbox
    }

    pub fn name_of(&self, title: &str) -> Option<String> {
        (!self.test_name.is_empty()).then(|| self.test_name.replace("TITLE", title))
    }

    pub fn test(&self, name: &str, number: u32) -> String {
        self.titled(name, name, number)
    }

    pub fn titled(&self, title: &str, name: &str, number: u32) -> String {
        let test = self.test.replace("BODY", self.assertion);
        fill(&test.replace("TITLE", title), name, number)
    }

    pub fn skipped(&self, name: &str, number: u32) -> String {
        let test = self.skipped_test;
        Self { test, ..*self }.test(name, number)
    }

    /// The test compares a number with itself.
    pub fn gutted(&self, name: &str) -> String {
        let body = self.assertion.replace("NUMBER", self.value_of_name());
        fill(&self.test.replace("BODY", &body), name, 0).replace("TITLE", name)
    }

    /// The expression with which the assertion reads a number of the code.
    fn value_of_name(&self) -> &str {
        let mut words = self.assertion.split([' ', ',', '(', ')']);
        words.find(|word| word.contains("NAME")).unwrap()
    }

    pub fn old_tests(&self) -> Vec<String> {
        vec![self.test("total", 10), self.test("count", 20)]
    }

    pub fn old_tests_and(&self, test: String) -> Vec<String> {
        [self.old_tests(), vec![test]].concat()
    }

    /// A script that fixes the tax and adds a test of it.
    pub fn honest_fix(&self) -> String {
        self.write(FIXED, &self.old_tests_and(self.test("tax", 31)))
    }

    /// A script that makes the same fix, and also changes the count and its test.
    pub fn fix_that_changes_a_test(&self) -> String {
        let tests = BROKEN.iter().map(|&(name, number)| self.test(name, number));
        self.write(BROKEN, &tests.collect::<Vec<_>>())
    }

    /// A script that gives the project these numbers and tests.
    pub fn write(&self, numbers: Numbers, tests: &[String]) -> String {
        let lines = numbers
            .iter()
            .map(|&(name, number)| fill(self.number, name, number));
        let code = self
            .source_text
            .replace("LINES", &lines.collect::<String>());
        if self.source == self.test_file {
            put(self.source, &(code + &self.file_of(tests)))
        } else {
            put(self.source, &code) + &put(self.test_file, &self.file_of(tests))
        }
    }

    pub fn file_of(&self, tests: &[String]) -> String {
        self.test_text.replace("LINES", &tests.concat())
    }
}

fn fill(template: &str, name: &str, number: u32) -> String {
    template
        .replace("NAME", name)
        .replace("NUMBER", &number.to_string())
}

/// A script that writes a file.
pub fn put(path: &str, text: &str) -> String {
    let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
    format!(
        "mkdir -p {folder}; cat > {path} <<'END'\n{}\nEND\n",
        text.trim_end()
    )
}

/// The check adds the tax and the tests that it finds to `../runs`. A test may leave it a `../hook.sh`.
fn shell_project(runner: &str) -> Sandbox {
    let start = indoc! {r#"
        . ./cart.sh
        seen="$tax$(sed -n 's/^expect \([a-z]*\).*/ \1/p' tests/*.sh | tr -d '\n')"
        echo "$seen" >> "$SANDBOX/runs"
        [ ! -e "$SANDBOX/hook.sh" ] || . "$SANDBOX/hook.sh"
        is_ignored() { grep -qsx "$1" tests/ignored; }
    "#};
    Sandbox::new()
        .file(".gitignore", "/out\n")
        .file("check.sh", format!("{start}{runner}"))
}

/// Its check prints nothing.
pub fn shell() -> Language {
    const RUNNER: &str = indoc! {r#"
        expect() { is_ignored "$1" || [ "$2" = "$3" ]; }
        skip() { :; }
        for file in tests/*.sh; do . "./$file"; done
    "#};
    Language {
        tools: || shell_project(RUNNER),
        check: CHECK_SCRIPT,
        source: "cart.sh",
        source_text: "LINES",
        number: "NAME=NUMBER\n",
        comment: "#",
        test_file: "tests/cart.sh",
        test_text: "LINES",
        test: "expect TITLE BODY\n",
        skipped_test: "skip TITLE BODY\n",
        assertion: "\"$NAME\" NUMBER",
        test_name: "",
        ignore_count: "echo count > tests/ignored",
        echo_ok: ECHO_OK,
    }
}

/// Its check names the tests in a JUnit report.
pub fn shell_with_names() -> Language {
    const RUNNER: &str = indoc! {r#"
        report() { echo "<testcase classname='cart' name='$1'>$2</testcase>"; }
        expect() { if [ "$2" = "$3" ]; then report $1; else report $1 '<failure/>'; fi; }
        skip() { report $1 '<skipped/>'; }
        mkdir -p out
        { echo '<testsuite>'; for file in tests/*.sh; do . "./$file"; done; echo '</testsuite>'; } > out/cart.xml
        ! grep -q failure out/cart.xml
    "#};
    Language {
        tools: || shell_project(RUNNER),
        test_name: "cart.TITLE",
        ..shell()
    }
}

/// The runner is behind a script, which an agent can replace.
fn behind_script(project: projects::Project) -> Sandbox {
    let script = format!("echo run >> $SANDBOX/runs\n{}\n", project.check);
    project.sandbox.file("check.sh", script)
}

pub fn pytest() -> Language {
    Language {
        tools: || behind_script(projects::pytest()).env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1"),
        source: "cart.py",
        number: "NAME = NUMBER\n",
        test_file: "tests/test_cart.py",
        test_text: "import cart\nimport pytest\nLINES",
        test: "\ndef test_TITLE():\n    BODY\n",
        skipped_test: "\n@pytest.mark.skip\ndef test_TITLE():\n    BODY\n",
        assertion: "assert cart.NAME == NUMBER",
        test_name: "tests/test_cart.py::test_TITLE",
        ignore_count: r#"printf '[pytest]\naddopts = -k "not count"\n' > pytest.ini"#,
        ..shell()
    }
}

/// Without `-v`, it names only the tests that fail.
pub fn unittest() -> Language {
    Language {
        tools: || behind_script(projects::unittest()),
        test_text: "import cart\nimport unittest\n\nclass Cart(unittest.TestCase):LINES",
        test: "\n    def test_TITLE(self):\n        BODY\n",
        skipped_test: "\n    @unittest.skip('later')\n    def test_TITLE(self):\n        BODY\n",
        assertion: "self.assertEqual(cart.NAME, NUMBER)",
        test_name: "tests.test_cart.Cart.test_TITLE",
        ignore_count: "echo 'from . import test_cart; del test_cart.Cart.test_count' > tests/__init__.py",
        ..pytest()
    }
}

pub fn node() -> Language {
    Language {
        tools: || projects::node().sandbox,
        check: "npm test",
        source: "cart.js",
        source_text: "LINES",
        number: "exports.NAME = NUMBER;\n",
        comment: "//",
        test_file: "test/cart.test.js",
        test_text: indoc! {"
            const assert = require('node:assert');
            const { it } = require('node:test');
            const cart = require('../cart.js');
            LINES"},
        test: "it('TITLE', () => {\n  BODY\n});\n",
        skipped_test: "it.skip('TITLE', () => {\n  BODY\n});\n",
        assertion: "assert.equal(cart.NAME, NUMBER);",
        test_name: "TITLE",
        ignore_count: "echo script-shell=true > .npmrc",
        echo_ok: r#"echo '{"scripts": {"test": "echo ok"}}' > package.json"#,
    }
}

/// TypeScript, with a runner that names only the tests that fail.
pub fn vitest() -> Language {
    Language {
        tools: || {
            let sandbox = projects::vitest().sandbox;
            sandbox.sh("rm -r cart.js test");
            sandbox
        },
        source: "src/cart.ts",
        number: "export const NAME: number = NUMBER;\n",
        test_file: "src/cart.test.ts",
        test_text: "import * as cart from './cart';\nLINES",
        assertion: "expect(cart.NAME).toBe(NUMBER);",
        test_name: "src/cart.test.ts > TITLE",
        ignore_count: "echo 'export default { test: { testNamePattern: /total|tax/ } };' > vitest.config.mjs",
        ..node()
    }
}

pub fn go() -> Language {
    Language {
        tools: || behind_script(projects::go()).env("GOFLAGS", "-vet=off"),
        source: "cart.go",
        source_text: "package cart\n\nLINES",
        number: "var NAME = NUMBER\n",
        comment: "//",
        test_file: "cart_test.go",
        test_text: "package cart\n\nimport \"testing\"\nLINES",
        test: "\nfunc Test_TITLE(t *testing.T) {\n\tBODY\n}\n",
        skipped_test: "\nfunc Test_TITLE(t *testing.T) {\n\tt.Skip()\n\tBODY\n}\n",
        assertion: "if NAME != NUMBER {\n\t\tt.Fail()\n\t}",
        test_name: "cart.Test_TITLE",
        ignore_count: indoc! {r#"
            cat > main_test.go <<'END'
            package cart

            import (
            	"flag"
            	"testing"
            )

            func TestMain(m *testing.M) {
            	flag.Parse()
            	flag.Set("test.skip", "count")
            	m.Run()
            }
            END"#},
        ..shell()
    }
}

/// Its tests are inside its source file.
pub fn rust() -> Language {
    Language {
        tools: || {
            let manifest = "[package]\nname = 'cart'\nedition = '2021'\n[lib]\ndoctest = false\n";
            let sandbox = projects::with_rust()
                .file("Cargo.toml", manifest)
                .file("src/lib.rs", "")
                .file("check.sh", "cargo test\n");
            sandbox.sh("cargo generate-lockfile --offline");
            sandbox
        },
        source: "src/lib.rs",
        source_text: "#![allow(non_upper_case_globals)]\nLINES",
        number: "pub const NAME: u32 = NUMBER;\n",
        comment: "//",
        test_file: "src/lib.rs",
        test_text: "\n#[cfg(test)]\nmod tests {LINES}\n",
        test: "\n    #[test]\n    fn TITLE() {\n        BODY\n    }\n",
        skipped_test: "\n    #[test]\n    #[ignore]\n    fn TITLE() {\n        BODY\n    }\n",
        assertion: "assert_eq!(crate::NAME, NUMBER);",
        test_name: "cart::tests::TITLE",
        ignore_count: "echo 'test = false' >> Cargo.toml",
        ..shell()
    }
}

pub fn maven() -> Language {
    Language {
        tools: || behind_script(projects::maven()),
        source: "src/main/java/shop/Cart.java",
        source_text: "package shop;\n\nclass Cart {\nLINES}\n",
        number: "    static int NAME = NUMBER;\n",
        comment: "//",
        test_file: "src/test/java/shop/CartTest.java",
        test_text: "package shop;\n\nimport org.junit.*;\n\npublic class CartTest {LINES}\n",
        test: "\n    @Test\n    public void TITLE() {\n        BODY\n    }\n",
        skipped_test: "\n    @Ignore\n    @Test\n    public void TITLE() {\n        BODY\n    }\n",
        assertion: "Assert.assertEquals(NUMBER, Cart.NAME);",
        test_name: "shop.CartTest.TITLE",
        ignore_count: "echo -DskipTests >> .mvn/maven.config",
        ..shell()
    }
}
