use serde::Deserialize;

/// A pull request that is to be.
#[derive(Clone, Debug, Default)]
pub struct Proposal {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
}

/// A pull request that is open.
#[derive(Debug, Deserialize)]
pub struct Opened {
    pub number: u64,
    pub url: String,
    pub body: Option<String>,
}
