//! Writes and reads a run's journal, which has one event on each line, as JSON.

use crate::engine::State;
use crate::folder::RunFolder;
use crate::model::{Event, FORMAT, JOURNAL, Record, runs_folder};
use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// The deepest JSON that serde_json reads.
const MAX_DEPTH: usize = 127;

/// A run's state, and the only way to change it. Its holder must also hold the run's lock.
pub struct Journal {
    path: PathBuf,
    file: File,
    /// Whether a write has failed, after which the file is behind the state.
    is_broken: bool,
    pub state: State,
}

fn apply_and_encode(state: &mut State, event: Event) -> Result<(Record, Vec<u8>)> {
    let record = Record {
        event,
        seq: state.records + 1,
        at: jiff::Timestamp::now(),
    };
    let mut line = serde_json::to_vec(&record)?;
    ensure!(
        depth(&line) <= MAX_DEPTH,
        "a value is nested too deep for the journal"
    );
    line.push(b'\n');
    state.apply(&record)?;
    Ok((record, line))
}

/// Gives the depth to which `json` is nested. It must be valid JSON.
fn depth(json: &[u8]) -> usize {
    let mut depth = 0;
    let mut deepest = 0;
    let mut in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

impl Journal {
    /// Creates the journal in one step, so that it has all of `events` or does not exist.
    pub fn create(run: &RunFolder, events: Vec<Event>) -> Result<Self> {
        let mut state = State::default();
        let mut lines = Vec::new();
        for event in events {
            lines.extend(apply_and_encode(&mut state, event)?.1);
        }
        run.write(JOURNAL, &lines)?;
        Self::append_to(run, state, lines.len() as u64)
    }

    /// Opens the journal for writing, and cuts off a last line that a crash left unfinished.
    pub fn open(run: &RunFolder) -> Result<Self> {
        let mut reader = JournalReader::new(run);
        reader.advance(|_, _| {})?;
        Self::append_to(run, reader.state, reader.offset)
    }

    fn append_to(run: &RunFolder, state: State, length: u64) -> Result<Self> {
        let path = run.path(JOURNAL);
        let file = File::options()
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        // The file's time must stay that of the last record, unless there is something to cut off.
        if file.metadata()?.len() != length {
            file.set_len(length)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Self {
            path,
            file,
            is_broken: false,
            state,
        })
    }

    /// Applies an event and appends it. Nothing may act on the event unless this succeeds.
    pub fn record(&mut self, event: Event) -> Result<Record> {
        ensure!(!self.is_broken, "cannot write {}", self.path.display());
        self.is_broken = true;
        let (record, line) = apply_and_encode(&mut self.state, event)?;
        let mut write = || -> std::io::Result<()> {
            self.file.write_all(&line)?;
            if record.event.is_precious() {
                self.file.sync_data()?;
            }
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))?;
        self.is_broken = false;
        Ok(record)
    }
}

/// Follows a journal that another process may be writing.
pub struct JournalReader {
    run: RunFolder,
    /// The byte offset at which the last whole line that was read ends.
    offset: u64,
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

    /// Updates the header if the project has moved. A journal still at the old path means a copy.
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

/// Parses a record in two passes, since serde would copy the whole line to do it in one.
fn parse(line: &[u8]) -> serde_json::Result<Record> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Header;
    use serde_json::json;

    #[test]
    fn a_record_is_written_only_if_it_can_be_read() {
        let mut value = json!("[\"{\\");
        for _ in 0..MAX_DEPTH + 2 {
            value = json!([value]);
            let inputs = [("deep".to_owned(), value.clone())].into_iter().collect();
            let event = Event::Began(Box::new(Header {
                inputs,
                ..Header::default()
            }));
            let line = serde_json::to_vec(&Record {
                event: event.clone(),
                seq: 1,
                at: Default::default(),
            })
            .unwrap();
            assert_eq!(
                apply_and_encode(&mut State::default(), event).is_ok(),
                parse(&line).is_ok(),
                "{value}"
            );
        }
    }
}
