//! Keeps the git objects that a worker has received of one repo, and makes checkouts from them.

use super::shipper::Shipment;
use crate::git::{self, Git};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};

/// With more packs than this, git is slow to find an object.
const MAX_PACKS: usize = 64;
const SETTINGS: &str = "[core]\nautocrlf = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
/// No filter may run, since the objects hold the bytes as they are meant to be on disk.
const NO_FILTERS: &str = "* -text -filter -ident -working-tree-encoding\n";

#[derive(Clone)]
pub struct ObjectStore {
    dir: PathBuf,
    git: Git,
}

impl ObjectStore {
    pub fn open(dir: &Path, object_format: &str) -> Result<Self> {
        if !dir.join("HEAD").exists() {
            git::init(
                dir,
                object_format,
                &format!("[core]\nbare = true\n{SETTINGS}"),
            )?;
        }
        Ok(Self {
            dir: dir.into(),
            git: Git::at(dir).env("GIT_DIR", dir),
        })
    }

    /// A pack comes whole or not at all, so a tree that is here has all its files here too.
    pub fn has(&self, tree: &str) -> bool {
        git::has_tree(&self.git, tree)
    }

    pub fn add(&self, pack: &[u8]) -> Result<()> {
        self.git.feed(&["index-pack", "--stdin"], pack)?;
        let files = fs::read_dir(self.dir.join("objects/pack"))?.flatten();
        let is_pack = |name: &std::ffi::OsString| name.as_encoded_bytes().ends_with(b".pack");
        if files.map(|file| file.file_name()).filter(is_pack).count() > MAX_PACKS {
            // No ref leads to these objects.
            self.git.bytes(&["repack", "-adq", "--keep-unreachable"])?;
        }
        Ok(())
    }

    /// Gives the shipment that was last checked out, against which the next can be packed.
    pub fn latest(&self) -> Option<Shipment> {
        read_note(&self.dir.join("latest.json"))
    }

    /// Makes `root` a repo with the shipment's files. What git ignores there stays.
    pub fn check_out(&self, shipment: &Shipment, root: &Path) -> Result<()> {
        let git_dir = root.join(".git");
        let note = git_dir.join("shipment.json");
        if read_note(&note).as_ref() == Some(shipment) {
            return Ok(());
        }
        crate::disk::remove_all(&note)?;
        // A worker that was killed may have left this lock.
        crate::disk::remove_all(&git_dir.join("index.lock"))?;
        git::init(&git_dir, &shipment.object_format, SETTINGS)?;
        fs::write(git_dir.join("info/attributes"), NO_FILTERS)?;
        fs::write(git_dir.join("info/exclude"), &shipment.ignore_rules)?;
        git::borrow_objects(&git_dir, &self.dir)?;
        let git = Git::at(root);
        if let Some(commit) = &shipment.commit {
            let store = [
                "hash-object",
                "-w",
                "-t",
                "commit",
                "--literally",
                "--stdin",
            ];
            let id = git.feed(&store, commit)?;
            fs::write(git_dir.join("shallow"), &id)?;
            fs::write(git_dir.join("HEAD"), &id)?;
        }
        git.bytes(&["read-tree", "--reset", "-u", &shipment.files])?;

        let json = serde_json::to_vec(shipment)?;
        fs::write(self.dir.join("latest.json"), &json)?;
        Ok(fs::write(note, json)?)
    }
}

/// A note that is missing or cut short only costs time.
fn read_note(path: &Path) -> Option<Shipment> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
