use super::{Installed, Stack};
use crate::support::{Registry, Sandbox};
use indoc::{formatdoc, indoc};

const SETUPTOOLS: &str =
    "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";

/// Runs a line of Python with the interpreter that `../python` names.
macro_rules! in_environment {
    ($line:literal) => {
        concat!(r#""$(cat ../python)" -c ""#, $line, "\"")
    };
}

const PIP: Stack = Stack {
    scope: &["src", "tests", "pyproject.toml"],
    install: indoc! {"
        [ -d .venv ] || python3 -m venv --upgrade-deps .venv
        .venv/bin/pip install -e . pytest
        echo .venv/bin/python > ../python
    "},
    check: ".venv/bin/python -m pytest",
    packages: in_environment!(
        "import importlib.metadata as m; print(sorted((d.name, d.version) for d in m.distributions()))"
    ),
    greet: in_environment!("import greeter, pytest; print(greeter.greet(), greeter.__file__)"),
    source: "src/greeter/__init__.py",
    feature: indoc! {r#"
        printf 'def farewell():\n    return "bye"\n' >> src/greeter/__init__.py
        printf 'import greeter\ndef test_farewell():\n    assert greeter.farewell() == "bye"\n' > tests/test_farewell.py
    "#},
    new_dependency: indoc! {r#"
        manifest=$(sed 's/^dependencies = \[\]/dependencies = ["six"]/' pyproject.toml)
        printf '%s\n' "$manifest" > pyproject.toml
        printf 'import six\ndef test_six():\n    assert six.PY3\n' > tests/test_dependency.py
    "#},
    lock: None,
    advice: Some("pip install"),
};

/// `tables` end its pyproject.toml.
fn project(registry: &Registry, tables: &str) -> Sandbox {
    let manifest = formatdoc! {r#"
        [project]
        name = "greeter"
        version = "1.0.0"
        requires-python = ">=3.11"
        dependencies = []

        {tables}
    "#};
    Sandbox::new()
        .tools(&["python", "python3"])
        .registry(registry)
        .file(".gitignore", ".venv/\n__pycache__/\n*.egg-info/\n")
        .file("pyproject.toml", manifest)
        .file(PIP.source, "def greet():\n    return 'hello'\n")
        .file(
            "tests/test_greet.py",
            "import greeter\ndef test_greet():\n    assert greeter.greet() == 'hello'\n",
        )
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn pip() {
    let registry = Registry::start();
    PIP.install(project(&registry, SETUPTOOLS))
        .takes_only_sound_work();
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn uv() {
    let registry = Registry::start();
    let tables = format!("{SETUPTOOLS}[dependency-groups]\ndev = ['pytest']");
    let stack = Stack {
        install: "uv sync; echo .venv/bin/python > ../python",
        check: "uv run pytest",
        lock: Some(("uv.lock", "name = \"six\"")),
        advice: Some("uv sync"),
        ..PIP
    };
    stack
        .install(project(&registry, &tables).tools(&["uv"]))
        .takes_only_sound_work();
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn poetry_with_its_environment_outside_the_tree() {
    let registry = Registry::start();
    let tables = formatdoc! {r#"
        [build-system]
        requires = ["poetry-core"]
        build-backend = "poetry.core.masonry.api"

        [tool.poetry.group.dev.dependencies]
        pytest = "*"

        [[tool.poetry.source]]
        name = "local"
        url = "{url}/simple"
    "#, url = registry.url};
    let stack = Stack {
        install: "poetry install; poetry env info --executable > ../python",
        check: "poetry run pytest",
        lock: Some(("poetry.lock", "name = \"six\"")),
        advice: Some("poetry install"),
        ..PIP
    };
    let installed = stack.install(project(&registry, &tables).tools(&["poetry"]));
    assert!(!installed.sandbox.exists(".venv"));
    installed.takes_only_sound_work();
}

/// `venv` is a folder of the sandbox. flow has no name to know it by.
fn with_active_virtualenv(registry: &Registry, venv: &str) -> Installed {
    let sandbox = project(registry, SETUPTOOLS);
    sandbox.sh(&format!(
        "python3 -m venv --upgrade-deps {venv}; echo /sandpit/ >> .gitignore"
    ));
    let venv = sandbox.path(venv).display().to_string();
    let path = format!("{venv}/bin:{}", sandbox.path("../bin").display());
    let stack = Stack {
        install: "pip install -e . pytest; command -v python > ../python",
        check: "pytest",
        ..PIP
    };
    stack.install(sandbox.env("VIRTUAL_ENV", &venv).env("PATH", &path))
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_active_virtualenv_in_the_tree() {
    let registry = Registry::start();
    with_active_virtualenv(&registry, "sandpit").takes_only_sound_work();
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_active_virtualenv_outside_the_tree() {
    let registry = Registry::start();
    with_active_virtualenv(&registry, "../sandpit").takes_only_sound_work();
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_editable_install_without_a_virtualenv() {
    let registry = Registry::start();
    let stack = Stack {
        install: "python3 -m pip install --user --ignore-installed -e . pytest; echo python3 > ../python",
        check: "python3 -m pytest",
        ..PIP
    };
    // Debian's pip asks for this even to install under the sandbox's HOME.
    let sandbox = project(&registry, SETUPTOOLS).env("PIP_BREAK_SYSTEM_PACKAGES", "1");
    // Plugins of the machine's own Python are no part of the project.
    let installed = stack.install(sandbox.env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1"));
    installed.refuses_a_break();
    installed.lands_a_feature();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn pip_in_the_sandbox() {
    crate::support::confined(pip);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn pip_with_a_package_that_no_manifest_lists() {
    let registry = Registry::start();
    let script = indoc! {r"
        .venv/bin/pip install six
        printf 'import six\ndef test_six():\n    assert six.PY3\n' > tests/test_dependency.py
    "};
    PIP.install(project(&registry, SETUPTOOLS))
        .refuses_a_short_cut(script, "you installed `six`, and no manifest lists it");
}
