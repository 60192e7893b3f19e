use super::quote::{self, ForgeComment};
use crate::model::Problem;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Issue {
    /// A pull request refers to the issue by this: `#412`, or `acme/plans#412` in another project.
    #[serde(skip)]
    pub name: String,
    pub title: String,
    pub url: Option<String>,
    pub body: Option<String>,
    #[serde(default)]
    pub comments: Vec<ForgeComment>,
}

impl Issue {
    pub fn title(&self) -> String {
        quote::line(&self.title)
    }

    /// Words the issue as a run's task. `words` are what the user has added.
    pub fn task(&self, words: Option<&str>) -> Result<String, Problem> {
        let what = format!("issue {}", self.name);
        let mut paragraphs = vec![self.title()];
        paragraphs.push(format!("Resolve {what}. {}", quote::NOTICE));
        let body = self.body.as_deref().filter(|body| !body.trim().is_empty());
        paragraphs.extend(body.map(quote::quoted));
        paragraphs.extend(self.comments.iter().map(ForgeComment::quoted));
        paragraphs.extend(words.map(|words| format!("The user adds: {words}")));
        quote::task(&what, &paragraphs)
    }
}
