use crate::engine::State;
use crate::folder::RunFolder;
use crate::model::{Event, FORMAT, JOURNAL, Record, runs_folder};
use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

/// Follows a journal that another process may be writing.
pub struct JournalReader {
    run: RunFolder,
    /// The end of the last whole line.
    pub(super) offset: u64,
    pub state: State,
}

impl JournalReader {
    pub fn new(run: &RunFolder) -> Self {
        Self {
            run: run.clone(),
            offset: 0,
            state: State::default(),
        }
    }

    /// Reads the records that have been added since the last call.
    pub fn advance(&mut self, mut on_record: impl FnMut(&State, &Record)) -> Result<()> {
        let path = self.run.path(JOURNAL);
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut file = BufReader::new(file);
        file.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let number = self.state.records + 1;
            if number == 1 {
                self.check_format(&line)?;
            }
            let record = self
                .apply(&line)
                .map_err(|cause| self.damaged(number, &cause))?;
            on_record(&self.state, &record);
            self.offset += line.len() as u64;
            line.clear();
        }
        ensure!(
            self.offset > 0,
            self.damaged(1, &anyhow!("it has no whole line"))
        );
        Ok(())
    }

    fn apply(&mut self, line: &[u8]) -> Result<Record> {
        let record = parse(line)?;
        self.state.apply(&record)?;
        if matches!(record.event, Event::Began(_) | Event::Planned { .. }) {
            self.follow_move();
        }
        Ok(record)
    }

    /// A run moves with its project. If its journal is also at the old path, this one is a copy.
    fn follow_move(&mut self) {
        let header = &mut self.state.header;
        let folder_in = |root: &Path| runs_folder(root).join(&header.id);
        let root = self.run.dir.ancestors().nth(3);
        if let Some(root) = root.filter(|root| folder_in(root) == self.run.dir)
            && root != header.project.root
            && !folder_in(&header.project.root).join(JOURNAL).exists()
        {
            header.move_to(root);
        }
    }

    fn check_format(&self, line: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct First {
            format: u32,
        }
        let format = serde_json::from_slice::<First>(line)
            .map_err(|cause| self.damaged(1, &cause.into()))?
            .format;
        let path = self.run.path(JOURNAL);
        ensure!(
            format <= FORMAT,
            "{} has format {format}, which is newer than this flow knows; upgrade flow",
            path.display()
        );
        Ok(())
    }

    fn damaged(&self, line: u64, cause: &anyhow::Error) -> anyhow::Error {
        let path = self.run.path(JOURNAL);
        anyhow!(
            "{}:{line} is damaged ({cause}); \
             flow has left it untouched. Restore it, or start a new run",
            path.display()
        )
    }
}

/// In two passes, since serde would copy the whole line once more to take a record apart in one.
pub(super) fn parse(line: &[u8]) -> serde_json::Result<Record> {
    #[derive(Deserialize)]
    struct Stamp {
        seq: u64,
        at: jiff::Timestamp,
    }
    let Stamp { seq, at } = serde_json::from_slice(line)?;
    Ok(Record {
        event: serde_json::from_slice(line)?,
        seq,
        at,
    })
}
