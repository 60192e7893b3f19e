//! Which of the user's files, variables and hosts each agent program needs in the sandbox.

use super::{Program, variable};
use crate::model::{FolderLock, Login, ProgramNeeds};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

/// Finds the host in a setting such as `base_url = "https://host/v1"`.
static BASE_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)base_?url["']?\s*[:=]\s*["']?https?://([\w.:\[\]-]+)"#)
        .expect("the pattern is valid")
});

/// The folders in the home that package managers write in. Codex's own sandbox can only open a
/// folder that exists, so its private home gets them.
pub const PACKAGE_FOLDERS: [&str; 5] = [".cargo", ".gradle", ".m2", ".npm", "go"];

pub fn claude_folder(program: &Program) -> PathBuf {
    path(program, "CLAUDE_CONFIG_DIR").unwrap_or_else(|| home().join(".claude"))
}

pub fn claude(program: &Program) -> ProgramNeeds {
    let chosen = path(program, "CLAUDE_CONFIG_DIR");
    let folder = claude_folder(program);
    let settings = [
        "CLAUDE.md",
        "agents",
        "commands",
        "hooks",
        "output-styles",
        "plugins",
        "rules",
        "settings.json",
        "skills",
    ];
    let needs = ProgramNeeds {
        variables: texts(["ANTHROPIC_*", "CLAUDE_*", "DISABLE_*"]),
        settings: inside(&folder, settings),
        copies: vec![chosen.unwrap_or_else(home).join(".claude.json")],
        login: Some(claude_login(&folder)),
        hosts: texts([
            "api.anthropic.com",
            "console.anthropic.com",
            "platform.claude.com",
        ]),
        folders: vec![folder.clone()],
    };
    with_endpoints(needs, program, &[folder.join("settings.json")])
}

fn claude_login(folder: &Path) -> Login {
    let lock = |path, seconds| FolderLock {
        path,
        stale_after: Duration::from_secs(seconds),
    };
    let real = folder.canonicalize().unwrap_or_else(|_| folder.into());
    Login {
        file: folder.join(".credentials.json"),
        single_use: texts(["claudeAiOauth"]),
        refresh_locks: vec![
            lock(folder.join(".oauth_refresh.lock"), 60),
            lock(real.with_added_extension("lock"), 60),
        ],
        write_lock: Some(lock(folder.join(".storage-write.lock"), 15)),
    }
}

pub fn codex(program: &Program) -> ProgramNeeds {
    let folder = path(program, "CODEX_HOME").unwrap_or_else(|| home().join(".codex"));
    let config = folder.join("config.toml");
    let mut settings = inside(
        &folder,
        [
            "AGENTS.md",
            "AGENTS.override.md",
            "hooks.json",
            "prompts",
            "rules",
        ],
    );
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries(&folder).map(|entry| entry.path());
    settings.extend(files.filter(|file| file.to_string_lossy().ends_with("config.toml")));
    // Codex writes its own skills beside the user's, in `.system`.
    let skills = entries(&folder.join("skills")).map(|entry| entry.path());
    settings.extend(skills.filter(|skill| !skill.ends_with(".system")));
    settings.push(home().join(".agents"));

    let mut variables = texts(["CODEX_*", "OPENAI_*"]);
    let table: toml::Table = read(&config).parse().unwrap_or_default();
    let providers = table.get("model_providers").and_then(toml::Value::as_table);
    for provider in providers.into_iter().flat_map(toml::Table::values) {
        let key = provider.get("env_key").and_then(toml::Value::as_str);
        variables.extend(key.map(Into::into));
    }
    let needs = ProgramNeeds {
        variables,
        settings,
        copies: Vec::new(),
        login: Some(Login {
            file: folder.join("auth.json"),
            single_use: texts(["tokens"]),
            ..Login::default()
        }),
        hosts: texts(["api.openai.com", "auth.openai.com", "chatgpt.com"]),
        folders: [vec![folder], inside(&home(), PACKAGE_FOLDERS)].concat(),
    };
    with_endpoints(needs, program, &[config])
}

