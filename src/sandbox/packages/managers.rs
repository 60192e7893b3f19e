//! The package managers: where each keeps the user's settings, and which of those a job gets.

/// What a setting is for. A setting with no role stays out of the sandbox.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It names what stands in for the public registry.
    Mirror,
    /// It names a further registry, which a project may have no use for.
    Registry,
    /// It names a file of certificates.
    Certificates,
    /// It names another file of settings.
    Include,
    /// It only applies without `hosts`, since flow's own proxy is otherwise the only way out.
    Proxy,
    Plain,
    /// It may name a mirror, in a form from which a login cannot be taken out.
    Opaque,
    /// It stays out like any unknown setting. This role only lets flow say what is missing.
    Login,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Each line has a key and a value.
    Lines,
    /// These are lines too, but a backslash continues one.
    Properties,
    Ini,
    Yaml,
    Toml,
    Xml,
    Netrc,
    /// A program, or a folder of them. Nothing can be picked from it.
    Script,
}

pub struct Manager {
    pub name: &'static str,
    /// A project uses the manager if one of these words is in its stack or its commands.
    pub signs: &'static str,
    /// The files of settings, written as `places` reads them.
    pub files: &'static [(&'static str, Format)],
    /// A variable with this before a key counts as that key.
    pub prefix: &'static str,
    /// The patterns of the keys that have each role. The first that fits counts.
    pub keys: &'static [(Role, &'static str)],
}

use Format::{Ini, Lines, Netrc, Properties, Script, Toml, Xml, Yaml};
use Role::{Certificates, Include, Login, Mirror, Opaque, Plain, Proxy, Registry};

