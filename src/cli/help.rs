//! `flow --help`, with the commands grouped by purpose.

use super::commands::GROUPS;
use clap::Command;

pub const EXAMPLE: &str = r#"flow run feature "add CSV export""#;

/// Gives each group's heading, with clap's definitions of its commands.
pub fn groups(flow: &Command) -> impl Iterator<Item = (&str, Vec<&Command>)> {
    GROUPS.iter().map(|&(heading, names)| {
        let commands = flow.get_subcommands();
        let members = commands.filter(|command| names.contains(&command.get_name()));
        (heading, members.collect())
    })
}

/// clap can only list commands under one heading, so the list goes into its template.
pub fn grouped(flow: Command) -> Command {
    let header = flow.get_styles().get_header();
    let literal = flow.get_styles().get_literal();
    let names = flow.get_subcommands().map(Command::get_name);
    let width = names.map(str::len).max().unwrap_or(0);

    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, commands) in groups(&flow) {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for command in commands {
            let name = command.get_name();
            let about = command.get_about().unwrap_or_default();
            template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}\n");
    template += "\n`flow help COMMAND` shows a command's arguments and flags.\n";
    template += &format!("\n{header}Example:{header:#}\n  $ {EXAMPLE}");
    flow.help_template(template)
}
