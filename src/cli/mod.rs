//! The command line parses the arguments, runs a command and gives an exit status.

mod arguments;
mod chat;
mod command_line;
mod commands;
mod exit;
mod help;
mod live;
mod terminal;

pub use command_line::main;
pub use exit::{SUCCESS, check_output, complain};
pub use live::{detached, pane};
