//! Which of flow's environment variables a job gets.

use super::packages::package_variable;
use super::places::names_working_folder;
use crate::model::covers_variable;
use crate::process::Environment;
use indexmap::IndexMap;

const BASE: [&str; 39] = [
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "CI",
    "COLORTERM",
    "CONDA_PREFIX",
    "DO_NOT_TRACK",
    "GEM_HOME",
    "GEM_PATH",
    "GIT_CONFIG_NOSYSTEM",
    "GOROOT",
    "HOME",
    "JAVA_HOME",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "NO_COLOR",
    "NVM_DIR",
    "PATH",
    "PYENV_ROOT",
    "PYTHONPATH",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TERM",
    "TZ",
    "USER",
    "UV_PROJECT_ENVIRONMENT",
    "VIRTUAL_ENV",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

pub const PROXIES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"];
pub const NO_PROXIES: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// Java reads neither `HOME` nor the variables of a proxy, so its build tools get options in these.
pub const JAVA_OPTIONS: [&str; 2] = ["MAVEN_OPTS", "GRADLE_OPTS"];

/// Whether a job gets a variable as it is.
pub fn is_passed_on(name: &str, allowed: &[String]) -> bool {
    let usual = BASE.iter().chain(&PROXIES).chain(&NO_PROXIES).copied();
    let mut patterns = usual.chain(allowed.iter().map(String::as_str));
    patterns.any(|pattern| covers_variable(pattern, name)) || names_working_folder(name)
}

/// Returns the variables of `environment` that a job gets, with the settings of package managers.
pub fn passed_on(environment: &Environment, allowed: &[String]) -> IndexMap<String, String> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let mut variables: IndexMap<String, String> = std::env::vars_os().filter_map(text).collect();
    variables.retain(|name, _| !environment.unset.contains(name));
    variables.extend(environment.set.clone());
    let passed = variables.into_iter().filter_map(|(name, value)| {
        if is_passed_on(&name, allowed) {
            return Some((name, value));
        }
        package_variable(&name, &value).map(|value| (name, value))
    });
    passed.collect()
}
