//! An agent's copy of a login: which tokens it gets, and which of its own go back to the user.
//!
//! A grant is an object in a login file that holds an access token, and usually a refresh token.

use crate::disk::remove;
use crate::model::Login;
use jiff::Timestamp;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha1::{Digest, Sha1};
use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAX_LOGIN: u64 = 1 << 20;

pub struct LoginCopy {
    /// The path leads through `_folder`, so that no link that the agent makes can redirect it.
    path: PathBuf,
    _folder: File,
}

impl LoginCopy {
    /// Waits until the keeper of a killed run has finished with the folder.
    pub fn open(path: &Path) -> io::Result<Self> {
        let folder = File::open(path.with_file_name(""))?;
        folder.lock()?;
        let held = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        Ok(Self {
            path: held.join(path.file_name().unwrap_or_default()),
            _folder: folder,
        })
    }

    pub fn read(&self) -> Option<Json> {
        read_copy(&self.path)
    }

    pub fn write(&self, content: &[u8]) -> io::Result<()> {
        let draft = self.path.with_extension("flow-draft");
        remove(&draft)?;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(0o600);
        options.open(&draft)?.write_all(content)?;
        fs::rename(draft, &self.path)
    }

    pub fn remove(&self) -> io::Result<()> {
        remove(&self.path)
    }
}

/// Reads a copy that an agent may have replaced. Anything but a plain file of JSON gives `None`.
pub fn read_copy(path: &Path) -> Option<Json> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut content = Vec::new();
    file.take(MAX_LOGIN).read_to_end(&mut content).ok()?;
    serde_json::from_slice(&content).ok()
}

const ACCESS: [&str; 3] = ["accessToken", "access_token", "access"];
const REFRESH: [&str; 3] = ["refreshToken", "refresh_token", "refresh"];
/// These keys hold a time in milliseconds since 1970.
const EXPIRY: [&str; 3] = ["expiresAt", "expiry_date", "expires"];
/// The other keys of a grant that a refresh changes.
const OTHERS: [&str; 2] = ["id_token", "refreshTokenExpiresAt"];
/// Codex records no expiry, but has this time beside its grant.
const LAST_REFRESH: &str = "last_refresh";

/// The grants that a program may refresh: each one's JSON pointer, and a digest of its token.
#[derive(Default, Serialize, Deserialize)]
pub struct LentGrants(BTreeMap<String, Vec<u8>>);

impl LentGrants {
    /// Returns what the program's copy of the user's login holds, and notes the grants that it
    /// lends.
    pub fn lend(&mut self, login: &Login, users: &Json, has_lock: bool) -> Json {
        let mut copy = users.clone();
        for pointer in grants(users) {
            let Some(grant) = copy.pointer_mut(&pointer) else {
                continue;
            };
            match key(grant, &REFRESH) {
                Some(key) if !has_lock && is_single_use(login, &pointer) => grant[key] = "".into(),
                _ => _ = self.0.insert(pointer, digest(grant)),
            }
        }
        copy
    }

    /// Puts the tokens that the program has refreshed into `users`.
    pub fn take_back(&self, login: &Login, users: &mut Json, copy: &Json) {
        for (pointer, lent) in &self.0 {
            let (Some(old), Some(new)) = (users.pointer(pointer), copy.pointer(pointer)) else {
                continue;
            };
            let is_rotated = digest(new) != *lent;
            // A program blanks the user's grant when it finds that the refresh token is used up.
            let is_blank = key(old, &ACCESS).is_some() && secret(old).is_none();
            // Any other change is the user's own, such as a login to another account.
            let is_same_login = digest(old) == *lent || (is_blank && is_rotated);
            // Once the old refresh token is used up, a new grant that works is the only one, even
            // if the server has given it a shorter life.
            let is_only_one = is_rotated
                && is_single_use(login, pointer)
                && expiry(new) > Some(Timestamp::now().as_millisecond());
            let is_older = expiry(new) < expiry(old) || last_refresh(copy) < last_refresh(users);
            let is_complete = token(new, &ACCESS).is_some()
                && (token(new, &REFRESH).is_some() || key(old, &REFRESH).is_none());
            if !is_complete || !is_same_login || (is_older && !is_only_one) {
                continue;
            }
            if let Some(old) = users.pointer_mut(pointer) {
                let names = [&ACCESS[..], &REFRESH, &EXPIRY, &OTHERS].concat();
                names.iter().for_each(|name| take_value(old, new, name));
            }
            take_value(users, copy, LAST_REFRESH);
        }
    }
}

/// Returns the access and refresh token of each grant that needs the refresh lock.
pub fn single_use(login: &Login, users: &Json) -> Vec<(String, String)> {
    let pair = |name: &String| {
        let grant = users.get(name)?;
        let access = token(grant, &ACCESS).unwrap_or_default();
        Some((access.into(), token(grant, &REFRESH)?.into()))
    };
    login.single_use.iter().filter_map(pair).collect()
}

fn is_single_use(login: &Login, pointer: &str) -> bool {
    login
        .single_use
        .iter()
        .any(|name| pointer_segment(name) == pointer)
}

/// Returns the JSON pointer of each grant in a login.
fn grants(json: &Json) -> Vec<String> {
    if key(json, &ACCESS).is_some() {
        return vec![String::new()];
    }
    let mut found = Vec::new();
    for (name, inner) in json.as_object().into_iter().flatten() {
        found.extend(
            grants(inner)
                .iter()
                .map(|rest| pointer_segment(name) + rest),
        );
    }
    found
}

fn pointer_segment(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}

fn key(grant: &Json, names: &[&'static str]) -> Option<&'static str> {
    names.iter().copied().find(|name| grant[name].is_string())
}

/// Returns the token under one of `names`, unless it is empty.
fn token<'a>(grant: &'a Json, names: &[&'static str]) -> Option<&'a str> {
    let token = grant[key(grant, names)?].as_str();
    token.filter(|token| !token.trim().is_empty())
}

/// Returns the grant's token that lasts longest.
fn secret(grant: &Json) -> Option<&str> {
    token(grant, &REFRESH).or(token(grant, &ACCESS))
}

fn digest(grant: &Json) -> Vec<u8> {
    Sha1::digest(secret(grant).unwrap_or_default()).to_vec()
}

fn expiry(grant: &Json) -> Option<i64> {
    let time = EXPIRY.iter().find_map(|name| grant[name].as_f64());
    time.map(|time| time as i64)
}

fn last_refresh(login: &Json) -> Option<Timestamp> {
    login[LAST_REFRESH].as_str()?.parse().ok()
}

/// Copies one value, but never adds a key, changes a value's type or empties a text.
fn take_value(old: &mut Json, new: &Json, name: &str) {
    match (old.get_mut(name), &new[name]) {
        (Some(Json::String(old)), Json::String(new)) if !new.is_empty() => old.clone_from(new),
        (Some(Json::Number(old)), Json::Number(new)) => old.clone_from(new),
        _ => {}
    }
}
