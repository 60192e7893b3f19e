//! Claude Code on Amazon Bedrock and Google Vertex AI. The real program only ever gets a mock's
//! address and dummy keys, and is told not to look for a metadata server.

use super::{WRITER, answer, run};
use crate::support::Sandbox;
use crate::support::model::{Model, Move};
use serde_json::json;

const KEYS: &str = "[work]\naws_access_key_id = dummy\naws_secret_access_key = dummy\n";
const GOOGLES_LOGIN: &str = "../home/.config/gcloud/application_default_credentials.json";

fn with_variables(sandbox: Sandbox, variables: &[(&str, &str)]) -> Sandbox {
    let variables = variables.iter();
    variables.fold(sandbox, |sandbox, (name, value)| sandbox.env(name, value))
}

/// Nothing is started here, so neither Claude Code nor bubblewrap is real.
fn unstarted(variables: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new()
        .stand_in("claude", "")
        .script("../bin/bwrap", "")
        .config("[sandbox]\nenabled = true\nhosts = []")
        .job(WRITER);
    with_variables(sandbox, variables)
}

/// The doctor and a run both refuse, with `cure` in their advice, and the doctor is content once
/// the configuration has all that they advise.
#[track_caller]
fn is_refused_until_cured(sandbox: &Sandbox, cure: &str) {
    let cure = cure.replace('~', sandbox.path("../home").to_str().unwrap());
    let doctor = sandbox.run(&["doctor"]).code(1);
    doctor.stdout_has("✗ claude").stdout_has(&cure);
    let said = run(sandbox).code(2).stderr_has(&cure).stderr;
    assert!(!sandbox.exists(".flow/runs"));
    let mut keys: Vec<_> = said.split('`').skip(1).step_by(2).collect();
    if !said.contains("`hosts = ") {
        keys.push("hosts = []");
    }
    let config = format!("[sandbox]\nenabled = true\n{}", keys.join("\n"));
    sandbox.write(".flow/config.toml", config);
    sandbox.run(&["doctor"]).code(0);
}

#[test]
fn a_login_for_a_whole_cloud_account_must_be_named() {
    let bedrock = ("CLAUDE_CODE_USE_BEDROCK", "1");
    let keys = [
        bedrock,
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ];
    let cure = r#"add `env = ["AWS_ACCESS_KEY_ID","AWS_SECRET_ACCESS_KEY"]` under"#;
    is_refused_until_cured(&unstarted(&keys), cure);

    let settings = json!({"env": {"CLAUDE_CODE_USE_BEDROCK": "true", "AWS_PROFILE": "work"}});
    let sandbox = unstarted(&[])
        .file("../home/.claude/settings.json", settings.to_string())
        .file(
            "../home/.aws/config",
            "[profile work]\nsso_session = work\n",
        )
        .file("../home/.aws/sso/cache/token.json", "{}");
    let cure = r#"add `read = ["~/.aws/sso/cache","~/.aws/config"]` under"#;
    is_refused_until_cured(&sandbox, cure);

    let sandbox = unstarted(&[("CLAUDE_CODE_USE_VERTEX", "1")]).file(GOOGLES_LOGIN, "{}");
    let cure = r#"add `read = ["~/.config/gcloud/application_default_credentials.json"]` under"#;
    is_refused_until_cured(&sandbox, cure);
}

