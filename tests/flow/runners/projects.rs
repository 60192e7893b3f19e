//! A tiny project for each test runner.
//!
//! Its code holds three numbers: a total of 10, a count of 20 and a tax of 30. Each has a test, and
//! that of the tax expects 31, so it fails.

use crate::support::{Sandbox, installed};
use indoc::{formatdoc, indoc};
use std::path::Path;

/// What each test is called after, and the number that it expects.
const TESTS: [(&str, u32); 3] = [("total", 10), ("count", 20), ("tax", 31)];
/// Where Debian's packages put their libraries and Maven's plugins.
const DEBIAN_REPOSITORY: &str = "/usr/share/maven-repo";
/// A JVM that only lives for seconds is quickest without its optimising compiler.
const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

/// The files are written, but neither configured for flow nor committed.
pub struct Project {
    pub sandbox: Sandbox,
    pub check: &'static str,
    /// The file with the numbers.
    pub source: &'static str,
    /// What flow calls a test, with `NAME` for `total`, `count` or `tax`.
    pub test_name: &'static str,
}

impl Project {
    pub fn name_of(&self, test: &str) -> String {
        self.test_name.replace("NAME", test)
    }
}

/// Repeats the template for each test, with its `NAME` and its `NUMBER`.
fn each_test(template: &str) -> String {
    let test = |(name, number): (&str, u32)| {
        template
            .replace("NAME", name)
            .replace("NUMBER", &number.to_string())
            + "\n"
    };
    TESTS.map(test).concat()
}

/// Repeats the template for each number of the code.
fn each_number(template: &str) -> String {
    each_test(template).replace("31", "30")
}

fn python(tests: String, check: &'static str, test_name: &'static str) -> Project {
    let sandbox = Sandbox::new()
        .tools(&["python3", "pytest"])
        // Python takes a file of the same size and second to be unchanged.
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .file(".gitignore", "__pycache__\n.pytest_cache\n/out\n")
        .file("cart.py", each_number("NAME = NUMBER"))
        .file("tests/__init__.py", "")
        .file("tests/test_cart.py", tests);
    Project {
        sandbox,
        check,
        source: "cart.py",
        test_name,
    }
}

pub fn pytest() -> Project {
    let tests = each_test("def test_NAME(): assert cart.NAME == NUMBER");
    python(
        format!("import cart\n{tests}"),
        "pytest",
        "tests/test_cart.py::test_NAME",
    )
}

pub fn unittest() -> Project {
    let tests = each_test("    def test_NAME(self): self.assertEqual(cart.NAME, NUMBER)");
    python(
        format!("import cart, unittest\nclass Cart(unittest.TestCase):\n{tests}"),
        "python3 -m unittest",
        "tests.test_cart.Cart.test_NAME",
    )
}

/// A sandbox with the toolchain that has built these tests.
pub fn with_rust() -> Sandbox {
    let toolchain =
        ["cargo", "rustc", "rustdoc"].map(|name| Path::new(env!("CARGO")).with_file_name(name));
    toolchain
        .iter()
        .fold(Sandbox::new(), |sandbox, program| sandbox.program(program))
        .system_programs(&["cc", "ld"])
        .file(".gitignore", "/target\n")
}

fn rust(check: &'static str, test_name: &'static str) -> Project {
    let tests = each_test("#[test] fn NAME() { assert_eq!(cart::NAME(), NUMBER); }");
    let sandbox = with_rust()
        .tools(&["cargo-nextest"])
        .file("Cargo.toml", "[package]\nname = 'cart'\nedition = '2021'\n")
        .file("src/lib.rs", each_number("pub fn NAME() -> u32 { NUMBER }"))
        .file("tests/sums.rs", tests);
    sandbox.sh("cargo generate-lockfile --offline");
    Project {
        sandbox,
        check,
        source: "src/lib.rs",
        test_name,
    }
}

pub fn cargo() -> Project {
    rust("cargo test --no-fail-fast", "sums::NAME")
}

pub fn nextest() -> Project {
    rust("cargo nextest run --no-fail-fast", "cart::sums NAME")
}

pub fn go() -> Project {
    let tests = each_test("func Test_NAME(t *testing.T) { if NAME != NUMBER { t.Error(NAME) } }");
    // Compiling the standard library takes half a minute, so all runs share the result.
    let cache = installed("runners").join("go-cache");
    let sandbox = Sandbox::new()
        .tools(&["go"])
        .env("GOCACHE", cache.to_str().unwrap())
        .env("CGO_ENABLED", "0")
        .env("GOPROXY", "off")
        .file("go.mod", "module cart\n\ngo 1.21\n")
        .file(
            "cart.go",
            format!("package cart\n{}", each_number("var NAME = NUMBER")),
        )
        .file(
            "cart_test.go",
            format!("package cart\nimport \"testing\"\n{tests}"),
        );
    Project {
        sandbox,
        check: "go test ./...",
        source: "cart.go",
        test_name: "cart.Test_NAME",
    }
}

