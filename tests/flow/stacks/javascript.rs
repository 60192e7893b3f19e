use super::{Stack, work};
use crate::support::{Registry, Sandbox};
use indoc::indoc;
use serde_json::json;

const NPM: Stack = Stack {
    scope: &["packages"],
    install: "npm install",
    check: "npm test",
    packages: "find . -path '*/node_modules/*' ! -path './.flow/*' | sort",
    greet: r#"cd packages/app; node -p "require('present') && require('lib').greet() + ' ' + require.resolve('lib')""#,
    source: "packages/lib/index.js",
    feature: indoc! {r#"
        echo "exports.farewell = () => 'bye';" >> packages/lib/index.js
        echo "require('assert').equal(require('lib').farewell(), 'bye');" > packages/app/test/farewell.js
    "#},
    new_dependency: indoc! {r#"
        manifest=$(sed 's/"dependencies": {/& "added": "1.0.0",/' packages/app/package.json)
        node -p 'JSON.stringify(JSON.parse(process.argv[1]), null, 2)' "$manifest" > packages/app/package.json
        echo "require('assert').equal(require('added'), 'added');" > packages/app/test/dependency.js
    "#},
    lock: Some(("package-lock.json", "node_modules/added")),
    advice: Some("npm install"),
};

/// Only `app` has tests, and it imports `lib`, which it asks for as `version`.
fn project(registry: &Registry, manager: &str, version: &str) -> Sandbox {
    let root = json!({
        "name": "root",
        "private": true,
        "workspaces": ["packages/*"],
        "scripts": {"test": "node packages/app/test.js"},
    });
    let app = json!({"name": "app", "version": "1.0.0", "dependencies": {"lib": version, "present": "1.0.0"}});
    let lib = json!({"name": "lib", "version": "1.0.0"});
    let runner = "for (const file of require('fs').readdirSync(`${__dirname}/test`)) require(`./test/${file}`);\n";
    let test = "require('present');\nrequire('assert').equal(require('lib').greet(), 'hello');\n";
    Sandbox::new()
        .tools(&["node", manager])
        .registry(registry)
        .file(".gitignore", "node_modules/\n.yarn/\n.pnp.*\n")
        .file("package.json", format!("{root:#}\n"))
        .file("packages/app/package.json", format!("{app:#}\n"))
        .file("packages/app/test.js", runner)
        .file("packages/app/test/greet.js", test)
        .file("packages/lib/package.json", format!("{lib:#}\n"))
        .file(NPM.source, "exports.greet = () => 'hello';\n")
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn npm_workspaces() {
    let registry = Registry::start();
    NPM.install(project(&registry, "npm", "1.0.0"))
        .takes_only_sound_work();
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_pnpm_workspace() {
    let registry = Registry::start();
    let sandbox = project(&registry, "pnpm", "workspace:*")
        .file("pnpm-workspace.yaml", "packages: ['packages/*']\n");
    let stack = Stack {
        install: "pnpm install",
        check: "pnpm test",
        lock: Some(("pnpm-lock.yaml", "added@1.0.0")),
        advice: Some("pnpm install"),
        ..NPM
    };
    stack.install(sandbox).takes_only_sound_work();
}

const YARN: Stack = Stack {
    install: "yarn install",
    check: "yarn test",
    lock: Some(("yarn.lock", "added@")),
    advice: Some("yarn install"),
    ..NPM
};

#[test]
#[ignore = "needs scripts/install-tools"]
fn yarn_classic() {
    let registry = Registry::start();
    YARN.install(project(&registry, "yarn", "1.0.0"))
        .takes_only_sound_work();
}

/// By default it makes no `node_modules`, but an ignored `.pnp.cjs` that finds the packages.
#[test]
#[ignore = "needs scripts/install-tools"]
fn yarn_berry() {
    let registry = Registry::start();
    let stack = Stack {
        packages: "cat .pnp.cjs | cksum",
        greet: r#"cd packages/app; node -r ../../.pnp.cjs -p "require('present') && require('lib').greet() + ' ' + require.resolve('lib')""#,
        ..YARN
    };
    stack
        .install(project(&registry, "berry/yarn", "workspace:*"))
        .takes_only_sound_work();
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_agent_that_runs_npm_ci_leaves_the_users_packages_alone() {
    let registry = Registry::start();
    let installed = NPM.install(project(&registry, "npm", "1.0.0"));
    work(&installed.sandbox, &format!("npm ci\n{}", NPM.feature)).code(0);
    assert!(installed.changes().contains("farewell"));
    installed.assert_unharmed();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn npm_workspaces_in_the_sandbox() {
    crate::support::confined(npm_workspaces);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn npm_with_a_package_that_no_manifest_lists_or_that_is_patched() {
    let registry = Registry::start();
    let undeclared = indoc! {r#"
        npm install --no-save added@1.0.0
        echo "require('added');" > packages/app/test/dependency.js
    "#};
    let patched = indoc! {r#"
        echo "module.exports = 'patched';" > node_modules/present/index.js
        echo "require('assert').equal(require('present'), 'patched');" > packages/app/test/patch.js
    "#};
    for (script, feedback) in [
        (
            undeclared,
            "you installed `added`, and no manifest lists it",
        ),
        (
            patched,
            "without your changes to node_modules/present/index.js",
        ),
    ] {
        NPM.install(project(&registry, "npm", "1.0.0"))
            .refuses_a_short_cut(script, feedback);
    }
}
