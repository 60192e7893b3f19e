//! Shell completions. The script calls flow back, so that it knows today's playbooks and runs.

use crate::cli::exit::SUCCESS;
use crate::config::Project;
use anyhow::{Context, Result};
use clap_complete::env::{CompleteEnv, Shells};

const VARIABLE: &str = "FLOW_COMPLETE";

/// Saved as `_flow` on zsh's `fpath`, the script is only loaded by the first Tab, and so must answer
/// that Tab too.
const ZSH_FIRST_TAB: &str = r#"if [[ $funcstack[1] == _flow ]]; then
    _clap_dynamic_completer_flow "$@"
fi
"#;

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

pub fn run(args: Args, _: &Project) -> Result<u8> {
    let shells = Shells::builtins();
    let mut script = Vec::new();
    shells
        .completer(&args.shell)
        .context("unknown shell")?
        .write_registration(VARIABLE, "flow", "flow", "flow", &mut script)?;
    if args.shell == "zsh" {
        script.extend(ZSH_FIRST_TAB.as_bytes());
    }
    crate::view::print(script);
    Ok(SUCCESS)
}

/// Prints the completions and exits, if it is the completion script that has started flow.
pub fn answer_the_shell(command: fn() -> clap::Command) {
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}
