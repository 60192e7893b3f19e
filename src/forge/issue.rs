use super::comment::{ForgeComment, WriteAccess, notice_of_outsiders};
use super::markdown::visible;
use super::quote;
use super::reply::is_reply;
use crate::folder::digest;
use crate::model::{Assignment, Problem};
use jiff::Timestamp;

#[derive(Debug, Default)]
pub struct Issue {
    /// A pull request refers to the issue by this: `#412`, `acme/plans#412` in another project, or
    /// `ENG-123` in another tracker.
    pub name: String,
    pub title: String,
    pub url: Option<String>,
    pub author: Option<String>,
    pub body: String,
    pub comments: Vec<ForgeComment>,
}

impl Issue {
    pub fn title(&self) -> String {
        quote::line(&self.title)
    }

    pub(super) fn text_digest(&self) -> String {
        digest(
            serde_json::json!([self.title, self.body])
                .to_string()
                .as_bytes(),
        )
    }

    /// Drops what outsiders have written or edited since the issue was labelled. It fails if the
    /// issue's own text is no longer the one that the watcher has checked.
    pub fn keep_as_labelled(&mut self, assignment: &Assignment) -> Result<(), Problem> {
        if self.text_digest() != assignment.text {
            return Err(Problem::new(
                "the issue has been edited since it was labelled",
            ));
        }
        let is_earlier = |time: Option<Timestamp>| time.is_some_and(|it| it < assignment.labelled);
        self.comments.retain(|it| {
            it.access == WriteAccess::Certain || (is_earlier(it.created) && is_earlier(it.updated))
        });
        Ok(())
    }

    /// Words the issue as a run's task. `words` are what the user has added.
    pub fn task(&self, words: Option<&str>) -> Result<String, Problem> {
        let what = format!("issue {}", self.name);
        let mut paragraphs = vec![self.title()];
        paragraphs.push(format!("Resolve {what}. {}", quote::NOTICE));
        paragraphs.extend(self.quoted());
        paragraphs.extend(words.map(|words| format!("The user adds: {words}")));
        quote::task(&what, &paragraphs)
    }

    /// Quotes the body, and each comment that an agent may be told of.
    pub(super) fn quoted(&self) -> Vec<String> {
        let body = visible(&self.body);
        let body = (!body.trim().is_empty()).then(|| quote::quoted(&body));
        let heard = self
            .comments
            .iter()
            .filter(|it| self.hears(it) && !is_reply(it));
        body.into_iter()
            .chain(heard.map(ForgeComment::quoted))
            .collect()
    }

    pub fn notices(&self) -> Vec<String> {
        let outsiders = self.comments.iter().filter(|comment| !self.hears(comment));
        Vec::from_iter(notice_of_outsiders(&Vec::from_iter(outsiders)))
    }

    fn hears(&self, comment: &ForgeComment) -> bool {
        comment.is_heard(self.author.as_ref().as_slice())
    }
}