pub fn gemini(program: &Program) -> ProgramNeeds {
    let folder = path(program, "GEMINI_CLI_HOME")
        .unwrap_or_else(home)
        .join(".gemini");
    let settings = [
        ".env",
        "GEMINI.md",
        "commands",
        "extensions",
        "policies",
        "settings.json",
        "skills",
        "trustedFolders.json",
    ];
    let needs = ProgramNeeds {
        variables: texts([
            "GEMINI_*",
            "GOOGLE_API_KEY",
            "GOOGLE_CLOUD_*",
            "GOOGLE_GEMINI_*",
            "GOOGLE_GENAI_*",
        ]),
        settings: [inside(&folder, settings), vec![home().join(".agents")]].concat(),
        copies: inside(&folder, ["google_accounts.json"]),
        // A refresh token of Google's works any number of times.
        login: Some(Login {
            file: folder.join("oauth_creds.json"),
            ..Login::default()
        }),
        hosts: texts([
            "cloudcode-pa.googleapis.com",
            "generativelanguage.googleapis.com",
            "oauth2.googleapis.com",
        ]),
        folders: vec![folder.clone()],
    };
    with_endpoints(needs, program, &[folder.join(".env")])
}

pub fn opencode(program: &Program) -> ProgramNeeds {
    let bases = [
        ("XDG_CONFIG_HOME", ".config"),
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_CACHE_HOME", ".cache"),
        ("XDG_STATE_HOME", ".local/state"),
    ];
    let folders = bases.map(|(name, usual)| {
        let base = path(program, name).unwrap_or_else(|| home().join(usual));
        base.join("opencode")
    });
    let [config, data, cache, _] = &folders;
    let files = inside(config, ["config.json", "opencode.json", "opencode.jsonc"]);
    let others = [
        "AGENTS.md",
        "agent",
        "agents",
        "command",
        "commands",
        "plugin",
        "plugins",
        "skill",
        "skills",
    ];
    let shared = inside(&home(), [".agents", ".claude/CLAUDE.md", ".claude/skills"]);
    let needs = ProgramNeeds {
        variables: texts(["OPENCODE_*"]),
        settings: [files.clone(), inside(config, others), shared].concat(),
        copies: inside(cache, ["models.json"]),
        login: Some(opencode_login(data.join("auth.json"))),
        hosts: texts(["opencode.ai"]),
        folders: folders.to_vec(),
    };
    with_endpoints(needs, program, &files)
}

/// The file has a key for each provider of models. A provider whose token never expires, such as
/// GitHub Copilot, sends its refresh token with every request.
fn opencode_login(file: PathBuf) -> Login {
    let providers: serde_json::Map<_, _> = serde_json::from_str(&read(&file)).unwrap_or_default();
    let expiring = providers.into_iter().filter(|(_, grant)| {
        grant["expires"].as_f64() > Some(0.0) && grant["refresh"] != grant["access"]
    });
    Login {
        file,
        single_use: expiring.map(|(name, _)| name).collect(),
        ..Login::default()
    }
}

/// Adds the hosts to which the user has pointed the program, in its variables or in `files`.
fn with_endpoints(mut needs: ProgramNeeds, program: &Program, files: &[PathBuf]) -> ProgramNeeds {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        (
            name.to_string_lossy().into_owned(),
            value.to_string_lossy().into_owned(),
        )
    };
    let is_own = |(name, _): &(String, String)| {
        needs
            .variables
            .iter()
            .any(|pattern| crate::model::covers_variable(pattern, name))
    };
    let variables = std::env::vars_os()
        .map(text)
        .filter(is_own)
        .chain(program.env.clone());
    let mut settings: Vec<String> = variables
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    settings.extend(files.iter().map(|file| read(file)));
    settings.extend(program.args.clone());
    for setting in &settings {
        let addresses = BASE_URL.captures_iter(setting);
        needs
            .hosts
            .extend(addresses.map(|found| found[1].to_owned()));
    }
    needs
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

fn path(program: &Program, name: &str) -> Option<PathBuf> {
    let value = variable(&program.env, name);
    value.map(PathBuf::from).filter(|path| path.is_absolute())
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn inside<const N: usize>(folder: &Path, names: [&str; N]) -> Vec<PathBuf> {
    names.map(|name| folder.join(name)).into()
}

fn texts<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(Into::into).into()
}
