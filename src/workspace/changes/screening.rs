//! Finds what should never be committed among changes: secrets, stray files and big binaries.

use crate::model::{Blob, Change, Patterns};
use crate::secrets::{Secret, Secrets};
use crate::workspace::blobs::LARGE_FILE;
use crate::workspace::filesystem::Stat;
use crate::workspace::{Blobs, Tree};
use anyhow::{Context, Result};
use bytesize::ByteSize;
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const STRAY_ENDINGS: [&str; 3] = [".orig", ".rej", ".bak"];
const STRAY_NAMES: [&str; 4] = [".env", "nohup.out", "npm-debug.log", "yarn-error.log"];
/// `cargo vendor` puts one in each crate.
const NOT_STRAY: &str = "Cargo.toml.orig";

/// A file is read in pieces of this size.
const PIECE: u64 = 4 << 20;
/// Each piece repeats this much of the last, which is more than the longest key has.
const OVERLAP: usize = 16 << 10;
/// git looks at this many bytes to tell a binary file from text.
const SNIFFED: u64 = 8000;

/// Something that should not be committed. It never holds a secret's value.
pub struct Finding {
    pub path: String,
    description: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// The screening of a set of changes.
pub struct Screening {
    /// The net changes, with one for each path.
    pub changes: Vec<Change>,
    pub secrets: Secrets,
    /// The patterns of `allow` under `[workspace]`.
    pub allowed: Vec<String>,
    /// The files that a person has kept in spite of a finding, as they were then.
    pub kept: Vec<Change>,
}

impl Screening {
    /// Screens the work of a step in `tree`. The files that the step has not changed are its base.
    pub fn in_tree(&self, tree: &Tree) -> Result<Vec<Finding>> {
        let changed: HashSet<&str> = self.changes.iter().map(|it| it.path.as_str()).collect();
        let base_holds = |value: &str| {
            let snapshot = tree.snapshot()?;
            let others = snapshot.paths().filter(|path| !changed.contains(path));
            let others: Vec<&str> = others.collect();
            let is_in = |path: &&str| holds(&tree.dir.join(path), value);
            Ok(others.par_iter().any(is_in))
        };
        let mut findings = self.run(&tree.checkout.blobs, base_holds)?;
        let filtered = stored_elsewhere(tree, &findings)?;
        findings.retain(|finding| !filtered.contains(&finding.path));
        Ok(findings)
    }

    /// `base_holds` says whether the files that the changes build on have a text in them.
    pub(in crate::workspace) fn run(
        &self,
        blobs: &Blobs,
        base_holds: impl Fn(&str) -> Result<bool>,
    ) -> Result<Vec<Finding>> {
        let allowed = Patterns::new(&self.allowed);
        let kept_paths: HashSet<&str> = self.kept.iter().map(|it| it.path.as_str()).collect();
        let old = self.changes.iter().filter_map(|it| it.before.as_ref());
        let kept = self.kept.iter().filter_map(|it| it.after.as_ref());
        let known: Vec<&Blob> = old.chain(kept).collect();
        let known_ids: HashSet<&str> = known.iter().map(|blob| blob.id.as_str()).collect();

        let mut written = Vec::new();
        for change in &self.changes {
            if let Some(blob) = change
                .after
                .as_ref()
                .filter(|_| !allowed.cover(&change.path))
            {
                written.push((change, blob));
            }
        }
        let inspect = |&(change, blob): &(&Change, &Blob)| {
            // A file that was only moved or copied adds no content.
            let is_new = !known_ids.contains(blob.id.as_str());
            let size = big_binary_size(blobs, blob).filter(|_| is_new);
            let secrets = match size {
                None if is_new => self.secrets_in(&blobs.path(blob)),
                _ => Ok(Vec::new()),
            };
            let secrets = secrets.with_context(|| format!("cannot read {}", change.path))?;
            Ok((size, secrets))
        };
        let inspected: Vec<_> = written.par_iter().map(inspect).collect::<Result<_>>()?;

        let mut findings = Vec::new();
        let mut is_held: HashMap<String, bool> = HashMap::new();
        for ((change, _), (size, secrets)) in written.into_iter().zip(inspected) {
            let path = &change.path;
            let mut add = |description: String| {
                findings.push(Finding {
                    path: path.clone(),
                    description: self.secrets.mask(&description),
                });
            };
            if !kept_paths.contains(path.as_str()) {
                let was_big = |old: &Blob| blobs.size(old).is_none_or(|size| size > LARGE_FILE);
                if change.before.is_none() && is_stray(path) {
                    add(format!("{path} is a stray file"));
                }
                if let Some(size) = size.filter(|_| !change.before.as_ref().is_some_and(was_big)) {
                    add(format!("{path} is a binary file of {}", ByteSize(size)));
                }
            }
            for (line, Secret { value, kind, .. }) in secrets {
                if !is_held.contains_key(&value) {
                    let is_known = known.par_iter().any(|it| holds(&blobs.path(it), &value));
                    is_held.insert(value.clone(), is_known || base_holds(&value)?);
                }
                if !is_held[&value] {
                    add(format!("{path}:{line} has {kind}"));
                }
            }
        }
        Ok(findings)
    }