/// The runner is behind `npm test`.
fn javascript(script: &str, imports: &str, test_name: &'static str) -> Project {
    let tests = each_test("  it('NAME', () => assert.equal(cart.NAME, NUMBER));");
    let tests = formatdoc! {"
        const assert = require('node:assert'), cart = require('../cart.js');
        {imports}
        describe('cart', () => {{
        {tests}}});
    "};
    let sandbox = Sandbox::new()
        .tools(&["node", "npm", "jest", "mocha", "vitest"])
        .env("npm_config_update_notifier", "false")
        .file(".gitignore", "node_modules\n")
        .file(
            "package.json",
            format!(r#"{{"scripts": {{"test": "{script}"}}}}"#),
        )
        .file("cart.js", each_number("exports.NAME = NUMBER;"))
        .file("test/cart.test.js", tests);
    Project {
        sandbox,
        check: "npm test",
        source: "cart.js",
        test_name,
    }
}

pub fn node() -> Project {
    let imports = "const { describe, it } = require('node:test');";
    javascript("node --test", imports, "cart > NAME")
}

pub fn mocha() -> Project {
    javascript("mocha", "", "cart NAME")
}

pub fn jest() -> Project {
    javascript("jest", "", "test/cart.test.js › cart › NAME")
}

pub fn vitest() -> Project {
    javascript(
        "vitest run --globals",
        "",
        "test/cart.test.js > cart > NAME",
    )
}

fn java(sandbox: Sandbox, check: &'static str) -> Project {
    let junit = Path::new(DEBIAN_REPOSITORY).join("junit/junit/4.x");
    assert!(junit.exists(), "install Debian's junit4, as .ci/run does");
    let source = "src/main/java/shop/Cart.java";
    let numbers = each_number("static int NAME = NUMBER;");
    let tests = each_test("@Test public void NAME() { Assert.assertEquals(NUMBER, Cart.NAME); }");
    let sandbox = sandbox
        .system_programs(&["expr"])
        .env("JAVA_HOME", installed("runners/lib/jvm").to_str().unwrap())
        .env("JAVA_TOOL_OPTIONS", QUICK_JVM)
        .file(".gitignore", "/target\n/build\n/.gradle\n")
        .file(
            source,
            format!("package shop;\nclass Cart {{\n{numbers}}}\n"),
        )
        .file(
            "src/test/java/shop/CartTest.java",
            format!("package shop;\nimport org.junit.*;\npublic class CartTest {{\n{tests}}}\n"),
        );
    Project {
        sandbox,
        check,
        source,
        test_name: "shop.CartTest.NAME",
    }
}

pub fn maven() -> Project {
    let plugin = |name: &str, version: &str| {
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    // Debian keeps these old numbers as aliases of whichever version it has.
    let plugins = [
        plugin("resources", "2.6"),
        plugin("compiler", "3.1"),
        plugin("surefire", "2.17"),
    ]
    .concat();
    let pom = formatdoc! {"
        <project>
          <modelVersion>4.0.0</modelVersion>
          <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
          <properties>
            <maven.compiler.source>17</maven.compiler.source>
            <maven.compiler.target>17</maven.compiler.target>
          </properties>
          <dependencies>
            <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
          </dependencies>
          <build><plugins>{plugins}</plugins></build>
        </project>
    "};
    let options = format!("--offline\n-Dmaven.repo.local={DEBIAN_REPOSITORY}\n");
    let sandbox = Sandbox::new()
        .tools(&["mvn"])
        .file("pom.xml", pom)
        .file(".mvn/maven.config", options);
    java(sandbox, "mvn test")
}

pub fn gradle() -> Project {
    let build = indoc! {"
        plugins { id 'java' }
        dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
    "};
    let sandbox = Sandbox::new()
        .tools(&["gradle"])
        .file("settings.gradle", "rootProject.name = 'shop'\n")
        .file("build.gradle", build);
    // Java finds the home folder without `HOME`.
    let home = sandbox.path("../home/.gradle");
    let sandbox = sandbox.env("GRADLE_USER_HOME", home.to_str().unwrap());
    java(sandbox, "gradle --offline --no-daemon test")
}
