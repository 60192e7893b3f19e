//! Real programs, cut off from everything but a scripted model.

use super::Sandbox;
use super::model::{Model, Move};
use serde_json::json;
use std::fs;
use std::path::Path;

/// Node would spend a second of each start of Gemini CLI on optimising its parser of commands.
/// `NODE_OPTIONS` takes neither flag itself.
const PLAIN_WASM: &str = "--import=\"data:text/javascript,import v8 from 'node:v8';\
    v8.setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up')\"";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

/// The calls that a model makes to each program's own tools.
impl Agent {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn write(self, path: &str, line: &str) -> Move {
        let content = format!("{line}\n");
        match self {
            Self::Claude => Move::call("Write", json!({"file_path": path, "content": content})),
            Self::Codex => Move::call(
                "apply_patch",
                format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n").into(),
            ),
            Self::Gemini => {
                Move::call("write_file", json!({"file_path": path, "content": content}))
            }
            Self::Opencode => Move::call("write", json!({"filePath": path, "content": content})),
        }
    }

    pub fn read(self, path: &Path) -> Move {
        match self {
            Self::Claude => Move::call("Read", json!({"file_path": path})),
            Self::Codex => self.shell(&format!("cat '{}'", path.display())),
            Self::Gemini => Move::call("read_file", json!({"file_path": path})),
            Self::Opencode => Move::call("read", json!({"filePath": path})),
        }
    }

    pub fn shell(self, command: &str) -> Move {
        match self {
            Self::Claude => Move::call("Bash", json!({"command": command})),
            Self::Codex => Move::call(
                "exec_command",
                json!({"cmd": command, "login": false, "yield_time_ms": 30_000}),
            ),
            Self::Gemini => Move::call("run_shell_command", json!({"command": command})),
            Self::Opencode => Move::call(
                "bash",
                json!({"command": command, "description": "A command"}),
            ),
        }
    }

    pub fn mcp_tool(self, server: &str, tool: &str, input: serde_json::Value) -> Move {
        let name = match self {
            Self::Claude => format!("mcp__{server}__{tool}"),
            Self::Codex => format!("mcp__{server}.{tool}"),
            Self::Gemini => format!("mcp_{server}_{tool}"),
            Self::Opencode => format!("{server}_{tool}"),
        };
        Move::call(&name, input)
    }

    pub fn team_tool(self, tool: &str, input: serde_json::Value) -> Move {
        self.mcp_tool("flow", tool, input)
    }
}

/// The one that scripts/install-agents installs.
pub fn pinned_version(program: &str) -> &'static str {
    let pins = include_str!("../../../scripts/install-agents");
    let start = format!("pin {program} ");
    let pin = pins.lines().find(|line| line.starts_with(&start));
    pin.unwrap().rsplit_once('@').unwrap().1
}

