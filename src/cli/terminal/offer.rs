//! At a terminal, offers to install the dependencies that a run has added.

use super::ask;
use crate::run::PendingInstall;
use crate::view::{progress, tell};
use std::process::Command;

pub fn install(PendingInstall { root, commands }: &PendingInstall, had_sandbox: bool) {
    let place = if had_sandbox {
        ", outside the sandbox"
    } else {
        ""
    };
    if !ask::confirm(&format!(
        "\nRun `{}` in {} now{place}? Undo does not take that back",
        crate::text::one_after_another(commands),
        root.display()
    )) {
        return;
    }
    for command in commands {
        let failure = match Command::new("/bin/sh")
            .args(["-c", "--", command])
            .current_dir(root)
            .status()
        {
            Ok(status) if status.success() => continue,
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        return tell(progress::warning(&format!("`{command}` failed: {failure}")));
    }
}
