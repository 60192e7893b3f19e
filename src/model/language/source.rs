//! The text of a file that a person has written, and positions in it.

use serde::{Deserialize, Serialize};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    /// The path is not serialised, since it means nothing on another machine.
    #[serde(skip)]
    pub path: PathBuf,
    /// The path as messages show it.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub source: Rc<Source>,
    pub range: Range<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

impl Source {
    pub fn new(path: &Path, cwd: &Path, text: String) -> Rc<Self> {
        let name = path.strip_prefix(cwd).unwrap_or(path).display().to_string();
        Rc::new(Self {
            path: path.into(),
            name,
            text,
        })
    }

    pub fn span(self: &Rc<Self>, range: Range<usize>) -> Span {
        let bound = |offset| self.text.floor_char_boundary(offset);
        Span {
            source: self.clone(),
            range: bound(range.start)..bound(range.end.max(range.start)),
        }
    }
}

impl Span {
    /// The line and the column at which the span starts, counted from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.range.start];
        (
            before.matches('\n').count() + 1,
            before.chars().rev().take_while(|&c| c != '\n').count() + 1,
        )
    }

    /// The span's start, as `file:line`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.source.name, self.position().0)
    }
}

impl Located<String> {
    /// The span of a part of this string in its file, where escapes may have shifted it.
    pub fn part(&self, range: Range<usize>) -> Span {
        let written = &self.span.source.text[self.span.range.clone()];
        let found = match written.find(&self.value) {
            Some(start) => Some(start + range.start),
            None => self
                .value
                .get(range.clone())
                .zip(self.value.get(..range.start))
                .and_then(|(part, before)| {
                    Some(
                        written
                            .match_indices(part)
                            .nth(before.matches(part).count())?
                            .0,
                    )
                }),
        };
        let start = found.map(|offset| self.span.range.start + offset);
        start.map_or_else(
            || self.span.clone(),
            |start| self.span.source.span(start..start + range.len()),
        )
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
