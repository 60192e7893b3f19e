//! On Linux, Codex's sandbox is bubblewrap, which needs user namespaces. Without them, Codex cannot
//! even read its guides.

use crate::process::{Exit, Job, Launcher, Limits, Next, Stream};
use crate::provider::OutputTail;
use crate::text::excerpt;
use anyhow::{Result, bail};
use std::path::Path;
use std::time::Duration;

/// Has the program run an empty command in its sandbox, which asks no model. Only the program can
/// tell, since it may use a bubblewrap of its own, and AppArmor decides by the file.
pub async fn check(launcher: &Launcher, program: &Path) -> Result<()> {
    if !cfg!(target_os = "linux") {
        return Ok(());
    }
    // The user's own profile may have no sandbox, but flow's always has one.
    let profile = r#"--config=default_permissions=":read-only""#;
    let args = ["sandbox", profile, "--", "/bin/sh", "-c", ":"];
    let job = Job {
        program: program.display().to_string(),
        args: args.map(Into::into).into(),
        dir: "/".into(),
        env: Vec::new(),
    };
    let limits = Limits {
        timeout: Some(Duration::from_secs(60)),
        silence: None,
    };
    let mut tail = OutputTail::default();
    let read = |stream, bytes: &[u8]| {
        if stream == Stream::Err {
            tail.push(bytes);
        }
        Ok(Next::More)
    };
    let exit = launcher.run(job, &[], limits, read).await?;
    // Any other failure may only mean that this version takes other arguments.
    match explain(&tail.text()) {
        Some(message) if exit != Exit::Code(0) => bail!(message),
        _ => Ok(()),
    }
}

/// Gives the cause and the cures, if Codex's error output says that bubblewrap could not start.
pub fn explain(errors: &str) -> Option<String> {
    let is_about_namespaces = |said: &&str| {
        let signs = ["namespace", "uid map", "loopback"];
        signs.iter().any(|sign| said.contains(sign))
    };
    let lines = errors.lines();
    let mut complaints = lines.filter_map(|line| line.find("bwrap: ").map(|at| &line[at..]));
    let said = excerpt(complaints.find(is_about_namespaces)?, 120);
    Some(format!(
        "Codex cannot start its sandbox, which needs user namespaces ({said}); \
         allow them, which on Ubuntu 24.04 takes the package bubblewrap and the AppArmor profile \
         bwrap-userns-restrict; or let Codex's commands do all that you can, with \
         `command = [\"codex\", \"--sandbox\", \"danger-full-access\"]` under [providers.codex]"
    ))
}
