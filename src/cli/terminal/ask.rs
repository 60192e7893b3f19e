//! Asks the user questions before a run, or outside one.

use crate::model::Problem;
use crate::text::printable;
use crate::view::tell;
use std::io::IsTerminal;

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks until `read` accepts the reply. Gives `None` if there is no terminal, or the input ends.
pub fn until_valid<T>(question: &str, read: impl Fn(&str) -> Result<T, Problem>) -> Option<T> {
    while is_possible() {
        tell(format!("{}: ", printable(question)));
        let mut line = String::new();
        if std::io::stdin().read_line(&mut line).ok()? == 0 {
            tell("\n");
            break;
        }
        match read(line.trim()) {
            _ if line.trim().is_empty() => {}
            Ok(value) => return Some(value),
            Err(problem) => tell(printable(&format!("{problem}\n"))),
        }
    }
    None
}

/// Finds the choice that equals `typed`, or else the only one that starts with it.
pub fn pick<'a>(typed: &str, choices: &'a [String]) -> Result<&'a String, Problem> {
    let starts: Vec<&String> = choices
        .iter()
        .filter(|choice| {
            !typed.is_empty() && choice.to_lowercase().starts_with(&typed.to_lowercase())
        })
        .collect();
    match (choices.iter().find(|choice| *choice == typed), &starts[..]) {
        (Some(choice), _) | (None, &[choice]) => Ok(choice),
        _ => Err(Problem::new(format!(
            "Type one of {}, or the start of one.",
            choices.join(", ")
        ))),
    }
}

pub fn choose(question: &str, choices: &[String]) -> Option<String> {
    until_valid(&format!("{question} [{}]", choices.join(", ")), |typed| {
        pick(typed, choices).cloned()
    })
}

/// Asks for yes or no. With nobody to ask, the answer is no.
pub fn confirm(question: &str) -> bool {
    choose(question, &["yes".into(), "no".into()]).is_some_and(|choice| choice == "yes")
}
