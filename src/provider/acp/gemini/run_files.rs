//! Gemini CLI refuses to read what git ignores below its own folder. For an agent that works in
//! place, that includes the run's folder, with the answers of the steps before it.

use crate::model::runs_folder;
use crate::provider::AgentRequest;
use anyhow::{Context, Result};
use regex::Regex;
use std::fs;
use std::path::Path;

const PUNCTUATION: [char; 8] = ['.', ',', ':', ';', ')', '`', '"', '\''];

/// Copies the run's files that the brief names into `copies`, and has the brief name those.
pub fn copy_out(request: &mut AgentRequest, copies: &Path) -> Result<()> {
    let runs = runs_folder(request.start());
    let Some(run) = request.readable.iter().find(|it| it.starts_with(&runs)) else {
        return Ok(());
    };
    let real_run = run.canonicalize()?;
    let mentions = Regex::new(&format!(r"{}/\S+", regex::escape(&run.to_string_lossy())))?;
    let mut brief = String::new();
    let mut done = 0;
    for mention in mentions.find_iter(&request.brief) {
        let path = mention.as_str().trim_end_matches(PUNCTUATION);
        let file = Path::new(path).canonicalize().unwrap_or_default();
        let Some(name) = file.strip_prefix(&real_run).ok().filter(|_| file.is_file()) else {
            continue;
        };
        let copy = copies.join(name);
        fs::create_dir_all(copy.parent().unwrap_or(copies))
            .and_then(|()| fs::copy(&file, &copy))
            .with_context(|| format!("cannot copy {path} to {}", copy.display()))?;
        brief += &request.brief[done..mention.start()];
        brief += &copy.to_string_lossy();
        done = mention.start() + path.len();
    }
    if done > 0 {
        request.brief = brief + &request.brief[done..];
        request.readable.push(copies.into());
    }
    Ok(())
}
