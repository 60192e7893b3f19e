//! What Claude Code needs in the sandbox when Amazon Bedrock or Google Vertex AI serves its model.
//!
//! The program is given the cloud's settings and hosts, and a key that only works for Bedrock. Any
//! other login opens the user's whole account there, so they must name it under `[sandbox]`.

use super::checkout::{CheckoutSettings, SettingsFile};
use crate::disk::read_plain;
use crate::model::{Problem, ProgramNeeds, Sandbox, covers_host, covers_variable};
use crate::provider::json::entries;
use crate::provider::{Program, variable};
use indexmap::IndexSet;
use regex::Regex;
use serde_json::{Value as Json, json};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const MANAGED_SETTINGS: &str = "/etc/claude-code/managed-settings.json";

/// Every program in the sandbox can read these folders.
const SYSTEM_FOLDERS: [&str; 3] = ["/etc", "/opt", "/usr"];

const BEDROCK_VARIABLES: [&str; 13] = [
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CA_BUNDLE",
    "AWS_CONFIG_FILE",
    "AWS_DEFAULT_REGION",
    "AWS_EC2_METADATA_*",
    "AWS_ENDPOINT_URL*",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "ENABLE_PROMPT_CACHING_*",
];

const AWS_KEYS: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

/// A profile in `~/.aws/config` that has one of these leads to a login.
const PROFILE_LOGINS: [&str; 5] = [
    "aws_access_key_id",
    "credential_process",
    "login_session",
    "sso_",
    "web_identity_token_file",
];

const VERTEX_VARIABLES: [&str; 9] = [
    "CLOUDSDK_CONFIG",
    "CLOUD_ML_REGION",
    "ENABLE_PROMPT_CACHING_*",
    "GCLOUD_PROJECT",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_QUOTA_PROJECT",
    "METADATA_SERVER_DETECTION",
    "VERTEX_REGION_*",
];

/// Finds each `region` and `sso_region` in `~/.aws/config`.
static PROFILE_REGION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)^[ \t]*(?:sso_)?region[ \t]*=[ \t]*([a-z0-9-]+)")
        .expect("the pattern is valid")
});

/// Adds what the cloud in the user's own settings needs, short of the login. A project's settings
/// add nothing, since a repo cannot widen the sandbox.
pub fn add_needs(needs: &mut ProgramNeeds, program: &Program, users_settings: PathBuf) {
    let users = SettingsFile::read(users_settings);
    if let Some(cloud) = Settings::new(program, [&users]).cloud() {
        needs
            .variables
            .extend(cloud.variables.iter().map(ToString::to_string));
        needs.hosts.extend(cloud.hosts);
    }
}

/// Refuses a sandbox in which the program could not reach its cloud, and names the keys to set.
pub fn check_access(
    program: &Program,
    given: &ProgramNeeds,
    sandbox: &Sandbox,
    checkout: &Path,
) -> Result<(), Problem> {
    let checkout = CheckoutSettings::read(checkout, &program.env);
    let settings = Settings::new(program, checkout.files());
    let Some(cloud) = settings.cloud() else {
        return Ok(());
    };
    let name = cloud.name;
    if sandbox.hosts.is_some() && !cloud.has_login {
        return Err(Problem::new(format!(
            "Claude Code has no login for {name} in a variable or a file, \
             and `hosts` under [sandbox] cuts it off from the machine's own"
        ))
        .help(format!("set {}, or remove `hosts`", cloud.usual_login)));
    }

    let wanted = [cloud.variables, cloud.secrets].concat();
    let mut env = settings.inherited();
    env.retain(|name| {
        let mut passed = given.variables.iter().chain(&sandbox.env);
        wanted.iter().any(|pattern| covers_variable(pattern, name))
            && !passed.any(|pattern| covers_variable(pattern, name))
    });
    env.sort();
    let files = cloud.files.iter().filter(|file| is_hidden(file, sandbox));
    let read = files.map(|file| file.display().to_string()).collect();
    let is_blocked = |host: &String| {
        sandbox.hosts.as_ref().is_some_and(|allowed| {
            let mut allowed = allowed.iter().chain(&given.hosts);
            !allowed.any(|pattern| covers_host(pattern, host))
        })
    };
    let hosts = cloud.hosts.into_iter().filter(is_blocked).collect();

    let lacking: Vec<_> = [("env", env), ("read", read), ("hosts", hosts)]
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(key, values)| format!("`{key} = {}`", json!(values)))
        .collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(Problem::new(format!(
        "the sandbox keeps from Claude Code what it needs for {name}"
    ))
    .help(format!(
        "add {} under [sandbox], which opens that to every step",
        lacking.join(" and ")
    )))
}

fn is_hidden(file: &Path, sandbox: &Sandbox) -> bool {
    let Ok(real) = file.canonicalize() else {
        return false;
    };
    let named = sandbox.read.iter().chain(&sandbox.write).cloned();
    let mut open = named.chain(SYSTEM_FOLDERS.map(PathBuf::from));
    !open.any(|folder| folder.canonicalize().is_ok_and(|it| real.starts_with(it)))
}

