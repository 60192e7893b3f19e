//! What single programs do, such as test runners, linters and formatters.
//!
//! In the tables, commas divide the commands. Each is a program with the start of its arguments.

use super::purpose::{Aim, Objection};
use super::shell::{has_word, is_among};

const TESTS: [(&str, &str); 14] = [
    (
        "python",
        "pytest, py.test, unittest, manage.py test, django-admin test, runtests.py",
    ),
    (
        "npm",
        "jest, vitest, mocha, _mocha, ava, tap, tape, uvu, jasmine, borp, bun test, react-scripts test",
    ),
    ("cargo", "cargo test, cargo nextest run"),
    ("go", "go test, gotestsum, ginkgo"),
    ("ruby", "rspec"),
    (
        "composer",
        "phpunit, simple-phpunit, pest, paratest, artisan test",
    ),
    (
        "mix",
        "mix test, mix coveralls, mix coveralls.json, mix coveralls.html",
    ),
    ("dotnet", "dotnet test"),
    ("jvm", "sbt test, lein test"),
    ("deno", "deno test"),
    ("swift", "swift test"),
    ("dart", "dart test, flutter test"),
    ("haskell", "cabal test, stack test"),
    ("zig", "zig build test"),
];
const LINTERS: &str = "ruff check, flake8, pylint, mypy, pyright, basedpyright, ty check, eslint, \
    oxlint, xo, standard, stylelint, prettier, biome check, biome ci, biome lint, svelte-check, \
    next lint, deno lint, cargo clippy, go vet, golangci-lint run, staticcheck, rubocop, \
    standardrb, phpstan, psalm, phpcs, mix credo, shellcheck, dart analyze, flutter analyze";
/// These rewrite files, unless they have one of [`ONLY_CHECKS`].
const FORMATTERS: &str = "black, isort, ruff format, cargo fmt, rustfmt, mix format, dotnet format, \
    csharpier, php-cs-fixer, pint, rector, deno fmt, dprint fmt, oxfmt, taplo fmt, terraform fmt, \
    golangci-lint fmt, zig fmt, vue-cli-service lint, composer normalize, go mod tidy, mdformat";
const ONLY_CHECKS: &str = "check --check -check --check-only --diff -diff --dry-run --test --no-fix \
    --verify-no-changes --check-formatted";
const REWRITING_FLAGS: &str = "--fix --fix-only --write --apply --apply-unsafe --in-place \
    --autocorrect --autocorrect-all --auto-correct --auto-correct-all --write-changes --bless \
    --updateSnapshot --update-snapshot --update-snapshots --snapshot-update --test-update-snapshots \
    -update --update-golden --force-regen --regen-all";
/// Short flags mean something else to each program.
const REWRITING_SHORT_FLAGS: [(&str, &str); 4] = [
    (
        "prettier gofmt gofumpt goimports golines shfmt codespell misspell typos",
        "-w",
    ),
    ("sed perl clang-format yapf autopep8 autoflake", "-i -pi"),
    ("rubocop standardrb", "-a -A -x"),
    ("jest vitest ava", "-u --update"),
];
const OBJECTIONS: [(Objection, &str); 6] = [
    (
        Objection::Rewrites,
        "pre-commit, prek, lefthook, lint-staged, pretty-quick, phpcbf, pyupgrade, gts fix, go fmt, \
         go fix, go generate, go get, cargo fix, cargo update, dart format",
    ),
    (
        Objection::Alters,
        "git add, git am, git apply, git checkout, git clean, git commit, git merge, git pull, \
         git rebase, git reset, git restore, git stash, git switch, rm, mv, cp, ln, install, rsync, \
         dropdb, psql, mysql, redis-cli",
    ),
    (
        Objection::Publishes,
        "git push, gem push, docker push, dotnet nuget push, twine upload, codecov, coveralls, \
         goveralls, php-coveralls, mix coveralls.github, goreleaser, vercel, netlify",
    ),
    (
        Objection::NeedsBrowser,
        "playwright, cypress, wdio, nightwatch, testcafe, protractor, karma, ng test, ng e2e, \
         start-server-and-test, start-test, test-storybook, artisan dusk",
    ),
    (
        Objection::Installs,
        "sudo, apt, apt-get, brew, pip install, pip3 install, pip uninstall, pipx install, uv pip, \
         uv tool install, go install, cargo install, gem install, rustup, composer global, \
         yarn global, dotnet tool install, mix archive.install",
    ),
    (
        Objection::ReachesOut,
        "docker, docker-compose, podman, kubectl, helm, ssh, scp, curl, wget, gh, aws, gcloud, az",
    ),
];
pub const PUBLISHING_WORDS: &str =
    "publish deploy release upload sonar sonarqube coveralls codecov";
const DATABASE_WORDS: &str = "migrate reset drop seed";
pub const REWRITING_WORDS: &str = "fix autofix autocorrect apply rewrite";

/// One program with its arguments.
pub struct Call<'a> {
    /// This is the program's name, without its folder.
    pub program: &'a str,
    pub arguments: &'a [String],
}

/// Gives the name in a word such as `vendor/bin/phpunit`, `${PREFIX}mypy` or `eslint@9`.
pub fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '}']).next().unwrap_or(word);
    let name = name.split('@').next().unwrap_or(name);
    if name.starts_with("python3") {
        "python"
    } else {
        name
    }
}

pub fn is_tool(program: &str) -> bool {
    let lists = TESTS.iter().map(|(_, list)| *list);
    let lists = lists.chain(OBJECTIONS.iter().map(|(_, list)| *list));
    let mut commands = lists
        .chain([LINTERS, FORMATTERS])
        .flat_map(|list| list.split(", "));
    commands.any(|command| command.split(' ').next() == Some(program))
        || REWRITING_SHORT_FLAGS
            .iter()
            .any(|(programs, _)| is_among(program, programs))
        || is_among(program, "tsc vue-tsc mvn mvnw gradle gradlew")
}

