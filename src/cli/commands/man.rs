//! One man page for all commands, made from clap's definitions.

use crate::cli::command_line::Cli;
use crate::cli::exit::{MEANINGS, SUCCESS};
use crate::cli::help;
use crate::config::Project;
use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use roff::{Roff, bold, roman};

const DESCRIPTION: &str = "A playbook declares roles, steps, acceptance criteria and gates. \
    flow runs the steps with the agent programs that you have installed, and enforces those rules. \
    A gate is a question that you answer before the run goes on.";

const FILES: [(&str, &str); 8] = [
    (".flow/config.toml", "The project's configuration."),
    (
        ".flow/playbooks/, .flow/templates/",
        "The project's own playbooks and templates.",
    ),
    (".flow/packs.lock", "The commit that each pack is held at."),
    (".flow/evals/", "The cases and results of evals."),
    (".flow/runs/ID/", "A run's journal, logs and report."),
    (
        "~/.config/flow/",
        "Your own config.toml, playbooks and templates. XDG_CONFIG_HOME replaces ~/.config.",
    ),
    (
        "~/.cache/flow/",
        "Worktrees, clones and fetched packs. XDG_CACHE_HOME replaces ~/.cache.",
    ),
    (
        "~/.local/state/flow/",
        "The history of all runs. XDG_STATE_HOME replaces ~/.local/state.",
    ),
];

const SEE_ALSO: &str = "The manual is in the docs folder of flow's source, and of each release.";

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Project) -> Result<u8> {
    let mut flow = Cli::command().disable_help_subcommand(true);
    flow.build();
    crate::view::print(page(&flow).render());
    Ok(SUCCESS)
}

fn page(flow: &Command) -> Roff {
    let today = jiff::ZonedDateTime::now().date().to_string();
    let version = flow.render_version();
    let about = flow.get_about().unwrap_or_default();

    let mut page = Roff::new();
    page.control("TH", ["FLOW", "1", &today, version.trim()]);
    // These turn off hyphenation, which would split flags and paths, and justification.
    page.control("nh", []);
    page.control("ad", ["l"]);
    section(&mut page, "Name").text([roman(format!("flow - {about}"))]);
    section(&mut page, "Synopsis").text([bold(usage(flow))]);
    section(&mut page, "Description").text([roman(DESCRIPTION)]);
    section(&mut page, "Options");
    for argument in flow.get_arguments() {
        describe_argument(&mut page, argument);
    }
    for (heading, commands) in help::groups(flow) {
        section(&mut page, heading);
        for command in commands {
            describe_command(&mut page, command);
        }
    }
    section(&mut page, "Exit status");
    for (status, meaning) in MEANINGS {
        item(&mut page, &status.to_string(), meaning);
    }
    section(&mut page, "Files");
    for (path, contents) in FILES {
        item(&mut page, path, contents);
    }
    section(&mut page, "Examples").text([roman(help::EXAMPLE)]);
    section(&mut page, "See also").text([roman(SEE_ALSO)]);
    page
}

fn describe_command(page: &mut Roff, command: &Command) {
    let about = command.get_about().unwrap_or_default();
    // A control line is not escaped, and a bare `-` may be set as a hyphen.
    page.control("SS", [usage(command).replace('-', r"\-").as_str()]);
    page.text([roman(format!("{about}."))]);
    if let Some(more) = command.get_after_help() {
        page.text([roman(more.to_string())]);
    }

    // The flags that every command takes are listed once, under "Options".
    let flags = command.get_arguments().filter(|argument| {
        !argument.is_positional() && !argument.is_global_set() && argument.get_id() != "help"
    });
    let arguments = command.get_positionals().chain(flags);
    for argument in arguments.filter(|argument| !argument.is_hide_set()) {
        describe_argument(page, argument);
    }
    for inner in command.get_subcommands() {
        describe_command(page, inner);
    }
}

fn describe_argument(page: &mut Roff, argument: &Arg) {
    let name = match (argument.get_short(), argument.get_long()) {
        (Some(short), Some(_)) => format!("-{short}, {argument}"),
        _ => argument.to_string(),
    };
    let mut text = argument.get_help().unwrap_or_default().to_string();
    if argument.get_action().takes_values() {
        if let [default] = argument.get_default_values() {
            text += &format!(" [default: {}]", default.display());
        }
        let values = argument.get_possible_values();
        let names: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
        if !names.is_empty() {
            text += &format!(" [possible values: {}]", names.join(", "));
        }
    }
    item(page, &name, &text);
}

fn usage(command: &Command) -> String {
    let line = command.clone().render_usage().to_string();
    line.trim_start_matches("Usage: ").to_owned()
}

fn section<'a>(page: &'a mut Roff, heading: &str) -> &'a mut Roff {
    page.control("SH", [heading.to_uppercase().as_str()])
}

fn item(page: &mut Roff, name: &str, text: &str) {
    page.control("TP", []);
    page.text([bold(name)]);
    page.text([roman(text)]);
}
