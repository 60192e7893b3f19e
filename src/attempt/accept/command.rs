//! The verdict on a criterion that is a command.

use crate::attempt::attempt::Attempt;
use crate::attempt::confinement::HINT;
use crate::attempt::shell::Shell;
use crate::model::{DecidedBy, Regex, Ruling, Verdict};
use crate::process::{Exit, Job};
use crate::template::check_label;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// How much of a file or of a command's output `contains` searches.
const MAX_SEARCHED: u64 = 16 << 20;

/// `number` is the criterion's, from 1.
pub async fn verdict(
    attempt: &Attempt<'_>,
    shell: &Shell,
    label: &str,
    job: Job,
    contains: Option<&Regex>,
    number: usize,
) -> Result<Verdict> {
    attempt.say(&format!("checking that {label}"));
    let mut log = attempt.fresh_log(&format!("check-{number}.log"));
    let exit = shell.run(job, &mut log, None).await?;
    let (ruling, evidence) = match contains {
        _ if exit != Exit::Code(0) => {
            if attempt.request.sandbox.is_some() {
                log.write(format!("The check failed{HINT}.\n").as_bytes())?;
            }
            (Ruling::Failed, format!("it {exit}"))
        }
        Some(pattern) if !matches(pattern, &log.path)? => {
            (Ruling::Failed, "its output does not match".into())
        }
        _ => (Ruling::Passed, format!("it {exit}")),
    };
    Ok(Verdict {
        log: log.name_if_used(),
        ..Verdict::new(label, DecidedBy::Command, ruling, evidence)
    })
}

/// For one of the project's checks.
pub async fn check_verdict(
    attempt: &Attempt<'_>,
    shell: &Shell,
    check: &str,
    number: usize,
) -> Result<Verdict> {
    verdict(
        attempt,
        shell,
        &check_label(check),
        shell.check_job(check),
        None,
        number,
    )
    .await
}

/// A log that nothing was written to does not exist, and counts as empty. So does a folder.
pub fn matches(pattern: &Regex, path: &Path) -> Result<bool> {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(MAX_SEARCHED).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(pattern.0.is_match(text))
}
