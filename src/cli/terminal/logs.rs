use super::question::print_question;
use crate::cli::exit::SUCCESS;
use crate::engine::State;
use crate::model::{Event, Record, Verdict, log_name};
use crate::store::{JournalReader, Run};
use crate::text::{excerpt, printable};
use crate::view;
use anyhow::{Context, Result};
use console::style;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(100);
/// A log is read in chunks of this size. Each chunk is extended to the end of its last line, by at
/// most this size again.
const CHUNK: u64 = 64 * 1024;
const MAX_CRITERION: usize = 80;

enum LogEntry {
    Attempt {
        step: String,
        number: u32,
        prefix: String,
        has_ended: bool,
        verdicts: Vec<Verdict>,
    },
    Message(String),
}

/// Prints logs, and remembers how much of each it has printed.
#[derive(Default)]
struct Printer {
    offsets: HashMap<PathBuf, u64>,
    last: PathBuf,
}

pub fn print(run: &Run, only: Option<&str>, follows: bool) -> Result<u8> {
    let is_wanted = |id: &str| {
        only.is_none_or(|only| {
            id.strip_prefix(only)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '/']))
        })
    };
    let mut reader = JournalReader::new(run);
    let mut printer = Printer::default();
    let mut entries = Vec::new();
    // These steps have asked a question since the last look at the journal.
    let mut askers = BTreeSet::new();
    loop {
        let goes_on = follows && run.is_live();
        reader.advance(|state, record| {
            if let Event::Asked { step, .. } = &record.event {
                askers.insert(step.clone());
            }
            note(&mut entries, state, record, is_wanted)
        })?;
        let files = run.logs();
        for entry in &entries {
            printer.print(run, entry, &files)?;
        }
        for step in reader.state.asking().filter(|_| follows) {
            let id = reader.state[step].id();
            if askers.contains(id) && is_wanted(id) {
                print_question(run, &reader.state, step);
                // Whatever is printed next needs its heading again.
                printer.last.clear();
            }
        }
        askers.clear();
        entries.retain(|entry| {
            matches!(
                entry,
                LogEntry::Attempt {
                    has_ended: false,
                    ..
                }
            )
        });
        if !goes_on || !view::is_output_open() {
            return Ok(SUCCESS);
        }
        std::thread::sleep(POLL);
    }
}

fn note(
    entries: &mut Vec<LogEntry>,
    state: &State,
    record: &Record,
    is_wanted: impl Fn(&str) -> bool,
) {
    match &record.event {
        Event::Started { step, attempt } if is_wanted(step) => {
            entries.extend(state.find(step).map(|found| LogEntry::Attempt {
                prefix: log_name(&state.file_stem(found), *attempt, ""),
                step: step.clone(),
                number: *attempt,
                has_ended: false,
                verdicts: Vec::new(),
            }))
        }
        Event::Ended { step: ended, .. } => {
            let last = entries
                .iter_mut()
                .rfind(|entry| matches!(entry, LogEntry::Attempt { step, .. } if step == ended));
            if let Some(LogEntry::Attempt {
                has_ended,
                verdicts,
                ..
            }) = last
            {
                *has_ended = true;
                let attempt = state
                    .find(ended)
                    .and_then(|step| state[step].history.attempts.last());
                verdicts.extend(
                    attempt
                        .into_iter()
                        .flat_map(|attempt| attempt.verdicts.clone()),
                );
            }
        }
        Event::Messaged { from, to, text } if is_wanted(from) || is_wanted(to) => {
            entries.push(LogEntry::Message(format!("✉ {from} to {to}: {text}\n")))
        }
        Event::Added { task, .. }
            if let Some(added) = task
                .item
                .as_ref()
                .and_then(|item| item.added.as_ref())
                .filter(|added| is_wanted(&added.by)) =>
        {
            entries.push(LogEntry::Message(format!(
                "+ {} added the task {}: {}\n",
                added.by,
                task.id,
                task.terms.description.as_deref().unwrap_or_default()
            )));
        }
        _ => {}
    }
}

impl Printer {
    fn print(&mut self, run: &Run, entry: &LogEntry, files: &BTreeSet<String>) -> Result<()> {
        match entry {
            LogEntry::Message(text) => view::print(printable(text)),
            LogEntry::Attempt {
                step,
                number,
                prefix,
                verdicts,
                ..
            } => {
                for (part, name) in crate::model::parts_of(prefix, files) {
                    let part = caption(part, name, verdicts);
                    let heading = printable(&format!("── {step}, attempt {number}{part} ──"));
                    let path = run.path(name);
                    self.print_rest(&path, &heading)
                        .with_context(|| format!("cannot read {}", path.display()))?;
                }
            }
        }
        Ok(())
    }

    fn print_rest(&mut self, path: &Path, heading: &str) -> io::Result<()> {
        let mut file = match File::open(path) {
            // The log has been removed since the logs were listed.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            file => BufReader::new(file?),
        };
        let offset = self.offsets.entry(path.into()).or_default();
        file.seek(SeekFrom::Start(*offset))?;
        let is_terminal = io::stdout().is_terminal();
        let mut chunk = Vec::new();
        while view::is_output_open() && file.by_ref().take(CHUNK).read_to_end(&mut chunk)? > 0 {
            file.by_ref().take(CHUNK).read_until(b'\n', &mut chunk)?;
            if self.last != path {
                view::print(format!("{}\n", style(heading).bold()));
                self.last = path.into();
            }
            if is_terminal {
                view::print(for_terminal(&chunk));
            } else {
                view::print(&chunk);
            }
            *offset += chunk.len() as u64;
            chunk.clear();
        }
        Ok(())
    }
}

/// Gives the end of a log's heading, which says what produced the log.
fn caption(part: &str, name: &str, verdicts: &[Verdict]) -> String {
    let is_its_log = |verdict: &&Verdict| verdict.log.as_deref() == Some(name);
    if part.is_empty() {
        String::new()
    } else if part.starts_with("before-") {
        format!(", {part}: a check, without the run's changes")
    } else if let Some(verdict) = verdicts.iter().find(is_its_log) {
        let criterion = excerpt(&verdict.criterion, MAX_CRITERION);
        format!(", {part}, {}: {criterion}", verdict.result.name())
    } else {
        format!(", {part}")
    }
}

/// Strips escape sequences line by line, so that an unfinished one cannot hide later lines.
fn for_terminal(lines: &[u8]) -> String {
    let lines = String::from_utf8_lossy(lines);
    lines
        .split_inclusive('\n')
        .map(|line| printable(&console::strip_ansi_codes(line)))
        .collect()
}