#[test]
fn a_cloud_that_only_the_project_names_opens_nothing_unasked() {
    let project = |variables: &[(&str, &str)], cloud: &str| {
        let settings = json!({"env": {cloud: "1"}});
        unstarted(variables).file(".claude/settings.json", settings.to_string())
    };
    let variables = [
        ("AWS_BEARER_TOKEN_BEDROCK", "dummy"),
        ("AWS_REGION", "eu-west-3"),
    ];
    let cure = r#"`env = ["AWS_BEARER_TOKEN_BEDROCK","AWS_REGION"]` and `hosts = ["bedrock-runtime.eu-west-3.amazonaws.com","bedrock.eu-west-3.amazonaws.com"]`"#;
    is_refused_until_cured(&project(&variables, "CLAUDE_CODE_USE_BEDROCK"), cure);

    let variables = [
        ("CLOUD_ML_REGION", "global"),
        ("VERTEX_REGION_CLAUDE_3_5_HAIKU", "europe-west1"),
    ];
    let sandbox = project(&variables, "CLAUDE_CODE_USE_VERTEX").file(GOOGLES_LOGIN, "{}");
    let cure = r#"`hosts = ["aiplatform.googleapis.com","europe-west1-aiplatform.googleapis.com","oauth2.googleapis.com"]`"#;
    is_refused_until_cured(&sandbox, cure);
}

#[test]
fn the_machines_own_login_is_out_of_reach_with_hosts() {
    let sandbox = unstarted(&[("CLAUDE_CODE_USE_BEDROCK", "1")]);
    let outcome = run(&sandbox).code(2);
    outcome.stderr_has("set AWS_BEARER_TOKEN_BEDROCK, or remove `hosts`");
    let sandbox = sandbox.env("AWS_BEARER_TOKEN_BEDROCK", "dummy");
    sandbox.run(&["doctor"]).code(0);
}

/// The agent's shell prints the variables that it has of either cloud.
fn real(model: &Model, variables: &[(&str, &str)]) -> Sandbox {
    let look = Move::call("Bash", json!({"command": "env | grep -E '^(AWS|CLOUD)_'"}));
    model.step("work", [look, Move::say("Done.")]);
    let sandbox = Sandbox::new()
        .bubblewrap()
        .claude(model)
        .without_env("ANTHROPIC_BASE_URL")
        .without_env("ANTHROPIC_API_KEY")
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("METADATA_SERVER_DETECTION", "none")
        .config("sandbox.hosts = []")
        .job(WRITER);
    with_variables(sandbox, variables)
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn claude_code_works_on_bedrock_with_its_key_or_a_profile() {
    for login in [
        ("AWS_BEARER_TOKEN_BEDROCK", "dummy"),
        ("AWS_PROFILE", "work"),
    ] {
        let model = Model::start();
        let url = model.url();
        let variables = [
            ("CLAUDE_CODE_USE_BEDROCK", "1"),
            ("ANTHROPIC_BEDROCK_BASE_URL", &url),
            ("AWS_ENDPOINT_URL", &url),
            ("AWS_REGION", "eu-west-3"),
            ("AWS_ACCESS_KEY_ID", "unused"),
            ("AWS_SECRET_ACCESS_KEY", "unused"),
            login,
        ];
        let mut sandbox = real(&model, &variables).file("../home/.aws/credentials", KEYS);
        if login.0 == "AWS_PROFILE" {
            run(&sandbox).code(2).stderr_has(".aws/credentials");
            sandbox = sandbox.config("sandbox = { hosts = [], read = ['~/.aws/credentials'] }");
        }
        run(&sandbox).code(0);
        assert_eq!(answer(&sandbox, "work"), "Done.");
        let seen = &model.last_request("work").results[0].text;
        assert!(seen.contains("AWS_REGION=eu-west-3"), "{seen}");
        assert!(!seen.contains("unused"), "{seen}");
    }
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-agents"]
fn claude_code_works_on_vertex_through_a_gateway() {
    let model = Model::start();
    let url = format!("{}/v1", model.url());
    let variables = [
        ("CLAUDE_CODE_USE_VERTEX", "1"),
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
        ("ANTHROPIC_VERTEX_BASE_URL", &url),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "dummy"),
        ("CLOUD_ML_REGION", "europe-west1"),
    ];
    let sandbox = real(&model, &variables);
    run(&sandbox).code(0);
    assert_eq!(answer(&sandbox, "work"), "Done.");
    let seen = &model.last_request("work").results[0].text;
    assert!(seen.contains("CLOUD_ML_REGION=europe-west1"), "{seen}");
}