impl<'a> Call<'a> {
    /// Gives the arguments that are no flags.
    pub fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let arguments = self.arguments.iter().map(String::as_str);
        arguments.filter(|word| !word.starts_with(['-', '+']))
    }

    /// Whether an argument is in the list, apart from any `=value` that does not turn it off.
    pub fn has(&self, list: &str) -> bool {
        self.arguments.iter().any(|word| {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            is_among(name, list) && value != "false"
        })
    }

    fn find_in(&self, table: &'static str) -> Option<&'static str> {
        table.split(", ").find(|command| {
            let mut own = [self.program].into_iter().chain(self.operands());
            command.split(' ').all(|word| own.next() == Some(word))
        })
    }

    fn is_jvm_build(&self) -> bool {
        is_among(self.program, "mvn mvnw gradle gradlew")
    }

    pub fn aim(&self) -> Option<Aim> {
        if self.has("--version --help --no-run --collect-only --watch --watchAll") {
            return None;
        }
        if self.is_jvm_build() {
            return self.aim_of_jvm_build();
        }
        if is_among(self.program, "node tsx") && self.has("--test") {
            return Some(Aim::Tests("npm"));
        }
        if is_among(self.program, "tsc vue-tsc") && self.has("--noEmit") {
            return Some(Aim::Lint("tsc".into()));
        }
        let tests = TESTS.iter().find(|(_, list)| self.find_in(list).is_some());
        let linter = || self.find_in(LINTERS).or(self.find_in(FORMATTERS));
        let tests = tests.map(|(stack, _)| Aim::Tests(stack));
        tests.or_else(|| Some(Aim::Lint(linter()?.into())))
    }

    fn aim_of_jvm_build(&self) -> Option<Aim> {
        let is_test = |goal: &str| {
            let task = goal.rsplit(':').next().unwrap_or(goal);
            match self.program {
                "mvn" | "mvnw" => is_among(goal, "test package verify install"),
                _ => {
                    is_among(task, "test check build jvmTest allTests")
                        || task.ends_with("UnitTest")
                }
            }
        };
        let leaves_out = |pair: &[String]| {
            is_among(&pair[0], "-x --exclude-task") && is_among(&pair[1], "test check")
        };
        let skips =
            self.has("-DskipTests -Dmaven.test.skip") || self.arguments.windows(2).any(leaves_out);
        if !skips && self.operands().any(is_test) {
            return Some(Aim::Tests("jvm"));
        }
        let is_linter = |goal: &&str| {
            is_among(
                goal,
                "spotlessCheck spotless:check ktlintCheck detekt checkstyle:check",
            )
        };
        self.operands()
            .find(is_linter)
            .map(|goal| Aim::Lint(goal.into()))
    }

    pub fn objections(&self) -> Vec<Objection> {
        let listed = OBJECTIONS
            .iter()
            .filter(|(_, list)| self.find_in(list).is_some());
        let mut objections: Vec<Objection> = listed.map(|(objection, _)| *objection).collect();
        let has_goal = |words: &str| {
            let mut goals = self.operands().filter(|goal| !has_word(goal, "test check"));
            self.is_jvm_build() && goals.any(|goal| has_word(goal, words))
        };
        let has_short_flag = |(programs, flags): &(&str, &str)| {
            // `sed` takes a suffix right after its flag.
            let has_suffix = |word: &String| self.program == "sed" && word.starts_with("-i");
            is_among(self.program, programs)
                && (self.has(flags) || self.arguments.iter().any(has_suffix))
        };
        // With `--diff` alone, php-cs-fixer shows what it has rewritten.
        let only_checks = match self.program {
            "php-cs-fixer" => "check --dry-run",
            _ => ONLY_CHECKS,
        };
        let edits_in_place = REWRITING_SHORT_FLAGS.iter().any(has_short_flag);
        let is_editor = is_among(self.program, "sed perl");
        let mut names = self.operands().map(program_name);
        let resets_data = self.aim().is_none() && names.any(|it| has_word(it, DATABASE_WORDS));
        if (edits_in_place && is_editor) || resets_data || has_goal("flyway liquibase") {
            objections.push(Objection::Alters);
        }
        if has_goal("push jib docker image helm k8s") {
            objections.push(Objection::ReachesOut);
        }
        if self.has(REWRITING_FLAGS)
            || (edits_in_place && !is_editor)
            || (self.find_in(FORMATTERS).is_some() && !self.has(only_checks))
            || has_goal(REWRITING_WORDS)
            || has_goal("format update dump")
        {
            objections.push(Objection::Rewrites);
        }
        // The arguments of a test runner or a linter are paths and filters, which may have any name.
        let names = [self.program].into_iter().chain(self.operands().take(2));
        let names_publishing = self.aim().is_none()
            && !is_among(
                self.program,
                "mkdir rm cp mv cat ls grep cmake make ninja ctest cd",
            )
            && !self.has("-c --configuration --profile")
            && names
                .map(program_name)
                .any(|name| has_word(name, PUBLISHING_WORDS));
        if names_publishing
            || has_goal(PUBLISHING_WORDS)
            || (self.is_jvm_build() && self.has("--scan"))
        {
            objections.push(Objection::Publishes);
        }
        if self.program == "vitest" && self.has("--browser --browser.enabled") {
            objections.push(Objection::NeedsBrowser);
        }
        let is_global = is_among(self.program, "npm pnpm bun") && self.has("-g --global link");
        if is_global || (self.is_jvm_build() && self.has("install")) {
            objections.push(Objection::Installs);
        }
        objections
    }
}
