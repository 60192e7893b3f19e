//! Picks the tests and linters out of a job's scripts, and fits them to the user's checkout.

use super::super::folder::{Folder, command_in};
use super::super::python;
use super::super::reading::shell::{self, has_word, is_among, is_assignment, path_after};
use super::super::reading::{Objection, Purpose, purpose_of};
use super::job::{Job, Step};
use crate::text::{printable, shell_word};

/// A command with one of these runs a part of the tests, or runs them in a special way.
const NARROWING: &str = "--package --doc --lib --bins --test --example --examples --benches --target \
    --manifest-path --ignored +nightly -pl --projects -Dtest --tests -run -bench -fuzz -k --filter \
    --shard --testsuite --only --tag --framework";
const PYTHON_MODULES: &str = "pytest coverage mypy pyright pylint";
/// CI builds in an earlier step, so with these a check would test old code.
const SKIPPING_THE_BUILD: &str = "--no-build --no-restore";

pub struct CiCommand {
    pub text: String,
    pub purpose: Purpose,
    /// Why it is neither tried nor proposed.
    pub refusal: Option<&'static str>,
    pub is_conditional: bool,
    pub is_narrow: bool,
}

pub fn commands(root: &Folder, job: &Job, step: &Step) -> Vec<CiCommand> {
    let mut found = Vec::new();
    let mut folder = path_after("", &step.folder);
    let (mut blocks, mut has_document) = (0_usize, false);
    for simple in shell::split(&step.script) {
        let words = shell::words(&simple.text);
        let first = words.first().map_or("", String::as_str);
        blocks += usize::from(is_among(first, "if for while until case {"));
        blocks = blocks.saturating_sub(usize::from(is_among(first, "fi done esac }")));
        has_document |= simple.text.contains("<<");
        let stands_alone = simple.stands_alone && blocks == 0 && !has_document;
        if words
            .iter()
            .take(2)
            .any(|word| is_among(word, "cd pushd popd"))
        {
            let to = words.get(1).filter(|_| stands_alone && words.len() == 2);
            folder = folder.zip(to).and_then(|(from, to)| path_after(&from, to));
            continue;
        }
        let at = folder.as_deref().filter(|at| root.has_folder(at));
        let variables = step.variables.iter();
        let variables: String = variables
            .map(|(name, value)| format!("{name}={} ", shell_word(value)))
            .collect();
        let own = variables + &fitted(&root.join(at.unwrap_or_default()), &simple.text);
        let text = match at {
            None | Some("") => own.clone(),
            Some(at) => command_in(at, &own),
        };
        let purpose = purpose_of(root, &text);
        let asks_for_update = |word: &String| {
            is_assignment(word) && has_word(word, "update bless overwrite regen regenerate")
        };
        let refusal = if let Some(objection) = purpose.objections.first() {
            Some(objection.reason())
        } else if shell::words(&own).iter().any(asks_for_update) {
            Some(Objection::Rewrites.reason())
        } else if own.contains('$') {
            Some("it has a value that only CI knows")
        } else if at.is_none() {
            Some("its folder is not in the project")
        } else if !stands_alone || !is_plain(&own) {
            Some("it is part of a larger shell command")
        } else if job.has_services && purpose.runs_tests() {
            Some("its job starts services for it")
        } else {
            None
        };
        let is_narrowing = |word: &String| {
            is_among(word.split('=').next().unwrap_or_default(), NARROWING)
                || (first == "cargo" && word == "-p")
        };
        if !purpose.aims.is_empty() {
            found.push(CiCommand {
                text,
                purpose,
                refusal,
                is_conditional: step.is_conditional,
                is_narrow: words.iter().any(is_narrowing),
            });
        }
    }
    found
}

/// Whether it is one command on one line, with no redirection, and hides nothing from a reader.
fn is_plain(command: &str) -> bool {
    !command.contains(['<', '>', '`', '\n'])
        && printable(command) == command
        && shlex::split(command).is_some()
        && matches!(&shell::split(command)[..], [only] if only.stands_alone)
}

/// Changes what only holds on CI's machine.
fn fitted(folder: &Folder, command: &str) -> String {
    let words = command
        .split(' ')
        .filter(|word| !word.is_empty() && !is_among(word, SKIPPING_THE_BUILD));
    let mut words: Vec<String> = words.map(Into::into).collect();
    let Some(start) = words.iter().position(|word| !is_assignment(word)) else {
        return command.into();
    };
    // CI has the project's environment active, and a check does not.
    let program = words[start].clone();
    if is_among(&program, "python python3") {
        words[start] = python::interpreter(folder);
    } else if is_among(&program, PYTHON_MODULES) {
        words[start] = format!("{} -m {program}", python::interpreter(folder));
    } else if is_among(&program, "mvn ./mvnw") {
        // `verify` is `install` without the copy into the user's own repository.
        let goals = words.iter_mut().filter(|word| *word == "install");
        goals.for_each(|goal| *goal = "verify".into());
    }
    if let Some(tox) = words.iter().rposition(|word| word == "tox") {
        fit_tox(&mut words, tox);
    }
    words.join(" ")
}

/// CI picks the environment of its Python, and `py` is that of the user's.
fn fit_tox(words: &mut Vec<String>, tox: usize) {
    let end = (tox..words.len())
        .find(|&place| words[place] == "--")
        .unwrap_or(words.len());
    match (tox..end).find(|&place| words[place].starts_with("-e")) {
        None => _ = words.splice(end..end, ["-e".into(), "py".into()]),
        Some(flag) => {
            let is_version = |name: &&mut String| {
                let version = name.trim_start_matches("py");
                version.chars().all(|c| c.is_ascii_digit() || c == '.')
            };
            if let Some(name) = words.get_mut(flag + 1).filter(is_version) {
                *name = "py".into();
            }
        }
    }
}
