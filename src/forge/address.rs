pub const GITHUB: &str = "github.com";

/// Where a repo is on a forge. It never holds the user name or password of a URL.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Address {
    pub host: String,
    /// The forge's web address, such as `https://example.com:3000`.
    pub site: String,
    /// The project's path, such as `acme/shop`.
    pub project: String,
}

impl Address {
    /// Parses a remote's URL. It gives `None` for a path on this machine.
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, authority, path) = match url.split_once("://") {
            Some((scheme, rest)) => {
                let (authority, path) = rest.split_once('/')?;
                (scheme, authority, path)
            }
            None => {
                let (authority, path) = url.split_once(':')?;
                ("ssh", authority, path)
            }
        };
        let host_and_port = authority.rsplit('@').next()?.to_lowercase();
        let (host, port) = host_and_port
            .split_once(':')
            .unwrap_or((&host_and_port, ""));
        // A port that is no number is the start of a password that has a slash in it.
        if !port.chars().all(|c| c.is_ascii_digit()) {
            return None;
        }
        let is_name = |c: char| c.is_alphanumeric() || "-._".contains(c);
        if host.is_empty() || host.starts_with('-') || !host.chars().all(is_name) {
            return None;
        }
        let path = path.trim_matches('/');
        Some(Self {
            host: host.into(),
            site: match scheme {
                "http" | "https" => format!("{scheme}://{host_and_port}"),
                _ => format!("https://{host}"),
            },
            project: path.strip_suffix(".git").unwrap_or(path).into(),
        })
    }

    /// Gives the real host of a public forge, also for an ssh alias like `github.com-work`.
    pub fn public_host(&self) -> Option<&'static str> {
        let name = match self.host.split_once('-') {
            Some((name, alias)) if !alias.contains('.') => name,
            _ => &self.host,
        };
        match name {
            "github" | "github.com" | "ssh.github.com" => Some(GITHUB),
            "gitlab.com" | "altssh.gitlab.com" => Some("gitlab.com"),
            _ => None,
        }
    }

    pub fn is_project(&self, project: &str) -> bool {
        self.project.eq_ignore_ascii_case(project)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_remote_gives_its_site_and_project() {
        for (url, site) in [
            ("https://a.test/acme/shop", "https://a.test"),
            ("https://me:secret@A.test/acme/shop.git/", "https://a.test"),
            ("http://a.test:3000/acme/shop.git", "http://a.test:3000"),
            ("git@a.test:acme/shop.git", "https://a.test"),
            ("ssh://git@a.test:2222/acme/shop.git", "https://a.test"),
        ] {
            let expected = Address {
                host: "a.test".into(),
                site: site.into(),
                project: "acme/shop".into(),
            };
            assert_eq!(Address::parse(url), Some(expected), "{url}");
        }
        for path in [
            "../shop.git",
            "/srv/a:b/shop",
            "file:///srv/shop",
            "",
            "https://me:se/cret@a.test/shop",
        ] {
            assert_eq!(Address::parse(path), None, "{path}");
        }
    }
}
