//! Asks a program for its version, and compares that with the one that flow was tested with.

use crate::model::{BuiltInProvider, cache_folder};
use crate::process::{Exit, Job, Launcher, Limits, Next, Stream};
use anyhow::{Result, ensure};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

/// The most bytes of a version that are read.
const MAX_VERSION: usize = 1024;

/// A version manager's shim stays the same file when its program changes.
const CACHED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Runs the program with `flag`, and returns what it prints.
pub async fn ask(launcher: &Launcher, program: &Path, flag: &str) -> Result<String> {
    let program = program.display().to_string();
    let job = Job {
        program: program.clone(),
        args: vec![flag.into()],
        dir: "/".into(),
        env: Vec::new(),
    };
    let limits = Limits {
        timeout: Some(Duration::from_secs(60)),
        silence: None,
    };
    let mut said = Vec::new();
    let read = |stream, bytes: &[u8]| {
        if stream == Stream::Out {
            said.extend(bytes);
            said.truncate(MAX_VERSION);
        }
        Ok(Next::More)
    };
    let exit = launcher.run(job, &[], limits, read).await?;
    ensure!(
        exit == Exit::Code(0),
        "`{program} {flag}` {exit}; install it again"
    );
    Ok(String::from_utf8_lossy(&said).into())
}

/// Asking takes some programs seconds, so the answer is kept while the file stays the same.
pub async fn cached(launcher: &Launcher, program: &Path) -> Result<String> {
    let file = program.metadata()?;
    let name = format!("1-{:x}-{:x}-{:x}", file.dev(), file.ino(), file.ctime());
    let folder = cache_folder()?.join("versions");
    let note = folder.join(name);
    let written = note.metadata().and_then(|note| note.modified());
    if written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age < CACHED_FOR))
        && let Ok(said) = fs::read_to_string(&note)
        && numbers(&said).is_some()
    {
        return Ok(said);
    }
    let said = ask(launcher, program, "--version").await?;
    // If the version cannot be cached, the program is asked again next time.
    _ = fs::create_dir_all(folder).and_then(|()| fs::write(note, &said));
    Ok(said)
}

/// Warns of a version that may not keep to a role's limits, in words that complete "It …". A later
/// release of the tested major version is trusted.
pub fn caveat(provider: &BuiltInProvider, said: &str) -> Option<String> {
    let tested = numbers(provider.tested)?;
    let found = match numbers(said) {
        Some(found) if found[0] == tested[0] && found >= tested => return None,
        Some([major, minor, patch]) => format!("is version {major}.{minor}.{patch}"),
        None => "does not say its version".into(),
    };
    Some(format!(
        "{found}, and flow was tested with {}, so a role's limits may not hold",
        provider.tested
    ))
}

/// Returns the three numbers of the first word that is a version.
fn numbers(said: &str) -> Option<[u32; 3]> {
    let mut words = said.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    words.find_map(|word| {
        let mut numbers = word.split('.').map(str::parse);
        let mut next = || numbers.next()?.ok();
        Some([next()?, next()?, next()?])
    })
}
