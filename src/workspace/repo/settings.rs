//! Gives a git folder of flow's the settings that only the user's checkout would get: those of
//! `config.worktree`, and those that `includeIf` reads for the checkout's own git folder or branch.

use crate::git::{self, Git};
use anyhow::Result;
use indexmap::IndexMap;

/// These keys say where a git folder's files are and how they are laid out, so none is shared.
const NEVER_SHARED: [&str; 8] = [
    "include.",
    "includeif.",
    "extensions.",
    "core.repositoryformatversion",
    "core.bare",
    "core.worktree",
    "core.sparsecheckout",
    "index.sparse",
];

/// The values of each key, in the order in which git reads them. A key may stand with no value.
#[derive(Debug, Default)]
pub struct GitSettings(IndexMap<Vec<u8>, Vec<Option<Vec<u8>>>>);

impl GitSettings {
    /// Reads the settings that come from files, which leaves out flow's own.
    pub fn of(git: &Git) -> Result<Self> {
        let listing = git.bytes(&["config", "--list", "--show-origin", "-z"])?;
        let mut settings = Self::default();
        // Each setting is printed as `ORIGIN\0KEY\nVALUE\0`.
        let mut fields = git::fields(&listing);
        while let (Some(origin), Some(entry)) = (fields.next(), fields.next()) {
            let mut parts = entry.splitn(2, |&byte| byte == b'\n').map(<[u8]>::to_vec);
            if let Some(key) = parts.next().filter(|_| origin.starts_with(b"file:")) {
                settings.0.entry(key).or_default().push(parts.next());
            }
        }
        Ok(settings)
    }

    /// Gives the text of a file that makes these settings hold for `other`, if it is read last. It
    /// has only keys that start with one of `sections`.
    pub fn missing_in(&self, other: &Git, sections: &[&str]) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        let conditions = ["includeif.", "extensions.worktreeconfig"];
        if !self.0.keys().any(|key| starts_with_any(key, &conditions)) {
            return Ok(text);
        }
        let other = Self::of(other)?;
        for (key, values) in &self.0 {
            if !starts_with_any(key, sections) || starts_with_any(key, &NEVER_SHARED) {
                continue;
            }
            // Some keys take all their values, so none is repeated unless it has to come last.
            let present = other.0.get(key).map_or(&[][..], Vec::as_slice);
            let mut missing: Vec<_> = values.iter().collect();
            missing.retain(|value| !present.contains(value));
            if missing.last().copied().or(present.last()) != values.last() {
                missing.extend(values.last());
            }
            for value in missing {
                write_entry(&mut text, key, value.as_deref());
            }
        }
        Ok(text)
    }
}

fn starts_with_any(key: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| key.starts_with(start.as_bytes()))
}

/// `key` is `SECTION.NAME` or `SECTION.SUBSECTION.NAME`, and the subsection may have dots.
fn write_entry(text: &mut Vec<u8>, key: &[u8], value: Option<&[u8]>) {
    let (Some(first), Some(last)) = (memchr::memchr(b'.', key), memchr::memrchr(b'.', key)) else {
        return;
    };
    text.push(b'[');
    text.extend(&key[..first]);
    if first < last {
        text.push(b' ');
        write_quoted(text, &key[first + 1..last]);
    }
    text.extend(b"]\n");
    text.extend(&key[last + 1..]);
    if let Some(value) = value {
        text.push(b'=');
        write_quoted(text, value);
    }
    text.push(b'\n');
}

fn write_quoted(text: &mut Vec<u8>, value: &[u8]) {
    text.push(b'"');
    for &byte in value {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b'\n' => text.extend(br"\n"),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
}