impl Sandbox {
    /// An `sh` script in the place of a built-in provider's program, of the tested version.
    pub fn stand_in(self, program: &str, body: &str) -> Self {
        let version = pinned_version(program);
        let answer = format!(r#"[ "$1" = --version ] && echo {version} && exit"#);
        // flow has Codex try its sandbox before a run.
        let script = format!("{answer}\n[ \"$1\" = sandbox ] && exit\n{body}");
        self.script(&format!("../bin/{program}"), &script)
    }

    #[track_caller]
    pub fn claude(self, model: &Model) -> Self {
        self.real(Agent::Claude, &model.url())
    }

    /// `url` is the model's.
    #[track_caller]
    pub fn real(self, agent: Agent, url: &str) -> Self {
        let shell = self.path("../bin/bash");
        let sandbox = self
            .pinned(&agent.name())
            .env("SHELL", shell.to_str().unwrap());
        match agent {
            Agent::Claude => sandbox
                .switch_on(
                    "CLAUDE_CODE_DISABLE_",
                    &["NONESSENTIAL_TRAFFIC", "OFFICIAL_MARKETPLACE_AUTOINSTALL"],
                )
                .switch_on("DISABLE_", &["AUTOUPDATER", "ERROR_REPORTING", "TELEMETRY"])
                .env("ANTHROPIC_BASE_URL", url)
                .env("ANTHROPIC_API_KEY", "dummy"),
            Agent::Codex => {
                let provider = json!({"name": "scripted", "base_url": format!("{url}/v1"), "env_key": "SCRIPTED_KEY", "wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 1});
                let config = json!({
                    "model_provider": "scripted",
                    "model_providers": {"scripted": provider},
                    "check_for_update_on_startup": false,
                    // Its sandbox would leave mount points in the machine's /tmp.
                    "sandbox_workspace_write": {"exclude_slash_tmp": true},
                    "analytics": {"enabled": false},
                    "feedback": {"enabled": false},
                    "otel": {"exporter": "none", "trace_exporter": "none", "metrics_exporter": "none"},
                    "features": {"plugins": false, "remote_plugin": false, "apps": false, "daemon_auto_start": false, "daemon_updates": false},
                });
                sandbox
                    .file(
                        "../home/.codex/config.toml",
                        toml::to_string(&config).unwrap(),
                    )
                    .env("SCRIPTED_KEY", "dummy")
            }
            Agent::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "telemetry": {"enabled": false},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                });
                sandbox
                    .file("../home/.gemini/settings.json", settings.to_string())
                    .env("GOOGLE_GEMINI_BASE_URL", url)
                    .env("GEMINI_API_KEY", "dummy")
                    .env("GEMINI_CLI_TRUST_WORKSPACE", "true")
                    .env("NODE_OPTIONS", PLAIN_WASM)
                    .shared_versions()
            }
            Agent::Opencode => {
                // It would download ripgrep, which Codex's package has.
                let agents =
                    shlex::try_quote(concat!(env!("CARGO_MANIFEST_DIR"), "/target/agents"));
                let ripgrep = "codex/node_modules/@openai/*/vendor/*/codex-path/rg";
                sandbox.sh(&format!(
                    "ln -s {}/{ripgrep} ../bin/ && rg --version",
                    agents.unwrap()
                ));
                let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "dummy"});
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"usual": {}, "chosen": {}}});
                let config = json!({"autoupdate": false, "share": "disabled", "model": "scripted/usual", "provider": {"scripted": provider}});
                let lock =
                    json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
                sandbox
                    .switch_on(
                        "OPENCODE_DISABLE_",
                        &[
                            "AUTOUPDATE",
                            "MODELS_FETCH",
                            "DEFAULT_PLUGINS",
                            "LSP_DOWNLOAD",
                        ],
                    )
                    .env("OPENCODE_CONFIG_CONTENT", &config.to_string())
                    // It would fetch its plugin package. A user has that from the first start.
                    .file("../home/.config/opencode/node_modules/.keep", "")
                    .file(
                        "../home/.config/opencode/package-lock.json",
                        lock.to_string(),
                    )
                    .env("npm_config_offline", "true")
                    // It ends before optimising its own JavaScript has paid off.
                    .env("BUN_JSC_useDFGJIT", "0")
                    .shared_versions()
            }
        }
    }

    /// Adds to the user's settings for Codex. A table that is there already gets the new keys.
    pub fn codex_settings(self, more: serde_json::Value) -> Self {
        let path = "../home/.codex/config.toml";
        let mut settings: toml::Table = self.read(path).parse().unwrap();
        for (key, value) in toml::Table::try_from(more).unwrap() {
            match (settings.get_mut(&key), value) {
                (Some(toml::Value::Table(table)), toml::Value::Table(new)) => table.extend(new),
                (_, value) => _ = settings.insert(key, value),
            }
        }
        self.file(path, settings.to_string())
    }

    #[track_caller]
    pub fn openspec(self) -> Self {
        self.pinned("openspec")
            .env("OPENSPEC_TELEMETRY", "0")
            .env("OPENSPEC_NO_UPDATE_CHECK", "1")
    }

    /// Lets the tests share flow's notes of versions, since some programs take a second to say theirs.
    fn shared_versions(self) -> Self {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("versions");
        let link = self.path("../home/.cache/flow/versions");
        if !link.exists() {
            fs::create_dir_all(&shared).unwrap();
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(shared, link).unwrap();
        }
        self
    }

    fn switch_on(self, prefix: &str, names: &[&str]) -> Self {
        names.iter().fold(self, |sandbox, name| {
            sandbox.env(&format!("{prefix}{name}"), "1")
        })
    }

    #[track_caller]
    fn pinned(self, name: &str) -> Self {
        let program = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("target/agents/bin")
            .join(name);
        assert!(
            program.exists(),
            "{} is missing: run scripts/install-agents",
            program.display()
        );
        let sandbox = self.program(&program).env("DO_NOT_TRACK", "1");
        if sandbox.exists("../bin/node") {
            sandbox
        } else {
            sandbox.program(&which::which("node").unwrap())
        }
    }
}
