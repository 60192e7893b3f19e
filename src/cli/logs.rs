use super::{RunArg, SUCCESS};
use crate::engine::{Event, Record, State};
use crate::project::Project;
use crate::store::{Reader, Run, log_name};
use crate::text::printable;
use crate::view;
use anyhow::Result;
use console::style;
use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, IsTerminal, Read, Seek, SeekFrom, Write};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(100);
const LONGEST_LINE: u64 = 64 * 1024;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Only this step, and those inside it
    step: Option<String>,
    /// Go on until the run ends
    #[arg(long, short)]
    follow: bool,
}

enum Entry {
    Attempt { step: String, number: u32, prefix: String, has_ended: bool },
    Message(String),
}

/// Prints logs, and remembers how far.
#[derive(Default)]
struct Printer {
    offsets: HashMap<String, u64>,
    last: String,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let (run, state, step) = args.run.find_with_step(args.step.as_deref(), project)?;
    print(&run, step.map(|step| state[step].id()), args.follow)
}

pub fn print(run: &Run, only: Option<&str>, follows: bool) -> Result<u8> {
    let is_wanted = |id: &str| {
        only.is_none_or(|only| {
            id.strip_prefix(only).is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '/']))
        })
    };
    let (mut reader, mut printer, mut entries) = (Reader::new(run), Printer::default(), Vec::new());
    loop {
        let goes_on = follows && run.is_live();
        reader.advance(|state, record| note(&mut entries, state, record, is_wanted))?;
        let files = run.logs();
        for entry in &entries {
            if printer.print(run, entry, &files).is_err() {
                return Ok(SUCCESS);
            }
        }
        entries.retain(|entry| matches!(entry, Entry::Attempt { has_ended: false, .. }));
        if !goes_on {
            return Ok(SUCCESS);
        }
        std::thread::sleep(POLL);
    }
}

fn note(entries: &mut Vec<Entry>, state: &State, record: &Record, is_wanted: impl Fn(&str) -> bool) {
    match &record.event {
        Event::Started { step, attempt } if is_wanted(step) => {
            entries.extend(state.find(step).map(|found| Entry::Attempt {
                prefix: log_name(step, found, *attempt, ""),
                step: step.clone(),
                number: *attempt,
                has_ended: false,
            }))
        }
        Event::Ended { step: ended, .. } => {
            let last = entries.iter_mut().rfind(|entry| matches!(entry, Entry::Attempt { step, .. } if step == ended));
            if let Some(Entry::Attempt { has_ended, .. }) = last {
                *has_ended = true;
            }
        }
        Event::Messaged { from, to, text } if is_wanted(from) || is_wanted(to) => {
            entries.push(Entry::Message(format!("✉ {from} to {to}: {text}\n")))
        }
        Event::Added { task, .. }
            if let Some(added) =
                task.item.as_ref().and_then(|item| item.added.as_ref()).filter(|added| is_wanted(&added.by)) =>
        {
            entries.push(Entry::Message(format!(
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
    /// Fails once nobody reads the output.
    fn print(&mut self, run: &Run, entry: &Entry, files: &BTreeSet<String>) -> std::io::Result<()> {
        let (step, number, prefix) = match entry {
            Entry::Attempt { step, number, prefix, .. } => (step, number, prefix),
            Entry::Message(text) => return std::io::stdout().write_all(printable(text).as_bytes()),
        };
        for (part, name) in crate::store::parts_of(prefix, files) {
            let Ok(mut file) = std::fs::File::open(run.path(name)).map(BufReader::new) else { continue };
            let offset = self.offsets.entry(name.clone()).or_default();
            file.seek(SeekFrom::Start(*offset))?;
            let (mut line, mut stdout) = (Vec::new(), std::io::stdout().lock());
            while file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
                if self.last != *name {
                    let part = if part.is_empty() { String::new() } else { format!(", {part}") };
                    view::print(format!(
                        "{}\n",
                        style(printable(&format!("── {step}, attempt {number}{part} ──"))).bold()
                    ));
                    self.last.clone_from(name);
                }
                *offset += line.len() as u64;
                if stdout.is_terminal() {
                    line = printable(&console::strip_ansi_codes(&String::from_utf8_lossy(&line))).into();
                }
                stdout.write_all(&std::mem::take(&mut line))?;
            }
            stdout.flush()?;
        }
        Ok(())
    }
}
