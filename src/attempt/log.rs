use crate::folder::RunFolder;
use crate::model::Answer;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

/// A file in the run's folder that only exists once something is written to it.
pub struct Log {
    /// From the run's folder.
    pub name: String,
    pub path: PathBuf,
    folder: RunFolder,
    file: Option<File>,
    bytes: u64,
}

impl Log {
    pub fn new(folder: &RunFolder, name: String) -> Self {
        Self {
            folder: folder.clone(),
            path: folder.path(&name),
            name,
            file: None,
            bytes: 0,
        }
    }

    /// Drops what an earlier try left.
    pub fn afresh(folder: &RunFolder, name: String) -> Self {
        let log = Self::new(folder, name);
        // Mostly there is no such file. A folder that refuses this also refuses the next write.
        _ = fs::remove_file(&log.path);
        log
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                self.folder.make_parent(&self.path)?;
                self.file
                    .insert(File::options().append(true).create(true).open(&self.path)?)
            }
        };
        self.bytes += bytes.len() as u64;
        file.write_all(bytes)
    }

    pub fn name_if_used(&self) -> Option<String> {
        (self.bytes > 0).then(|| self.name.clone())
    }

    pub fn into_answer(self) -> Answer {
        Answer {
            file: self.name,
            bytes: self.bytes,
        }
    }
}
