use super::address::Address;
use crate::model::Problem;
use std::fmt;
use std::str::FromStr;

/// What follows a project's path in the URL of an issue or a pull request.
const PAGES: [&str; 5] = ["issues", "work_items", "pull", "pulls", "merge_requests"];

/// An issue or a pull request, as the user has given it: `412`, `#412`, `ENG-123` or a URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// `None` for the key of another tracker.
    pub number: Option<u64>,
    pub(super) address: Option<Box<Address>>,
    text: String,
}

impl Reference {
    /// Gives the bare number, or the key.
    pub fn key(&self) -> String {
        self.number
            .map_or(self.text.clone(), |number| number.to_string())
    }

    fn from_key(text: &str) -> Option<Self> {
        let (project, digits) = text.rsplit_once('-')?;
        let is_name = project.starts_with(|c: char| c.is_ascii_alphabetic())
            && project
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_number = number(digits).is_some() && !digits.starts_with('+');
        (is_name && is_number && text.len() <= 40).then(|| Self {
            number: None,
            address: None,
            text: text.into(),
        })
    }

    fn from_url(url: &str) -> Option<Self> {
        let page = url.split(['?', '#']).next()?;
        let mut address = Address::parse(page).filter(|_| url.starts_with("http"))?;
        let parts: Vec<&str> = address.project.split('/').collect();
        let at = parts
            .windows(2)
            .rposition(|pair| PAGES.contains(&pair[0]) && number(pair[1]).is_some())?;
        let number = number(parts[at + 1])?;
        let project = parts[..at].strip_suffix(&["-"]).unwrap_or(&parts[..at]);
        // The project's name becomes a part of a request's path.
        let is_name = |part: &&str| {
            part.chars().any(|c| c != '.')
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-._".contains(c))
        };
        if project.is_empty() || !project.iter().all(is_name) {
            return None;
        }
        address.project = project.join("/");
        Some(Self {
            number: Some(number),
            address: Some(address.into()),
            text: url.into(),
        })
    }
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&number| number > 0)
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Reference {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let text = text.trim();
        let by_number = number(text.trim_start_matches(['#', '!'])).map(|number| Self {
            number: Some(number),
            address: None,
            text: text.into(),
        });
        by_number
            .or_else(|| Self::from_url(text))
            .or_else(|| Self::from_key(text))
            .ok_or_else(|| {
                Problem::new(
                    "expected a number such as 412, a key such as ENG-123, or the page's URL",
                )
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_read_as_people_paste_it() {
        for (text, project) in [
            ("412", None),
            (" #412", None),
            (
                "https://a.test/acme/shop/issues/412#note-7",
                Some("acme/shop"),
            ),
            (
                "https://a.test/acme/issues/pull/412/files",
                Some("acme/issues"),
            ),
            ("https://a.test/a/b/c/-/work_items/412?x=1", Some("a/b/c")),
        ] {
            let reference: Reference = text.parse().unwrap();
            assert_eq!(reference.number, Some(412), "{text}");
            let found = reference.address.map(|address| address.project);
            assert_eq!(found.as_deref(), project, "{text}");
        }
        for text in [
            "",
            "0",
            "-4",
            "https://a.test/a/b",
            "https://a.test/../issues/4",
        ] {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }
}
