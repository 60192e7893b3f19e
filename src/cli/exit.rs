//! Exit statuses, and how an error ends the program.

use crate::document::Rendered;
use crate::model::{Problem, RunStatus};
use crate::run::Failed;
use crate::text::printable;
use crate::view;
use console::style;

pub const SUCCESS: u8 = 0;
pub const FAILED: u8 = 1;
/// Nothing ran, because of bad usage, a bad playbook or a missing program.
pub const REFUSED: u8 = 2;
pub const PAUSED: u8 = 3;
pub const STOPPED: u8 = 4;
/// `flow wait` has given up. The `timeout` program uses the same status.
pub const TIMED_OUT: u8 = 124;
pub const INTERRUPTED: u8 = 130;

/// The man page lists these meanings of the exit statuses.
pub const MEANINGS: [(u8, &str); 6] = [
    (SUCCESS, "The command or the run succeeded."),
    (FAILED, "It failed, or ran out of budget, time or memory."),
    (
        REFUSED,
        "Nothing ran, because of bad usage, a bad playbook or a missing program.",
    ),
    (PAUSED, "The run paused at a gate, or for a quota."),
    (STOPPED, "A person stopped the run."),
    (INTERRUPTED, "It was interrupted."),
];

pub fn exit_status(status: RunStatus) -> u8 {
    match status {
        RunStatus::Succeeded => SUCCESS,
        RunStatus::Failed | RunStatus::Running => FAILED,
        RunStatus::Paused => PAUSED,
        RunStatus::Stopped => STOPPED,
        RunStatus::Interrupted => INTERRUPTED,
    }
}

/// Prints an error, and gives the exit status for it.
pub fn complain(error: &anyhow::Error) -> u8 {
    let label = style("error:").red().bold().for_stderr();
    match (
        error.downcast_ref::<Rendered>(),
        error
            .downcast_ref::<Problem>()
            .filter(|_| error.chain().count() == 1),
    ) {
        (Some(rendered), _) => view::tell(rendered.0.trim_end().to_owned() + "\n"),
        (
            _,
            Some(Problem {
                message,
                help: Some(help),
            }),
        ) => view::tell(format!(
            "{label} {}\n help: {}\n",
            printable(message),
            printable(help)
        )),
        _ => view::tell(format!("{label} {}\n", printable(&format!("{error:#}")))),
    }
    if error.is::<Failed>() || crate::disk::is_out_of_space(error) {
        FAILED
    } else {
        REFUSED
    }
}

/// Gives the final exit status, which is a failure if standard output could not be written.
pub fn check_output(status: u8) -> u8 {
    let Some(error) = view::output_error() else {
        return status;
    };
    complain(&anyhow::anyhow!(
        "cannot write to standard output: {error}; send it somewhere else"
    ));
    if status == SUCCESS { FAILED } else { status }
}
