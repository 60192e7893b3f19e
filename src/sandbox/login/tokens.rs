//! Which tokens a copy of a login gets, and which of its own go back to the user.
//!
//! A grant is an object in a login file that holds an access token, and usually a refresh token.

use crate::model::Login;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha1::{Digest, Sha1};
use std::collections::BTreeMap;

const ACCESS: [&str; 3] = ["accessToken", "access_token", "access"];
const REFRESH: [&str; 3] = ["refreshToken", "refresh_token", "refresh"];
/// In milliseconds since 1970.
const EXPIRY: [&str; 3] = ["expiresAt", "expiry_date", "expires"];
/// What else a refresh changes in a grant.
const OTHERS: [&str; 2] = ["id_token", "refreshTokenExpiresAt"];
/// Codex records no expiry, but has this time beside its grant.
const LAST_REFRESH: &str = "last_refresh";

/// The grants that a program may refresh. For the JSON pointer of each, it has a digest of the
/// token that was lent.
#[derive(Default, Serialize, Deserialize)]
pub struct Lent(BTreeMap<String, Vec<u8>>);

impl Lent {
    /// Gives what the program's copy of `users` holds.
    pub fn lend(&mut self, login: &Login, users: &Json, has_turn: bool) -> Json {
        let mut copy = users.clone();
        for pointer in grants(users) {
            let Some(grant) = copy.pointer_mut(&pointer) else {
                continue;
            };
            match key(grant, &REFRESH) {
                Some(key) if !has_turn && is_single_use(login, &pointer) => grant[key] = "".into(),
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

/// The access and refresh token of each grant that only the program with the turn may refresh.
pub fn single_use(login: &Login, users: &Json) -> Vec<(String, String)> {
    let pair = |name: &String| {
        let grant = users.get(name)?;
        let access = token(grant, &ACCESS).unwrap_or_default();
        Some((access.into(), token(grant, &REFRESH)?.into()))
    };
    login.single_use.iter().filter_map(pair).collect()
}

fn is_single_use(login: &Login, pointer: &str) -> bool {
    login.single_use.iter().any(|name| step(name) == pointer)
}

/// The JSON pointer of each.
fn grants(json: &Json) -> Vec<String> {
    if key(json, &ACCESS).is_some() {
        return vec![String::new()];
    }
    let mut found = Vec::new();
    for (name, inner) in json.as_object().into_iter().flatten() {
        found.extend(grants(inner).iter().map(|rest| step(name) + rest));
    }
    found
}

fn step(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}

fn key(grant: &Json, names: &[&'static str]) -> Option<&'static str> {
    names.iter().copied().find(|name| grant[name].is_string())
}

/// `None` if it is empty.
fn token<'a>(grant: &'a Json, names: &[&'static str]) -> Option<&'a str> {
    let token = grant[key(grant, names)?].as_str();
    token.filter(|token| !token.trim().is_empty())
}

/// The token that lasts longest.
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

/// It adds no key, changes no value's type and empties no text.
fn take_value(old: &mut Json, new: &Json, name: &str) {
    match (old.get_mut(name), &new[name]) {
        (Some(Json::String(old)), Json::String(new)) if !new.is_empty() => old.clone_from(new),
        (Some(Json::Number(old)), Json::Number(new)) => old.clone_from(new),
        _ => {}
    }
}
