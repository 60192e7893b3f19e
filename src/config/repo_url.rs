//! The `url` of a repo. Its login is taken out as it is read, so nothing else can show it.

use crate::model::{Problem, Scalar};
use serde_json::Value as Json;
use std::fmt;
use std::path::Path;

const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Clone)]
pub struct RepoUrl {
    /// The url without any password or token.
    address: String,
    login: Option<UrlLogin>,
}

#[derive(Clone)]
pub struct UrlLogin {
    /// The login as a line of git's credential store.
    pub line: String,
    /// A login without a password is a token, or only a user's name.
    pub has_password: bool,
}

impl RepoUrl {
    fn parse(url: &str) -> Result<Self, Problem> {
        let refuse = |why: &str| {
            let help = "write it as https://HOST/PATH, ssh://HOST/PATH, USER@HOST:PATH or a path";
            Err(Problem::new(why).help(help))
        };
        if url.trim().is_empty() || url.contains(char::is_control) {
            return refuse("the url is empty, or has a control character");
        }
        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        if [url, user, host].iter().any(|part| part.starts_with('-')) {
            return refuse("git or ssh could take this url for an option");
        }
        let names_helper = match scheme {
            "" => url
                .split_once(':')
                .is_some_and(|(_, after)| after.starts_with(':')),
            scheme => !SCHEMES.contains(&scheme),
        };
        if names_helper {
            return refuse("this url names a transport that would run a program");
        }

        let has_password = user.contains(':');
        if !scheme.starts_with("http") && has_password {
            return refuse("only a url of http or https can have a password");
        }
        if !scheme.starts_with("http") || user.is_empty() {
            return Ok(Self {
                address: url.into(),
                login: None,
            });
        }
        let empty_password = if has_password { "" } else { ":" };
        let user = user.replace('@', "%40");
        Ok(Self {
            address: format!("{scheme}://{host}{path}"),
            login: Some(UrlLogin {
                line: format!("{scheme}://{user}{empty_password}@{host}\n"),
                has_password,
            }),
        })
    }

    /// Gives the url to hand to git. A relative path starts at the project's `root`.
    pub fn for_git(&self, root: &Path) -> String {
        let start = self.address.split('/').next().unwrap_or_default();
        if start.contains(':') || start == "~" {
            return self.address.clone();
        }
        root.join(&self.address).to_string_lossy().into_owned()
    }

    pub fn login(&self) -> Option<&UrlLogin> {
        self.login.as_ref()
    }
}

impl fmt::Display for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.address)
    }
}

impl fmt::Debug for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Scalar for RepoUrl {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        // The usual message would quote the value.
        let url = value.as_str();
        Self::parse(url.ok_or_else(|| Problem::new("a url must be a string"))?)
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}
