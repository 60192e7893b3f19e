//! What Gemini CLI will find in its arguments and its environment.

use crate::process::Job;
use std::path::PathBuf;

/// The name of its folder, in the home and in a project.
pub const FOLDER: &str = ".gemini";

pub fn variable(job: &Job, name: &str) -> Option<String> {
    let own = job.env.iter().rfind(|(other, _)| other == name);
    own.map(|(_, value)| value.clone())
        .or_else(|| std::env::var(name).ok())
        .filter(|value| !value.is_empty())
}

pub fn home(job: &Job) -> PathBuf {
    let home = variable(job, "GEMINI_CLI_HOME").or_else(|| variable(job, "HOME"));
    home.map(PathBuf::from)
        .or_else(std::env::home_dir)
        .unwrap_or_default()
}

pub fn has_flag(job: &Job, flag: &str) -> bool {
    job.args.iter().any(|argument| argument == flag)
}

/// Removes every use of a flag that takes a list, and gives the items.
pub fn take_list(job: &mut Job, flag: &str) -> Vec<String> {
    let mut lists = Vec::new();
    let mut arguments = std::mem::take(&mut job.args).into_iter();
    while let Some(argument) = arguments.next() {
        match argument.split_once('=') {
            Some((name, list)) if name == flag => lists.push(list.to_owned()),
            _ if argument == flag => lists.extend(arguments.next()),
            _ => job.args.push(argument),
        }
    }
    let items = lists.iter().flat_map(|list| list.split(','));
    items.map(|item| item.trim().into()).collect()
}
