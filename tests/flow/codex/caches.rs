//! Package managers in the commands of the real program.

use super::{check_commands, one_step, shell_moves};
use crate::support::{Registry, Sandbox, installed};
use indoc::indoc;
use serde_json::json;
use std::path::Path;

const WRITER: &str = "['read', 'edit', 'shell']";

/// Makes a package for Cargo, one for Go and one for Maven beside the project, and in `app` a
/// project that needs each.
const PACKAGES: &str = indoc! {r#"
    mkdir -p app/src ../lib/src ../go/example.test/lib/@v ../maven/shop/base/1
    cd ../lib
    printf '[package]\nname = "lib"\nversion = "1.0.0"\n' > Cargo.toml
    echo 'module example.test/lib' | tee go.mod > ../go/example.test/lib/@v/v1.0.0.mod
    echo '{"Version": "v1.0.0"}' > ../go/example.test/lib/@v/v1.0.0.info
    touch src/lib.rs ../project/app/src/lib.rs
    git init -q; git add .; git commit -qm Start
    git archive --prefix example.test/lib@v1.0.0/ -o ../go/example.test/lib/@v/v1.0.0.zip HEAD go.mod
    base='<groupId>shop</groupId><artifactId>base</artifactId><version>1</version>'
    start='<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>'
    echo "$start$base</project>" > ../maven/shop/base/1/base-1.pom
    cd ../project/app
    central="<repository><id>central</id><url>file://$SANDBOX/maven</url></repository>"
    echo "$start<parent>$base</parent><artifactId>app</artifactId><repositories>$central</repositories></project>" > pom.xml
    printf '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nlib.git = "file://%s/lib"\n' "$SANDBOX" > Cargo.toml
"#};

fn users_files(sandbox: &Sandbox) -> String {
    sandbox.sh("cd; find . -name flow -prune -o -name .codex -prune -o -type f -print | sort")
}

#[test]
#[ignore = "needs scripts/install-agents and scripts/install-tools"]
fn package_managers_download_into_caches_that_are_not_the_users() {
    let registry = Registry::start();
    let (model, sandbox) = one_step("never", WRITER);
    sandbox.sh(PACKAGES);
    let root = sandbox.path("..");
    let toolchain = ["cargo", "rustc"].map(|name| Path::new(env!("CARGO")).with_file_name(name));
    let wrapper = "wrapper/dists/gradle-9/hash";
    let sandbox = toolchain
        .iter()
        .fold(sandbox, |sandbox, program| sandbox.program(program))
        .tools(&["go", "gradle", "mvn", "npm", "python3", "uv"])
        .system_programs(&["expr"])
        .registry(&registry)
        .codex_settings(json!({"sandbox_workspace_write": {"network_access": true}}))
        .env("JAVA_HOME", installed("runners/lib/jvm").to_str().unwrap())
        .env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
        .env(
            "MAVEN_OPTS",
            &format!("-Duser.home={}", root.join("home").display()),
        )
        .env("GOPROXY", &format!("file://{}", root.join("go").display()))
        .env("GOSUMDB", "off")
        .file("../home/.config/go/telemetry/mode", "off")
        .file("../home/.cargo/config.toml", "alias.get = 'fetch'")
        .file("../home/.gradle/gradle.properties", "mine=1")
        .file(&format!("../home/.gradle/{wrapper}/gradle.zip.ok"), "")
        .file(&format!("../home/.gradle/{wrapper}/gradle.zip.lck"), "")
        .file("app/package.json", "{}");
    let before = users_files(&sandbox);
    let unpacked =
        format!("cd $GRADLE_USER_HOME/{wrapper} && touch gradle.zip.lck && cat gradle.zip.ok");
    let cases = [
        ("cd app && npm install added", true),
        ("uv pip install --target target six", true),
        ("go mod download example.test/lib@v1.0.0", true),
        ("cd app && cargo get", true),
        ("cd app && mvn --quiet validate", true),
        ("gradle --version && ls $GRADLE_USER_HOME/native", true),
        ("grep mine $GRADLE_USER_HOME/gradle.properties", true),
        (&unpacked, true),
        ("touch $PIP_CACHE_DIR/file $GOCACHE/file", true),
        ("echo >> $CARGO_HOME/config.toml", false),
        ("touch ~/.cache/uv/file", false),
        ("touch ~/.cache/pip/file", false),
        ("touch ~/.cache/go-build/file", false),
    ];
    check_commands(&model, &sandbox, &cases);
    assert_eq!(users_files(&sandbox), before);
    // Go makes its modules read-only, and the test's folder must be removed.
    sandbox.sh("chmod -R u+w ~/.cache/flow");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_users_caches_are_used_where_they_are_granted_or_the_only_source() {
    let (model, sandbox) = one_step("always", WRITER);
    sandbox.sh("mkdir ~/.npm; mkdir -p ~/.cache/flow/codex-caches/old
        ln -s $SANDBOX/gone ~/.cache/flow/codex-caches/old/checkout");
    let sandbox = sandbox
        .codex_settings(json!({"sandbox_workspace_write": {"writable_roots": ["~/.npm"]}}))
        .job("steps.work = { role = 'worker', prompt = 'Go', accept.run = '! printenv UV_CACHE_DIR' }");
    let cases = [
        ("printenv npm_config_cache", false),
        (
            "printenv CARGO_HOME || printenv GOPATH || printenv MAVEN_OPTS",
            false,
        ),
        ("touch ~/.npm/file $UV_CACHE_DIR/file", true),
        ("touch $UV_CACHE_DIR/../file", false),
    ];
    check_commands(&model, &sandbox, &cases);
    assert!(!sandbox.exists("../home/.cache/flow/codex-caches/old"));
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn in_flows_sandbox_the_usual_caches_take_writes_and_lose_them() {
    let (model, sandbox) = one_step("always", WRITER);
    let sandbox = sandbox
        .bubblewrap()
        .file("../home/.npm/_cacache/old", "")
        .file("../home/.cargo/registry/old", "");
    let before = users_files(&sandbox);
    let command = "cd; for folder in .npm/_cacache .cargo/git .m2/repository .gradle/caches go/pkg; \
        do mkdir -p $folder && touch $folder/new || exit; done";
    model.step("work", shell_moves(&[command]));
    sandbox.run(&["run", "job", "--sandbox"]).code(0);
    let result = &model.last_request("work").results[0].text;
    assert!(result.contains("exited with code 0"), "{result}");
    assert_eq!(users_files(&sandbox), before);
}
