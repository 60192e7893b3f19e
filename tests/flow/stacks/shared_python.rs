//! A project with no virtualenv, whose agent installs packages with the real pip. They go to a user
//! site in the test's folder.

use crate::support::{Registry, Sandbox};
use indoc::indoc;

const BLAME: &str = "you installed `six`, and no manifest lists it";
const RUN: [&str; 2] = ["run", "job"];

/// The script `../work.N.sh` is the agent's attempt N.
fn project(registry: &Registry, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new().tools(&["python3"]).registry(registry);
    // This prefix has the standard library and pip, and none of the machine's other packages.
    sandbox.sh(indoc! {r#"
        library=$(python3 -c 'import os; print(os.path.dirname(os.__file__))')
        own=../prefix/lib/$(basename "$library")
        mkdir -p "$own"
        ln -s "$library"/* "$own"
        rm -f "$own/site-packages" "$own/EXTERNALLY-MANAGED"
    "#});
    let pip = std::fs::read_dir(crate::support::tools::installed("wheels"))
        .unwrap()
        .map(|wheel| wheel.unwrap().path())
        .find(|wheel| wheel.to_string_lossy().contains("/pip-"))
        .unwrap();
    let pip = format!(
        "python3 '{}/pip' install --quiet --user \"$@\"",
        pip.display()
    );
    let [prefix, user_base] =
        ["../prefix", "../user"].map(|it| sandbox.path(it).display().to_string());
    sandbox
        .env("PYTHONHOME", &prefix)
        .env("PYTHONUSERBASE", &user_base)
        .script("../bin/pip-install", &pip)
        .agent(r#"sh -e "$SANDBOX/work.$FLOW_ATTEMPT.sh" >&2 && echo Done"#)
        .job(&format!(
            "[steps.work]\nrole = 'worker'\nprompt = 'Go'\naccept.checks = true\n{keys}"
        ))
        .config("project.checks = ['python3 app.py']")
        .file(".gitignore", "__pycache__/\n*.egg-info/\n")
        .file("app.py", "")
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_undeclared_package_is_a_miss_until_a_manifest_lists_it() {
    let registry = Registry::start();
    for (keys, flags) in [("", &[][..]), ("edit = '*'", &["--branch"])] {
        let sandbox = project(&registry, &format!("rework = 1\n{keys}"))
            .file(
                "../work.1.sh",
                "pip-install six; echo 'from six.moves import range' > app.py",
            )
            .file(
                "../work.2.sh",
                "echo '# six is not listed' > requirements.txt",
            )
            .file("../work.3.sh", "echo 'Six >= 1' > requirements.txt")
            .git();
        sandbox.run(&[&RUN, flags].concat()).code(1).says(BLAME);
        assert!(sandbox.read("../work.2.brief").contains(BLAME));
        sandbox.run(&["resume"]).code(0);
        assert_eq!(sandbox.steps(), "work:done×3");
    }
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn what_an_earlier_step_installed_and_imported_is_still_a_miss_after_a_resume() {
    let registry = Registry::start();
    let keys = indoc! {r#"
        rework = 0
        needs = 'pause'
        [steps.first]
        run = "pip-install six; echo 'import os, six as compat' > app.py"
        edit = 'app.py'
        [steps.pause]
        gate = 'Go on?'
        needs = 'first'
    "#};
    let sandbox = project(&registry, keys)
        .file(
            "pyproject.toml",
            "[project]\nname = 'app'\ndescription = 'six apps in one'\n",
        )
        .file("../work.1.sh", "touch notes")
        .git();
    sandbox.run(&RUN).code(3);
    sandbox
        .run(&["resume", "--answer", "pause=approve"])
        .code(1)
        .says(BLAME);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn the_agent_is_not_blamed_for_packages_that_are_accounted_for() {
    let registry = Registry::start();
    let manifest = indoc! {"
        [build-system]
        requires = ['setuptools']
        build-backend = 'setuptools.build_meta'
        [project]
        name = 'greeter'
        version = '1'
        optional-dependencies.test = ['pytest>=8']
    "};
    // six was there before, greeter is the project, pytest pulls in pluggy, and nothing imports
    // colorama.
    let work = indoc! {"
        pip-install --force-reinstall six colorama -e '.[test]'
        echo 'import six, greeter, pytest, pluggy' > app.py
    "};
    let sandbox = project(&registry, "rework = 0")
        .file("pyproject.toml", manifest)
        .file("src/greeter/__init__.py", "")
        .file("../work.1.sh", work)
        .git();
    sandbox.sh("pip-install six");
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.steps(), "work:done");
}
