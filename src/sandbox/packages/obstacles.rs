//! Finds out, before any agent is paid, what would keep a package manager from the user's mirror.

use super::managers::{Format, MANAGERS, Role};
use super::settings::{Origin, Source, is_listed, sources};
use crate::model::{Facts, Sandbox, covers_host, split_port};
use crate::sandbox::system::is_systems;
use crate::sandbox::variables::is_passed_on;
use indexmap::IndexSet;
use std::path::Path;
use std::process::{Command, Stdio};

/// How many seconds a registry has to say whether it needs a login.
const PATIENCE: &str = "5";

pub struct Obstacle {
    /// This names the cause and the cure.
    pub text: String,
    /// Whether the manager is sure to fail, or to miss the mirror.
    pub is_certain: bool,
}

/// A web address that a setting names.
struct Registry<'a> {
    url: String,
    /// The host and the port.
    address: String,
    is_mirror: bool,
    source: &'a Source,
}

/// Returns the obstacles for the managers that a project uses.
pub fn package_obstacles(sandbox: &Sandbox, facts: &Facts) -> Vec<Obstacle> {
    let texts = facts
        .stack
        .iter()
        .chain(&facts.checks)
        .chain(&facts.install);
    let words = texts.flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric()));
    let words: Vec<&str> = words.collect();
    let mut obstacles = Vec::new();
    for manager in &MANAGERS {
        if !manager.signs.split(' ').any(|sign| words.contains(&sign)) {
            continue;
        }
        let sources = sources(manager, sandbox);
        let registries: Vec<Registry> = sources.iter().flat_map(registries).collect();
        let found = sources.iter().flat_map(|it| out_of_sight(it, sandbox));
        let found = found
            .chain(sources.iter().filter_map(hidden_path))
            .chain(blocked_mirror(&registries, sandbox))
            .chain(missing_login(&sources, &registries, sandbox));
        obstacles.extend(found.map(|obstacle| Obstacle {
            text: format!("in the sandbox, {} {}", manager.name, obstacle.text),
            ..obstacle
        }));
    }
    obstacles
}

/// Finds the settings that a job would not get, and the variables and folders that they lead to.
fn out_of_sight(source: &Source, sandbox: &Sandbox) -> Vec<Obstacle> {
    let name = name_of(source);
    let mut texts = Vec::new();
    if !source.is_listed && source.sieve.values(Role::Opaque).next().is_some() {
        texts.push(format!(
            "would miss any mirror in {name}, which flow cannot copy without its secrets; \
             list {} under [sandbox]",
            entry_for(source)
        ));
    }
    for mirror in source.sieve.values(Role::Mirror) {
        let entries = missing_variables(mirror, sandbox).map(|it| format!("{it} in `env`"));
        let folder = Path::new(mirror.strip_prefix("file://").unwrap_or(mirror));
        let is_hidden = folder.is_absolute()
            && folder.exists()
            && !is_systems(folder)
            && !is_listed(sandbox, folder);
        let entries = entries.chain(is_hidden.then(|| format!("{} in `read`", folder.display())));
        texts.extend(entries.map(|entry| {
            format!("cannot find the mirror that {name} names; list {entry} under [sandbox]")
        }));
    }
    let certain = |text| Obstacle {
        text,
        is_certain: true,
    };
    texts.into_iter().map(certain).collect()
}

fn hidden_path(source: &Source) -> Option<Obstacle> {
    let roles = &source.sieve.with_hidden_path;
    (!source.is_listed && !roles.is_empty()).then(|| Obstacle {
        text: format!(
            "does not get the whole of an address in {}, since a part of its path looks like a token; \
             to let agents see and use it, list {} under [sandbox]",
            name_of(source),
            entry_for(source)
        ),
        is_certain: roles.contains(&Role::Mirror),
    })
}

fn blocked_mirror(registries: &[Registry], sandbox: &Sandbox) -> Option<Obstacle> {
    let mut mirrors = registries.iter().filter(|registry| registry.is_mirror);
    if mirrors.clone().any(|mirror| mirror.is_allowed(sandbox)) {
        return None;
    }
    let mirror = mirrors.next()?;
    Some(Obstacle {
        text: format!(
            "cannot reach the mirror that {} names; list {} in `hosts` under [sandbox]",
            name_of(mirror.source),
            mirror.address
        ),
        // With no host at all, the user means the run to make do with the caches.
        is_certain: sandbox.hosts.as_ref().is_some_and(|it| !it.is_empty()),
    })
}

