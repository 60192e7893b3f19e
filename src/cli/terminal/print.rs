//! Prints a command's results on standard output.

use crate::view::{self, markdown};

pub fn print_json(json: &serde_json::Value) {
    view::print(format!("{json:#}\n"));
}

pub fn print_markdown(text: &str) {
    match view::stdout_width() {
        Some(width) => view::print(markdown::for_terminal(text, width, &console::Style::new())),
        None => view::print(text),
    }
}
