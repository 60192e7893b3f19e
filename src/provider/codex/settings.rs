//! The user's settings for Codex, as they hold in the checkout. flow reads them where its own would
//! replace them, and where they are tied to the checkout's path.

use super::trust;
use crate::disk::read_plain;
use crate::provider::json::merge;
use crate::provider::{AgentRequest, Program, variable};
use anyhow::{Context, Result};
use serde_json::{Value as Json, json};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const FILE: &str = "config.toml";
const SYSTEM_FOLDER: &str = "/etc/codex";
const FOLDER: &str = ".codex";

/// Reads and merges all layers of settings, and makes every writable root an absolute path.
pub fn read(program: &Program, request: &AgentRequest) -> Result<Json> {
    let home = codex_home(program);
    let mut files = vec![Path::new(SYSTEM_FOLDER).join(FILE), home.join(FILE)];
    let profiles = flag_values(program, "-p", "--profile");
    files.extend(profiles.map(|name| home.join(format!("{name}.{FILE}"))));

    let mut settings = json!({});
    for file in files {
        merge(&mut settings, layer(&file)?);
    }
    let flags = flag_layer(program, request);
    // The flags may give trust, so they count before the project's files as well as after them.
    merge(&mut settings, flags.clone());
    for folder in trust::trusted_folders(&settings, request) {
        let mut project = layer(&folder.join(FOLDER).join(FILE))?;
        // A project has no say in what is trusted.
        project["projects"] = json!({});
        project["hooks"] = json!({});
        merge(&mut settings, project);
    }
    merge(&mut settings, flags);
    Ok(settings)
}

pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

pub fn codex_home(program: &Program) -> PathBuf {
    variable(&program.env, "CODEX_HOME")
        .map_or_else(|| expand_home("~").join(FOLDER), PathBuf::from)
}

fn layer(file: &Path) -> Result<Json> {
    let cannot = || format!("cannot read Codex's settings in {}", file.display());
    let text = match read_plain(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(json!({}));
        }
        text => text.with_context(cannot)?,
    };
    let mut layer = toml::from_str(&text).with_context(cannot)?;
    anchor_roots(&mut layer, file.parent().unwrap_or(file));
    Ok(layer)
}

/// Reads what `--config` sets in the provider's own `command`.
fn flag_layer(program: &Program, request: &AgentRequest) -> Json {
    let mut layer = json!({});
    let assignments = flag_values(program, "-c", "--config");
    for (key, value) in assignments.filter_map(|flag| flag.split_once('=')) {
        // Codex takes what is not TOML for a string.
        let setting = toml::from_str(&format!("{key}={value}"))
            .or_else(|_| toml::from_str(&format!("{key}={}", json!(value.trim()))));
        merge(&mut layer, setting.unwrap_or_else(|_| json!({})));
    }
    anchor_roots(&mut layer, &request.checkout);
    layer
}

fn flag_values<'a>(
    program: &'a Program,
    short: &'a str,
    long: &'a str,
) -> impl Iterator<Item = &'a str> {
    let arguments = program.args.iter().enumerate();
    arguments.filter_map(move |(index, argument)| {
        if argument == short || argument == long {
            program.args.get(index + 1).map(String::as_str)
        } else {
            argument.strip_prefix(long)?.strip_prefix('=')
        }
    })
}

fn anchor_roots(layer: &mut Json, folder: &Path) {
    let roots = layer.pointer_mut("/sandbox_workspace_write/writable_roots");
    for root in roots.and_then(Json::as_array_mut).into_iter().flatten() {
        if let Some(path) = root.as_str() {
            *root = json!(folder.join(expand_home(path)).to_string_lossy());
        }
    }
}