pub const MANAGERS: [Manager; 9] = [
    Manager {
        name: "npm",
        signs: "npm npx pnpm yarn",
        files: &[
            ("~/.npmrc", Lines),
            ("$NPM_CONFIG_USERCONFIG", Lines),
            ("$npm_config_userconfig", Lines),
            ("$XDG_CONFIG_HOME/pnpm/rc", Lines),
        ],
        prefix: "npm_config_",
        keys: &[
            (Mirror, "registry"),
            (Registry, "@*:registry"),
            (Certificates, "cafile"),
            (Proxy, "proxy https-proxy noproxy"),
            (
                Plain,
                "userconfig ca ca[] strict-ssl replace-registry-host ignore-scripts legacy-peer-deps \
                 before min-release-age minimum-release-age offline prefer-offline audit fund \
                 update-notifier",
            ),
            (Login, "*_auth *_authToken *_password *:keyfile"),
        ],
    },
    Manager {
        name: "Yarn",
        signs: "yarn",
        files: &[("~/.yarnrc", Lines), ("~/.yarnrc.yml", Yaml)],
        prefix: "YARN_",
        keys: &[
            (Mirror, "registry npmRegistryServer npm_registry_server"),
            (Registry, "@*:registry npmScopes.*.npmRegistryServer"),
            (Certificates, "cafile httpsCaFilePath"),
            (Proxy, "proxy https-proxy httpProxy httpsProxy"),
            (
                Plain,
                "strict-ssl enableStrictSsl unsafeHttpWhitelist enableScripts enableTelemetry \
                 disable-self-update-check",
            ),
            (Opaque, "npmScopes"),
            (Login, "*npmAuthToken *npmAuthIdent npm_auth_*"),
        ],
    },
    Manager {
        name: "pip",
        signs: "pip pip3 tox nox",
        files: &[
            ("~/.pip/pip.conf", Ini),
            ("$XDG_CONFIG_HOME/pip/pip.conf", Ini),
            ("$PIP_CONFIG_FILE", Ini),
            ("~/.netrc", Netrc),
        ],
        prefix: "PIP_",
        keys: &[
            (Mirror, "index-url pypi-url"),
            (Registry, "extra-index-url find-links"),
            (Certificates, "cert"),
            (Proxy, "proxy"),
            (
                Plain,
                "config-file no-index trusted-host timeout retries only-binary prefer-binary \
                 disable-pip-version-check",
            ),
            (Login, "client-cert"),
        ],
    },
    Manager {
        name: "uv",
        signs: "uv uvx",
        files: &[
            ("$XDG_CONFIG_HOME/uv/uv.toml", Toml),
            ("$UV_CONFIG_FILE", Toml),
            ("~/.netrc", Netrc),
        ],
        prefix: "UV_",
        keys: &[
            // `index.url` and `index-url` are the same pattern.
            (Mirror, "index-url default-index pip.index-url"),
            (
                Registry,
                "index extra-index-url find-links pip.extra-index-url pip.find-links",
            ),
            (
                Plain,
                "config-file no-config index.name index.default index.explicit index.format \
                 index-strategy pip.index-strategy no-index pip.no-index offline native-tls \
                 system-certs allow-insecure-host insecure-host exclude-newer python-downloads \
                 python-preference python-install-mirror",
            ),
            (Login, "index_*_password"),
        ],
    },
    Manager {
        name: "Cargo",
        signs: "cargo",
        files: &[
            ("$CARGO_HOME/config", Toml),
            ("$CARGO_HOME/config.toml", Toml),
            ("$CARGO_HOME/credentials.toml", Toml),
        ],
        prefix: "CARGO_",
        keys: &[
            (
                Mirror,
                "source.*.registry source.*.local-registry source.*.directory",
            ),
            (Registry, "registries.*.index"),
            (Certificates, "http.cainfo"),
            (Include, "include include.path"),
            (Proxy, "http.proxy"),
            (
                Plain,
                "source.* registries.*.protocol registry.default include.optional alias.* build.* \
                 target.* profile.* patch.* paths resolver.* net.* term.* unstable.* http.timeout \
                 http.multiplexing http.check-revoke",
            ),
            (Login, "registries.*.token *credential-provider*"),
        ],
    },
    Manager {
        name: "Go",
        signs: "go",
        files: &[
            ("$XDG_CONFIG_HOME/go/env", Lines),
            ("$GOENV", Lines),
            ("~/.netrc", Netrc),
        ],
        prefix: "",
        keys: &[
            (Mirror, "GOPROXY"),
            (
                Plain,
                "GOENV GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE GOVCS GOTOOLCHAIN GOFLAGS \
                 CGO_ENABLED",
            ),
            (Login, "GOAUTH"),
        ],
    },
    Manager {
        name: "Maven",
        signs: "maven mvn mvnw",
        files: &[
            ("~/.m2/settings.xml", Xml),
            ("~/.m2/settings-security.xml", Xml),
            // A job sees the whole of an installation, and with it the settings for all its users.
            ("{mvn}/conf/settings.xml", Xml),
            ("{mvn}/libexec/conf/settings.xml", Xml),
            ("$MAVEN_HOME/conf/settings.xml", Xml),
            ("$M2_HOME/conf/settings.xml", Xml),
            ("/etc/maven/settings.xml", Xml),
            ("~/.asdf/installs/maven/*/conf/settings.xml", Xml),
            (
                "~/.local/share/mise/installs/maven/*/*/conf/settings.xml",
                Xml,
            ),
            ("~/.sdkman/candidates/maven/*/conf/settings.xml", Xml),
        ],
        prefix: "",
        keys: &[
            (Mirror, "settings.mirrors.mirror.url"),
            (Registry, "settings.profiles.*repository.url MVNW_REPOURL"),
            (
                Proxy,
                "settings.proxies.*.id settings.proxies.*.active settings.proxies.*.protocol \
                 settings.proxies.*.host settings.proxies.*.port settings.proxies.*.nonProxyHosts",
            ),
            (
                Plain,
                "settings.mirrors.* settings.offline settings.activeProfiles.* settings.pluginGroups.* \
                 settings.profiles.profile.id settings.profiles.profile.activation.* \
                 settings.profiles.profile.repositories.* settings.profiles.profile.pluginRepositories.* \
                 settings.*.properties.*repo*url settings.*.properties.*mirror*url \
                 settings.*.properties.*nexus*url settings.*.properties.*artifactory*url",
            ),
            // It can name another file of settings.
            (Opaque, "MAVEN_ARGS"),
            (
                Login,
                "settings.servers.*.password settings.servers.*.value settingsSecurity.master",
            ),
        ],
    },
    Manager {
        name: "Gradle",
        signs: "gradle gradlew",
        files: &[
            ("$GRADLE_USER_HOME/gradle.properties", Properties),
            ("$GRADLE_USER_HOME/init.gradle", Script),
            ("$GRADLE_USER_HOME/init.gradle.kts", Script),
            ("$GRADLE_USER_HOME/init.d", Script),
        ],
        prefix: "ORG_GRADLE_PROJECT_",
        keys: &[
            // The names of these properties are each company's own.
            (
                Registry,
                "*repo*url *mirror*url *maven*url *nexus*url *artifactory*url",
            ),
            (
                Proxy,
                "systemProp.*.proxyHost systemProp.*.proxyPort systemProp.*.nonProxyHosts",
            ),
            (
                Plain,
                "org.gradle.java.* org.gradle.parallel org.gradle.caching org.gradle.workers.max",
            ),
            (Login, "*password *token"),
        ],
    },
    Manager {
        name: "Bundler",
        signs: "bundle bundler gem rake rails ruby",
        files: &[
            ("$BUNDLE_USER_HOME/config", Yaml),
            ("$BUNDLE_USER_CONFIG", Yaml),
            ("~/.gemrc", Yaml),
            ("$XDG_CONFIG_HOME/gem/gemrc", Yaml),
        ],
        prefix: "",
        keys: &[
            (Mirror, "BUNDLE_MIRROR__*"),
            (Registry, ":sources"),
            (Certificates, "BUNDLE_SSL_CA_CERT :ssl_ca_cert"),
            (
                Plain,
                "BUNDLE_USER_CONFIG BUNDLE_PATH BUNDLE_WITH BUNDLE_WITHOUT BUNDLE_FROZEN BUNDLE_JOBS",
            ),
            // The key of a login is its host, with `__` for each dot.
            (Login, "BUNDLE_*__*"),
        ],
    },
];

impl Manager {
    pub fn role_of(&self, key: &str) -> Option<Role> {
        let key = normal(key);
        let has_key = |patterns: &str| {
            let patterns = normal(patterns);
            patterns.split(' ').any(|pattern| fits(pattern, &key))
        };
        let mut roles = self.keys.iter();
        roles.find_map(|(role, patterns)| has_key(patterns).then_some(*role))
    }

    /// Returns the key that a variable sets, if the variable has the prefix.
    pub fn key_of<'a>(&self, variable: &'a str) -> Option<&'a str> {
        let (start, key) = variable.split_at_checked(self.prefix.len())?;
        start.eq_ignore_ascii_case(self.prefix).then_some(key)
    }
}

/// A file and a variable spell the same key with different case and separators.
fn normal(key: &str) -> String {
    key.to_ascii_lowercase().replace(['_', '.'], "-")
}

/// Whether `key` fits a pattern in which `*` stands for any text.
fn fits(pattern: &str, key: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == key;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let between = key.strip_prefix(start);
    let between = between.and_then(|rest| rest.strip_suffix(end));
    let mut parts = middle.split('*');
    between
        .and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