/// What the program uses of one cloud.
#[derive(Default)]
struct Cloud {
    name: &'static str,
    /// The patterns of the variables that open no more than the model.
    variables: &'static [&'static str],
    /// The patterns of the variables that hold a login for the whole account.
    secrets: &'static [&'static str],
    /// The files that the program reads, if they exist.
    files: Vec<PathBuf>,
    hosts: IndexSet<String>,
    /// Without a login, the program asks the machine's metadata server for one.
    has_login: bool,
    /// The variable that is the simplest way to log in.
    usual_login: &'static str,
}

/// The variables that the program goes by.
struct Settings<'a> {
    program: &'a Program,
    /// The content of its settings files, whose `env` wins over the environment. The first wins.
    files: Vec<Json>,
}

impl<'a> Settings<'a> {
    fn new<'b>(program: &'a Program, files: impl IntoIterator<Item = &'b SettingsFile>) -> Self {
        let mut all = vec![SettingsFile::read(MANAGED_SETTINGS.into()).json];
        all.extend(files.into_iter().map(|file| file.json.clone()));
        Self {
            program,
            files: all,
        }
    }

    fn get(&self, name: &str) -> Option<String> {
        let value = match self.files.iter().find_map(|file| file["env"].get(name)) {
            Some(Json::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => variable(&self.program.env, name)?.into_string().ok()?,
        };
        Some(value).filter(|value| !value.is_empty())
    }

    fn is_on(&self, name: &str) -> bool {
        let value = self.get(name).unwrap_or_default().to_lowercase();
        ["1", "true", "yes", "on"].contains(&value.trim())
    }

    /// Names the variables that reach the program in any sandbox.
    fn declared(&self) -> impl Iterator<Item = &String> {
        let in_files = self.files.iter().flat_map(|file| entries(&file["env"]));
        let of_provider = self.program.env.iter().map(|(name, _)| name);
        in_files.map(|(name, _)| name).chain(of_provider)
    }

    /// Names the variables that the program would only get from flow's own environment.
    fn inherited(&self) -> Vec<String> {
        let set = std::env::vars_os().filter(|(_, value)| !value.is_empty());
        let names = set.filter_map(|(name, _)| name.into_string().ok());
        names
            .filter(|name| !self.declared().any(|declared| declared == name))
            .collect()
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    /// Returns the host of the gateway or private endpoint that one of these variables names.
    fn endpoint(&self, names: &[&str]) -> Option<String> {
        let url = names.iter().find_map(|name| self.get(name))?;
        let address = url.split_once("://")?.1.split('/').next()?;
        address.rsplit('@').next().map(Into::into)
    }

    fn cloud(&self) -> Option<Cloud> {
        let home = self.path("HOME").unwrap_or_default();
        if self.is_on("CLAUDE_CODE_USE_BEDROCK") || self.is_on("CLAUDE_CODE_USE_MANTLE") {
            Some(self.bedrock(&home.join(".aws")))
        } else if self.is_on("CLAUDE_CODE_USE_VERTEX") {
            Some(self.vertex(&home.join(".config/gcloud")))
        } else {
            None
        }
    }

    fn bedrock(&self, folder: &Path) -> Cloud {
        let file = |name, usual: &str| self.path(name).unwrap_or_else(|| folder.join(usual));
        let config = file("AWS_CONFIG_FILE", "config");
        let profiles = read_plain(&config).unwrap_or_default();
        let regions = self.aws_regions(&profiles);
        let mut cloud = Cloud {
            name: "Amazon Bedrock",
            variables: &BEDROCK_VARIABLES,
            files: Vec::from_iter(self.path("AWS_CA_BUNDLE")),
            hosts: self.bedrock_hosts(&regions),
            has_login: true,
            usual_login: "AWS_BEARER_TOKEN_BEDROCK",
            ..Cloud::default()
        };
        if self.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH") || self.is_on("CLAUDE_CODE_SKIP_MANTLE_AUTH")
        {
            return cloud;
        }
        let has = |name: &str| self.get(name).is_some();
        let has_command = |file: &Json| file["awsCredentialExport"].is_string();
        let has_own_login = has("AWS_BEARER_TOKEN_BEDROCK") || self.files.iter().any(has_command);
        // A named profile wins over keys in variables.
        let has_keys = has("AWS_ACCESS_KEY_ID") && !has("AWS_PROFILE");
        if has_own_login || has_keys {
            if !has_own_login {
                cloud.secrets = &AWS_KEYS;
            }
            if !has("AWS_REGION") && !has("AWS_DEFAULT_REGION") {
                cloud.files.push(config);
            }
            return cloud;
        }

        let credentials = file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
        let token = self.path("AWS_WEB_IDENTITY_TOKEN_FILE");
        cloud.has_login = credentials.exists()
            || token.is_some()
            || PROFILE_LOGINS.iter().any(|key| profiles.contains(key));
        if token.is_some() || profiles.contains("role_arn") {
            cloud.hosts.insert("sts.amazonaws.com".into());
            cloud.hosts.extend(aws_hosts(&["sts"], &regions));
        }
        if profiles.contains("sso_") {
            cloud.files.push(folder.join("sso/cache"));
            cloud
                .hosts
                .extend(aws_hosts(&["oidc", "portal.sso"], &regions));
        }
        if profiles.contains("login_session") {
            cloud.files.push(folder.join("login/cache"));
            let hosts = regions.iter();
            let hosts = hosts.map(|region| format!("{region}.signin.aws.amazon.com"));
            cloud.hosts.extend(hosts);
        }
        cloud.secrets = &["AWS_CONTAINER_*"];
        let of_container = self.path("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
        let files = [config, credentials].into_iter();
        cloud.files.extend(files.chain(token).chain(of_container));
        cloud
    }

    fn aws_regions(&self, profiles: &str) -> IndexSet<String> {
        let named = self.get("AWS_REGION");
        let named = named.or_else(|| self.get("AWS_DEFAULT_REGION"));
        let mut regions = IndexSet::from([named.unwrap_or_else(|| "us-east-1".into())]);
        regions.extend(self.get("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"));
        let of_profiles = PROFILE_REGION.captures_iter(profiles);
        regions.extend(of_profiles.map(|found| found[1].to_owned()));
        regions
    }

    fn bedrock_hosts(&self, regions: &IndexSet<String>) -> IndexSet<String> {
        let mut hosts = IndexSet::new();
        if self.is_on("CLAUDE_CODE_USE_BEDROCK") {
            let names = [
                "ANTHROPIC_BEDROCK_BASE_URL",
                "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
                "AWS_ENDPOINT_URL",
            ];
            match self.endpoint(&names) {
                Some(host) => hosts.extend([host]),
                None => hosts.extend(aws_hosts(&["bedrock-runtime", "bedrock"], regions)),
            }
        }
        if self.is_on("CLAUDE_CODE_USE_MANTLE") {
            let usual = |region| format!("bedrock-mantle.{region}.api.aws");
            match self.endpoint(&["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"]) {
                Some(host) => hosts.extend([host]),
                None => hosts.extend(regions.iter().map(usual)),
            }
        }
        hosts
    }

    fn vertex(&self, usual_folder: &Path) -> Cloud {
        let mut cloud = Cloud {
            name: "Google Vertex AI",
            variables: &VERTEX_VARIABLES,
            hosts: self.vertex_hosts(),
            has_login: true,
            usual_login: "GOOGLE_APPLICATION_CREDENTIALS",
            ..Cloud::default()
        };
        if self.is_on("CLAUDE_CODE_SKIP_VERTEX_AUTH") {
            return cloud;
        }
        let folder = self.path("CLOUDSDK_CONFIG");
        let folder = folder.as_deref().unwrap_or(usual_folder);
        let file = self
            .path("GOOGLE_APPLICATION_CREDENTIALS")
            .unwrap_or_else(|| folder.join("application_default_credentials.json"));
        let login = SettingsFile::read(file.clone()).json;
        cloud.has_login = !login.is_null();
        cloud.hosts.insert("oauth2.googleapis.com".into());
        if login["type"] == "external_account" {
            cloud.hosts.insert("sts.googleapis.com".into());
        }
        if login["service_account_impersonation_url"].is_string() {
            cloud.hosts.insert("iamcredentials.googleapis.com".into());
        }
        cloud.files.push(file);
        let token = login["credential_source"]["file"].as_str();
        cloud.files.extend(token.map(PathBuf::from));
        cloud
    }

    fn vertex_hosts(&self) -> IndexSet<String> {
        if let Some(host) = self.endpoint(&["ANTHROPIC_VERTEX_BASE_URL"]) {
            return IndexSet::from([host]);
        }
        let inherited = self.inherited();
        let names = self.declared().chain(&inherited);
        let of_models = names.filter(|name| name.starts_with("VERTEX_REGION_"));
        let usual = self.get("CLOUD_ML_REGION");
        let regions = std::iter::once(usual.unwrap_or_else(|| "us-east5".into()))
            .chain(of_models.filter_map(|name| self.get(name)));
        let host = |region: String| match region.as_str() {
            "global" => "aiplatform.googleapis.com".into(),
            "eu" | "us" => format!("aiplatform.{region}.rep.googleapis.com"),
            _ => format!("{region}-aiplatform.googleapis.com"),
        };
        regions.map(host).collect()
    }
}

fn aws_hosts(services: &[&str], regions: &IndexSet<String>) -> Vec<String> {
    let in_region = |region| {
        let services = services.iter();
        services.map(move |service| format!("{service}.{region}.amazonaws.com"))
    };
    regions.iter().flat_map(in_region).collect()
}
