//! The checks and the install commands that flow finds for a project.

use crate::support::Sandbox;

type Files<'a> = &'a [(&'a str, &'a str)];

const TESTED: &str = r#"{"scripts": {"test": "node --test"}}"#;
const WORKSPACES: (&str, &str) = ("package.json", r#"{"workspaces": ["packages/*"]}"#);
const PACKAGE: (&str, &str) = (
    "pyproject.toml",
    "[build-system]\n[project.optional-dependencies]\ntest = ['pytest']",
);

fn project(files: Files) -> Sandbox {
    files.iter().fold(Sandbox::new(), |sandbox, (path, text)| {
        sandbox.file(path, text)
    })
}

#[track_caller]
fn found(sandbox: Sandbox, list: &str) -> String {
    let sandbox = sandbox.job(&format!(
        r#"steps.a.prompt = "[{{{{ {list} | join('; ') }}}}]""#
    ));
    sandbox.run(&["run", "job"]).code(0);
    let answer = sandbox.read(sandbox.run_dir().join("a.md"));
    answer[1..answer.len() - 1].into()
}

#[test]
fn checks_fit_the_projects_layout() {
    let built =
        r#"{"main": "dist/a.js", "name": "a", "scripts": {"build": "tsc", "test": "node --test"}}"#;
    let cases: &[(Files, &str)] = &[
        (
            &[("Cargo.toml", "\u{feff}[ workspace ] # all\r\n")],
            "cargo test --workspace",
        ),
        (
            &[("Cargo.toml", "workspace.members = ['a']")],
            "cargo test --workspace",
        ),
        (
            &[("Cargo.toml", "[package]\nworkspace = '..'")],
            "cargo test",
        ),
        (
            &[PACKAGE, ("venv/pyvenv.cfg", "")],
            "venv/bin/python -m pytest",
        ),
        (
            &[PACKAGE, ("my env/pyvenv.cfg", "")],
            "'my env/bin/python' -m pytest",
        ),
        (
            &[PACKAGE, (".venv", "a name for pyenv")],
            "python3 -m pytest",
        ),
        (
            &[("manage.py", "import django"), ("tests/a.py", "")],
            "python3 manage.py test",
        ),
        (
            &[
                ("manage.py", "import django"),
                ("requirements/dev.txt", "pytest-django"),
            ],
            "python3 -m pytest",
        ),
        (
            &[
                ("go.work", "go 1.22\nuse (\n\t./a // one\n\t../x\n)\nuse b"),
                ("a/go.mod", ""),
                ("b/go.mod", ""),
            ],
            "go vet ./a/... ./b/...; go test ./a/... ./b/...",
        ),
        (
            &[(
                "package.json",
                r#"{"packageManager": "pnpm@9.0.0", "scripts": {"test": "x"}}"#,
            )],
            "pnpm test",
        ),
        (&[("package.json", built)], "npm test"),
        (
            &[("package.json", built), ("test/a.js", "require('..')")],
            "npm run build; npm test",
        ),
        (
            &[
                ("package.json", built),
                ("test/a.js", "import '../lib/a.js'"),
            ],
            "npm test",
        ),
        (
            &[
                (
                    "package.json",
                    r#"{"scripts": {"compile": "tsc", "test": "mocha out/test"}}"#,
                ),
                (".gitignore", "/out/"),
            ],
            "npm run compile; npm test",
        ),
        (
            &[(
                "package.json",
                r#"{"scripts": {"build": "x", "pretest": "npm run build", "test": "x dist"}}"#,
            )],
            "npm test",
        ),
        (
            &[WORKSPACES, ("packages/a/package.json", TESTED)],
            "npm run test --workspaces --if-present",
        ),
        (
            &[
                WORKSPACES,
                ("packages/a/package.json", built),
                ("packages/b/package.json", r#"{"dependencies": {"a": "*"}}"#),
            ],
            "npm run build --workspaces --if-present; npm run test --workspaces --if-present",
        ),
        (
            &[
                WORKSPACES,
                ("yarn.lock", ""),
                ("packages/a/package.json", TESTED),
                ("packages/b/package.json", "{}"),
            ],
            "cd packages/a && yarn test",
        ),
        (
            &[
                ("package.json", "{}"),
                ("pnpm-workspace.yaml", "packages:\n  # all\n  - 'libs/**'\n"),
                ("libs/x/a/package.json", TESTED),
            ],
            "pnpm --recursive run test",
        ),
        (&[WORKSPACES, ("packages/a/package.json", "[]")], ""),
    ];
    for (files, checks) in cases {
        assert_eq!(
            found(project(files), "project.checks"),
            *checks,
            "{files:?}"
        );
    }
}

#[test]
fn install_is_the_package_managers_own() {
    let package = ("package.json", "{}");
    let cases: &[(Files, &str)] = &[
        (&[package], "npm install"),
        (
            &[package, ("pnpm-lock.yaml", "")],
            "pnpm install --no-frozen-lockfile",
        ),
        (
            &[package, ("yarn.lock", "# yarn lockfile v1")],
            "yarn install --non-interactive",
        ),
        (
            &[package, ("yarn.lock", "# x\n__metadata:\n")],
            "yarn install --no-immutable",
        ),
        (&[package, ("bun.lock", "")], "bun install"),
        (
            &[PACKAGE, ("uv.lock", "")],
            "uv sync --inexact --extra test",
        ),
        (
            &[
                PACKAGE,
                ("requirements.txt", ""),
                ("env/pyvenv.cfg", ""),
                ("env/bin/pip", ""),
            ],
            "env/bin/python -m pip install -r requirements.txt; env/bin/python -m pip install -e '.[test]'",
        ),
        (
            &[("setup.py", ""), (".venv/pyvenv.cfg", "uv = 0.9")],
            "uv pip install --python .venv/bin/python -e .",
        ),
        (
            &[("composer.json", "{}"), ("composer.lock", "")],
            "composer update '*/*' --minimal-changes --no-interaction",
        ),
        (&[("Cargo.toml", ""), ("go.mod", "")], ""),
        (
            &[package, (".flow/config.toml", "project.install = []")],
            "",
        ),
    ];
    for (files, install) in cases {
        assert_eq!(
            found(project(files), "project.install"),
            *install,
            "{files:?}"
        );
    }
}

#[test]
fn nothing_is_installed_outside_a_virtualenv() {
    let install = |sandbox| found(sandbox, "project.install");
    let poetry = || project(&[PACKAGE, ("poetry.lock", "")]);
    let no_virtualenvs = "[virtualenvs]\ncreate = false";
    assert!(install(poetry()).ends_with("; poetry install --no-interaction --extras test"));
    assert_eq!(install(poetry().env("CONDA_PREFIX", "/conda/envs/a")), "");
    assert_eq!(
        install(poetry().env("POETRY_VIRTUALENVS_CREATE", "false")),
        ""
    );
    assert_eq!(install(poetry().file("poetry.toml", no_virtualenvs)), "");
    assert_eq!(
        install(project(&[PACKAGE, ("uv.lock", "")]).env("UV_PROJECT_ENVIRONMENT", "/usr/local")),
        ""
    );
    assert_eq!(install(project(&[PACKAGE])), "");
    assert_eq!(
        install(project(&[
            PACKAGE,
            (".venv/conda-meta/history", ""),
            (".venv/bin/pip", "")
        ])),
        ""
    );

    let sandbox = project(&[
        PACKAGE,
        ("../outside/pyvenv.cfg", ""),
        ("../outside/bin/pip", ""),
    ]);
    let outside = sandbox.path("../outside");
    let active = sandbox.env("VIRTUAL_ENV", outside.to_str().unwrap());
    assert_eq!(
        install(active),
        r#""${VIRTUAL_ENV:?}/bin/python" -m pip install -e '.[test]'"#
    );
}

#[test]
fn a_repo_has_its_own_install() {
    let sandbox = || project(&[("../api/package.json", "{}")]);
    assert_eq!(
        found(
            sandbox().config("repos.api.path = '../api'"),
            "repos.api.install"
        ),
        "npm install"
    );
    let configured = sandbox().config("repos.api = { path = '../api', install = 'make deps' }");
    assert_eq!(found(configured, "repos.api.install"), "make deps");
}

#[track_caller]
fn assert_checks(cases: &[(Files, &str)]) {
    for (files, checks) in cases {
        assert_eq!(
            found(project(files), "project.checks"),
            *checks,
            "{files:?}"
        );
    }
}

#[test]
fn each_part_of_a_project_has_its_tests() {
    let workspace = "[tool.uv.workspace]\nmembers = ['libs/*']\nexclude = ['libs/gone']\n";
    let members = |root| {
        [
            ("pyproject.toml", root),
            ("uv.lock", ""),
            ("libs/a/pyproject.toml", ""),
            ("libs/a/tests/test_a.py", ""),
            ("libs/b/pyproject.toml", ""),
            ("libs/gone/pyproject.toml", ""),
            ("libs/gone/tests/test_a.py", ""),
        ]
    };
    let from_root = format!("{workspace}[tool.pytest.ini_options]\ntestpaths = ['libs']");
    let backend = ("backend/requirements.txt", "pytest");
    let frontend = ("frontend/package.json", TESTED);
    let both = [backend, frontend, ("examples/package.json", TESTED)];
    assert_checks(&[
        (&members(workspace), "cd libs/a && uv run python -m pytest"),
        (&members(&from_root), "uv run python -m pytest"),
        (
            &both,
            "cd backend && python3 -m pytest; cd frontend && npm test",
        ),
        (
            &[
                ("package.json", r#"{"workspaces": ["frontend"]}"#),
                backend,
                frontend,
            ],
            "npm run test --workspaces --if-present; cd backend && python3 -m pytest",
        ),
        (
            &[PACKAGE, frontend, ("theme/package.json", TESTED)],
            "python3 -m pytest; cd frontend && npm test",
        ),
        (&[("Makefile", "test:"), backend, frontend], "make test"),
        (&[(".gitignore", "/frontend/"), frontend], ""),
    ]);
    let install = |checks| found(project(&both).config(checks), "project.install");
    assert_eq!(
        install("project.checks = ['cd frontend && npm test']"),
        "cd frontend && npm install"
    );
    assert_eq!(install("project.checks = ['true']"), "");
}

#[test]
fn ruby_elixir_dotnet_and_cmake_have_their_usual_tests() {
    let (gems, tests) = (("Gemfile", ""), ("test/a_test.rb", ""));
    let cmake = "option(A_BUILD_TESTS \"\" OFF)\noption(A_SKIP_TESTS \"\" OFF)\nenable_testing()";
    assert_checks(&[
        (&[gems, ("bin/rails", ""), tests], "bin/rails test"),
        (
            &[gems, ("bin/rails", ""), (".rspec", "")],
            "bundle exec rspec",
        ),
        (&[gems, ("Rakefile", ""), tests], "bundle exec rake test"),
        (&[gems], ""),
        (&[("mix.exs", "")], "mix test"),
        (
            &[("My App.sln", ""), ("A.csproj", "")],
            "dotnet test './My App.sln'",
        ),
        (
            &[("CMakeLists.txt", cmake)],
            "cmake -S . -B build/flow -DA_BUILD_TESTS=ON && cmake --build build/flow && \
             ctest --test-dir build/flow --output-on-failure --no-tests=error",
        ),
        (&[("CMakeLists.txt", "project(a)")], ""),
    ]);
}

#[test]
fn scripts_with_other_usual_names_are_found() {
    let named = r#"{"scripts": {"type-check": "tsc", "check": "svelte-check", "format:check": "prettier -c ."}}"#;
    let summary =
        r#"{"scripts": {"check": "npm run lint && npm test", "lint": "eslint", "test": "jest"}}"#;
    assert_checks(&[
        (
            &[("package.json", named)],
            "npm run format:check; npm run type-check; npm run check",
        ),
        (&[("package.json", summary)], "npm run lint; npm test"),
        (
            &[(
                "composer.json",
                r#"{"scripts": {"lint": ["phpcs"], "test": "phpunit"}}"#,
            )],
            "composer lint; composer test",
        ),
    ]);
}

#[test]
fn a_script_that_rewrites_files_or_needs_a_browser_is_not_picked() {
    for (scripts, checks) in [
        (r#""lint": "eslint . --fix", "test": "jest""#, "npm test"),
        (r#""lint": "run-s lint:*", "lint:css": "prettier -w .""#, ""),
        (
            r#""lint": "eslint", "prelint": "npm run tidy", "tidy": "biome check --write""#,
            "",
        ),
        (
            r#""lint": "vue-cli-service lint", "lint:check": "eslint --fix-dry-run""#,
            "npm run lint:check",
        ),
        (r#""test": "playwright test""#, ""),
        (
            r#""test": "start-server-and-test dev 3000 cy", "test:unit": "vitest""#,
            "npm run test:unit",
        ),
        (
            r#""lint": "npm run lint", "test": "mocha test/deploy.js""#,
            "npm run lint; npm test",
        ),
    ] {
        let manifest = format!(r#"{{"scripts": {{{scripts}}}}}"#);
        assert_checks(&[(&[("package.json", &manifest)], checks)]);
    }
    assert_checks(&[
        (
            &[(
                "composer.json",
                r#"{"scripts": {"lint": "@style", "style": "pint"}}"#,
            )],
            "",
        ),
        (
            &[(
                "Makefile",
                "F = black\ntest: tidy\n\tpytest\ntidy:\n\t@$(F) .\n",
            )],
            "",
        ),
        (
            &[
                WORKSPACES,
                ("packages/a/package.json", TESTED),
                (
                    "packages/b/package.json",
                    r#"{"scripts": {"test": "cypress run"}}"#,
                ),
            ],
            "cd packages/a && npm test",
        ),
    ]);
}

#[test]
fn only_one_of_maven_and_gradle_runs() {
    let (pom, script, wrapper) = (("pom.xml", ""), ("build.gradle", ""), ("gradlew", ""));
    assert_checks(&[
        (&[pom, script], "mvn test"),
        (&[pom, script, wrapper], "./gradlew test"),
        (&[pom, script, wrapper, ("mvnw", "")], "./mvnw test"),
    ]);
}
