use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use std::io::Read;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The largest playbook, template or configuration.
pub const MAX_FILE: u64 = 4 << 20;

#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    /// The path as messages show it.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub source: Rc<Source>,
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

/// Reads a file as if it had been saved with no byte order mark and with Unix line ends.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE,
        "{} is over the limit of {}; split it up",
        path.display(),
        ByteSize(MAX_FILE)
    );
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        anyhow::anyhow!("{}:{line} is not UTF-8; save the file with the UTF-8 encoding", path.display())
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

impl Source {
    pub fn new(path: &Path, cwd: &Path, text: String) -> Rc<Self> {
        let name = path.strip_prefix(cwd).unwrap_or(path).display().to_string();
        Rc::new(Self { path: path.into(), name, text })
    }

    pub fn span(self: &Rc<Self>, range: Range<usize>) -> Span {
        let bound = |offset| self.text.floor_char_boundary(offset);
        Span { source: self.clone(), range: bound(range.start)..bound(range.end.max(range.start)) }
    }
}

impl Span {
    /// Line and column, from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.range.start];
        (before.matches('\n').count() + 1, before.chars().rev().take_while(|&c| c != '\n').count() + 1)
    }

    /// `file:line`
    pub fn place(&self) -> String {
        format!("{}:{}", self.source.name, self.position().0)
    }
}

impl Located<String> {
    /// Where a part of this string stands in the file, in which escapes may have shifted it.
    pub fn part(&self, range: Range<usize>) -> Span {
        let written = &self.span.source.text[self.span.range.clone()];
        let found = match written.find(&self.value) {
            Some(start) => Some(start + range.start),
            None => self
                .value
                .get(range.clone())
                .zip(self.value.get(..range.start))
                .and_then(|(part, before)| Some(written.match_indices(part).nth(before.matches(part).count())?.0)),
        };
        let start = found.map(|offset| self.span.range.start + offset);
        start.map_or_else(|| self.span.clone(), |start| self.span.source.span(start..start + range.len()))
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
