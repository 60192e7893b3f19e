use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// A command that starts another copy of flow.
pub fn own_program() -> io::Result<Command> {
    // The link still leads to this program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    let mut command = Command::new(program);
    command.arg0("flow");
    Ok(command)
}