/// A login that stays out is often only for publishing, so the registries are asked without it.
fn missing_login(
    sources: &[Source],
    registries: &[Registry],
    sandbox: &Sandbox,
) -> Option<Obstacle> {
    let mut entries = IndexSet::new();
    let mut has_login = false;
    for source in sources.iter().filter(|it| applies(it, registries)) {
        for login in source.sieve.values(Role::Login) {
            let variables = missing_variables(login, sandbox).map(|it| format!("{it} in `env`"));
            let own = (!source.is_listed).then(|| entry_for(source));
            let missing: Vec<String> = own.into_iter().chain(variables).collect();
            has_login |= missing.is_empty();
            entries.extend(missing);
        }
    }
    if entries.is_empty() {
        return None;
    }
    let allowed = registries.iter().filter(|it| it.is_allowed(sandbox));
    let answers: Vec<_> = allowed.map(|it| (it, it.status_without_login())).collect();
    let mut mirrors = answers.iter().filter(|(registry, _)| registry.is_mirror);
    let first_mirror = mirrors.clone().next();
    let is_certain =
        !has_login && first_mirror.is_some() && mirrors.all(|(_, status)| *status == Some(401));
    let (registry, _) = if is_certain {
        first_mirror?
    } else {
        let mut answers = answers.iter();
        answers.find(|(_, status)| *status != Some(200))?
    };
    Some(Obstacle {
        text: format!(
            "does not get your login, which {} {}; to let agents see and use it, list {} under [sandbox]",
            registry.address,
            if is_certain { "asks for" } else { "may need" },
            Vec::from_iter(entries).join(" and ")
        ),
        is_certain,
    })
}

/// A `.netrc` has logins for much else, so it only counts if it names one of the registries.
fn applies(source: &Source, registries: &[Registry]) -> bool {
    match &source.origin {
        Origin::File { path, format, .. } if *format == Format::Netrc => {
            let text = std::fs::read_to_string(path).unwrap_or_default();
            let mut hosts = registries.iter().map(|it| split_port(&it.address).0);
            hosts.any(|host| text.contains(host))
        }
        _ => true,
    }
}

/// Returns the variables that a value names as `${NAME}` or `${env.NAME}`, and a job would lack.
fn missing_variables<'a>(value: &'a str, sandbox: &Sandbox) -> impl Iterator<Item = &'a str> {
    let names = value.split("${").skip(1);
    let names = names.filter_map(|rest| rest.trim_start_matches("env.").split(['}', '?']).next());
    names.filter(|name| std::env::var_os(name).is_some() && !is_passed_on(name, &sandbox.env))
}

fn name_of(source: &Source) -> String {
    match &source.origin {
        Origin::File { path, .. } => {
            let home = std::env::home_dir();
            match home.and_then(|home| path.strip_prefix(home).ok()) {
                Some(below) => format!("~/{}", below.display()),
                None => path.display().to_string(),
            }
        }
        Origin::Variable(name) => name.clone(),
    }
}

/// Says what `[sandbox]` must list for a job to get the whole of a source.
fn entry_for(source: &Source) -> String {
    let key = match source.origin {
        Origin::File { .. } => "read",
        Origin::Variable(_) => "env",
    };
    format!("{} in `{key}`", name_of(source))
}

fn registries(source: &Source) -> Vec<Registry<'_>> {
    let mut registries = Vec::new();
    for role in [Role::Mirror, Role::Registry] {
        // Only the manager knows what a variable in an address comes to.
        for url in source.sieve.addresses(role).filter(|it| !it.contains('$')) {
            let (scheme, rest) = url.split_once("://").unwrap_or_default();
            let (host, port) = split_port(rest.split('/').next().unwrap_or(rest));
            // The settings that come with Maven block plain HTTP through a mirror at this host.
            if host == "0.0.0.0" {
                continue;
            }
            let is_plain = scheme.eq_ignore_ascii_case("http");
            let port = port.unwrap_or(if is_plain { 80 } else { 443 });
            registries.push(Registry {
                address: format!("{host}:{port}"),
                url,
                is_mirror: role == Role::Mirror,
                source,
            });
        }
    }
    registries
}

impl Registry<'_> {
    fn is_allowed(&self, sandbox: &Sandbox) -> bool {
        let hosts = sandbox.hosts.as_ref();
        hosts.is_none_or(|hosts| hosts.iter().any(|host| covers_host(host, &self.address)))
    }

    /// Asks through curl, since flow has no client for TLS. `--disable` leaves out curl's own
    /// settings, which may hold a login.
    fn status_without_login(&self) -> Option<u16> {
        let output = Command::new("curl")
            .args(["--disable", "--silent", "--head", "--globoff"])
            .args(["--max-time", PATIENCE, "--output", "/dev/null"])
            .args(["--write-out", "%{http_code}", "--url", &self.url])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        String::from_utf8_lossy(&output.stdout).parse().ok()
    }
}
