//! What flow's sandbox promises, tried on files, sockets and servers that each test makes.

mod agents;
mod clouds;
mod files;
mod logins;
mod mirrors;
mod network;
mod others;
mod real_logins;
mod settings;

use crate::support::{Outcome, Sandbox};

/// `can COMMAND` prints whether that works.
const CAN: &str =
    r#"can() { if sh -c "$2" >/dev/null 2>&1; then echo "can $1"; else echo "cannot $1"; fi; }"#;

/// Sends its input to the socket that it names, and prints a line of the reply.
const TALK: &str = r#"exec perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new($ARGV[0]) or exit 1; print $s <STDIN>; print scalar <$s>' "$1""#;

/// `../agent.sh` would be out of sight, so the agent is a program on the `PATH`. It has `$OUTSIDE`,
/// the folder of the test.
fn with_agent(sandbox: Sandbox, script: &str, config: &str) -> Sandbox {
    let outside = sandbox.path("..");
    let start = format!(
        "OUTSIDE={}; export OUTSIDE\n{CAN}\nbrief=$(cat)",
        outside.display()
    );
    sandbox
        .script("../bin/agent", &format!("{start}\n{script}"))
        .script("../bin/talk", TALK)
        .config(&format!(
            "provider = 'own'\nproviders.own.command = 'agent'\n{config}"
        ))
}

const WRITER: &str = "steps.work = { role = 'worker', prompt = 'Go' }";

#[track_caller]
fn run(sandbox: &Sandbox) -> Outcome {
    sandbox.run(&["run", "job", "--sandbox"])
}

fn answer(sandbox: &Sandbox, step: &str) -> String {
    sandbox.read(sandbox.run_dir().join(format!("{step}.md")))
}
