//! Refuses a note for `resume --from` that no agent would read.

use super::Launch;
use super::orders::MAX_MESSAGE;
use crate::model::Problem;
use crate::resolve::{Row, is_ruled_out};
use crate::text::some_of;
use bytesize::ByteSize;

pub fn check(note: &str, from: &[String], launch: &Launch) -> Result<(), Problem> {
    if note.trim().is_empty() {
        return Err(Problem::new("the note is empty").help("say what should change"));
    }
    if note.len() > MAX_MESSAGE {
        let limit = ByteSize(MAX_MESSAGE as u64);
        let problem = Problem::new(format!("the note is over the limit of {limit}"));
        return Err(problem.help("name a file instead"));
    }
    let is_reader = |row: &&Row| row.is_agent() && !is_ruled_out(launch.resolver(), row);
    let mut readers: Vec<&str> = launch
        .rows
        .iter()
        .filter(is_reader)
        .filter_map(|row| row.spec.id.split('/').next())
        .collect();
    readers.dedup();
    let help = match &readers[..] {
        [] => "this run has no agent, so leave the note out".into(),
        readers => format!("give `--from` a step with an agent: {}", some_of(readers)),
    };
    if from.is_empty() {
        return Err(Problem::new("`--note` needs `--from STEP`, to say who gets it").help(help));
    }
    match from.iter().find(|step| !readers.contains(&step.as_str())) {
        Some(step) => {
            Err(Problem::new(format!("no agent would read the note in `{step}`")).help(help))
        }
        None => Ok(()),
    }
}
