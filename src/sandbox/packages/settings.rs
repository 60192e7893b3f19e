//! Finds the user's files and variables for each package manager, and gives them to a job.

use super::formats::sift;
use super::managers::{Format, MANAGERS, Manager, Role};
use super::sieve::Sieve;
use crate::disk::Temporary;
use crate::model::{Sandbox, covers_variable};
use crate::sandbox::mount::{Mount, Mounts};
use crate::sandbox::places::places;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Each of these variables names a file of certificates, for many programs at once.
const CERTIFICATES: [&str; 3] = [
    "$NODE_EXTRA_CA_CERTS",
    "$REQUESTS_CA_BUNDLE",
    "$SSL_CERT_FILE",
];

/// This stands in for a file that cannot be copied. No manager can parse it, so each stops with an
/// error, and does not turn to the public registry.
const STAND_IN: &str =
    "<< The sandbox of flow hides this file, unless `read` under [sandbox] lists it. >>\n";

pub(super) enum Origin {
    File {
        path: PathBuf,
        format: Format,
        /// This is `None` if the file cannot be taken apart.
        copy: Option<String>,
    },
    Variable(String),
}

/// One file or variable with settings.
pub(super) struct Source {
    pub origin: Origin,
    /// Whether `[sandbox]` lists it, so that a job gets it as it is.
    pub is_listed: bool,
    pub sieve: Sieve,
}

pub(super) fn sources(manager: &'static Manager, sandbox: &Sandbox) -> Vec<Source> {
    let mut files = IndexMap::new();
    for &(place, format) in manager.files {
        let paths = places(place).into_iter();
        let paths = paths.flat_map(|path| files_at(path, format));
        files.extend(paths.map(|path| (path, format)));
    }
    let mut sources = Vec::new();
    let mut done = Vec::new();
    while let Some((path, format)) = files.shift_remove_index(0) {
        // Files may include each other in a circle.
        let real = path.canonicalize().ok().filter(|real| real.is_file());
        if real.is_none() || done.contains(&real) {
            continue;
        }
        done.push(real);
        // The manager could not read such a file outside the sandbox either.
        let Ok(content) = fs::read(&path) else {
            continue;
        };
        let mut sieve = Sieve::new(manager, sandbox.hosts.is_none());
        let copy = sift(format, &String::from_utf8_lossy(&content), &mut sieve);
        if copy.is_none() {
            sieve.note(Role::Opaque, "");
        }
        let folder = path.parent().unwrap_or(&path);
        let included = sieve.values(Role::Include);
        files.extend(included.map(|name| (folder.join(name), format)));
        sources.push(Source {
            is_listed: is_listed(sandbox, &path),
            origin: Origin::File { path, format, copy },
            sieve,
        });
    }
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && let Some(key) = manager.key_of(name)
            && manager.role_of(key).is_some()
            && !value.is_empty()
        {
            let mut sieve = Sieve::new(manager, false);
            sieve.pass(key, value);
            sources.push(Source {
                origin: Origin::Variable(name.into()),
                is_listed: sandbox.env.iter().any(|it| covers_variable(it, name)),
                sieve,
            });
        }
    }
    sources
}

/// Returns the path itself or, for a folder of scripts, the scripts in it.
fn files_at(path: PathBuf, format: Format) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) if format == Format::Script => {
            let is_script = |file: &PathBuf| {
                let ending = file.extension().unwrap_or_default();
                ending == "gradle" || ending == "kts"
            };
            let files = entries.flatten().map(|entry| entry.path());
            files.filter(is_script).collect()
        }
        _ => vec![path],
    }
}

/// Compares the real paths, since a job may have put a link into a folder that it can write in.
pub(super) fn is_listed(sandbox: &Sandbox, path: &Path) -> bool {
    let listed = sandbox.read.iter().chain(&sandbox.write);
    let mut listed = listed.filter_map(|path| path.canonicalize().ok());
    path.canonicalize()
        .is_ok_and(|real| listed.any(|folder| real.starts_with(folder)))
}

/// Mounts a copy of each file of settings in its place. Returns the folder of the copies, which
/// has to outlive the jobs.
pub fn mount_package_settings(sandbox: &Sandbox, mounts: &mut Mounts) -> Result<Option<Temporary>> {
    let mut certificates: Vec<PathBuf> = CERTIFICATES.into_iter().flat_map(places).collect();
    let mut copies = Vec::new();
    for source in MANAGERS.iter().flat_map(|it| sources(it, sandbox)) {
        certificates.extend(source.sieve.values(Role::Certificates).flat_map(places));
        match source.origin {
            Origin::File { path, .. } if source.is_listed => mounts.read(&path),
            Origin::File { path, copy, format } if format != Format::Netrc => {
                let copy = copy.unwrap_or(STAND_IN.into());
                // Maven refuses an empty file, and the user's own `settings.xml` may be in sight.
                if format != Format::Xml || !copy.is_empty() {
                    copies.push((path, copy));
                } else if path.ends_with("settings.xml") {
                    copies.push((path, "<settings/>\n".into()));
                }
            }
            _ => {}
        }
    }
    for file in certificates.iter().filter(|file| is_public(file)) {
        mounts.read(file);
    }
    if copies.is_empty() {
        return Ok(None);
    }
    let folder = Temporary::new("settings")?;
    for (number, (path, copy)) in copies.into_iter().enumerate() {
        let from = folder.path().join(number.to_string());
        fs::write(&from, copy).with_context(|| format!("cannot write {}", from.display()))?;
        mounts.add(&path, |real| Mount::Read {
            from,
            at: real.into(),
        });
    }
    Ok(Some(folder))
}

/// Whether a file has certificates, and no key beside them.
fn is_public(file: &Path) -> bool {
    let has_only_certificates = |content: Vec<u8>| {
        let text = String::from_utf8_lossy(&content);
        text.contains("BEGIN CERTIFICATE") && !text.contains("PRIVATE KEY")
    };
    file.is_file() && fs::read(file).is_ok_and(has_only_certificates)
}

/// Returns what a job gets for a variable, if that is a setting of a package manager.
pub fn package_variable(name: &str, value: &str) -> Option<String> {
    let mut managers = MANAGERS.iter();
    managers.find_map(|manager| Sieve::new(manager, false).pass(manager.key_of(name)?, value))
}