    /// Gives each distinct secret in a stored file, with the number of its first line.
    fn secrets_in(&self, file: &Path) -> io::Result<Vec<(usize, Secret)>> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let read = read_pieces(file, |piece, first_line| {
            let text = String::from_utf8_lossy(piece);
            let (mut line, mut counted) = (first_line, 0);
            for secret in self.secrets.find(&text) {
                line += lines_in(&text.as_bytes()[counted..secret.range.start]);
                counted = secret.range.start;
                if seen.insert(secret.value.clone()) {
                    found.push((line, secret));
                }
            }
        });
        match read {
            // A version that flow has no copy of can neither land nor be committed from one.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.map(|()| found),
        }
    }
}

fn is_stray(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    STRAY_NAMES.contains(&name)
        || (name.starts_with(".env.") && name.ends_with(".local"))
        || (STRAY_ENDINGS.iter().any(|ending| name.ends_with(ending)) && name != NOT_STRAY)
}

fn big_binary_size(blobs: &Blobs, blob: &Blob) -> Option<u64> {
    let size = blobs.size(blob).filter(|&size| size > LARGE_FILE)?;
    let mut start = Vec::new();
    let file = File::open(blobs.path(blob)).ok()?;
    file.take(SNIFFED).read_to_end(&mut start).ok()?;
    start.contains(&0).then_some(size)
}

/// Gives the paths of the findings whose content git would not commit as it is, since LFS stores it
/// or git-crypt encrypts it.
fn stored_elsewhere(tree: &Tree, findings: &[Finding]) -> Result<HashSet<String>> {
    if findings.is_empty() {
        return Ok(HashSet::new());
    }
    let paths = crate::git::joined(findings.iter().map(|finding| &finding.path));
    let git = tree.checkout.rules(&tree.dir);
    let answer = git.feed(&["check-attr", "-z", "--stdin", "filter"], &paths)?;
    let answer = String::from_utf8_lossy(&answer);
    let fields: Vec<&str> = answer.split('\0').collect();
    let filtered = fields
        .chunks_exact(3)
        .filter(|entry| entry[2] == "lfs" || entry[2].starts_with("git-crypt"));
    Ok(filtered.map(|entry| entry[0].into()).collect())
}

/// Whether a file has the text in it. A link is not followed, and a file that cannot be read has not.
fn holds(file: &Path, text: &str) -> bool {
    let mut is_found = false;
    if Stat::at(file).is_some_and(|stat| stat.mode().is_some() && !stat.is_link()) {
        _ = read_pieces(file, |piece, _| {
            is_found |= memchr::memmem::find(piece, text.as_bytes()).is_some();
        });
    }
    is_found
}

/// Hands overlapping pieces of a file to `look`, each with the number of the line that it begins in.
fn read_pieces(file: &Path, mut look: impl FnMut(&[u8], usize)) -> io::Result<()> {
    let mut file = File::open(file)?;
    let mut piece = Vec::new();
    let mut line = 1;
    while file.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 {
        look(&piece, line);
        let done = piece.len().saturating_sub(OVERLAP);
        line += lines_in(&piece[..done]);
        piece.drain(..done);
    }
    Ok(())
}

fn lines_in(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
