//! Finds the commands of a recipe of make or just, and of an environment of tox.

use super::super::folder::Folder;
use super::shell::{is_among, path_after};
use regex::{Captures, Regex};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::sync::LazyLock;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:export +)?([\w-]+)[ \t]*[:?+]*=[ \t]*(.*)$").expect("the pattern is valid")
});
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$[({]([\w-]+)[)}]|\{\{ *([\w-]+) *\}\}").expect("the pattern is valid")
});

/// A variable whose value is longer is a list of files, and no command.
const LONGEST_VALUE: usize = 300;

pub struct Recipe {
    pub needs: Vec<String>,
    pub script: String,
}

/// The text of a Makefile or a justfile, with the files that it includes by name.
pub struct Recipes(String);

impl Recipes {
    pub fn of(program: &str, folder: &Folder) -> Self {
        let names = match program {
            "just" => ["justfile", "Justfile", ".justfile"],
            _ => ["GNUmakefile", "Makefile", "makefile"],
        };
        let own = folder.read(&names).unwrap_or_default();
        let included = own.lines().filter_map(|line| {
            let (word, name) = line.split_once(' ')?;
            let name = is_among(word, "include -include import").then_some(name)?;
            folder.read(&[&path_after("", name.trim_matches([' ', '\'', '"']))?])
        });
        let texts: Vec<String> = [own.clone()].into_iter().chain(included.take(20)).collect();
        Self(texts.join("\n").replace("\\\n", " "))
    }

    /// Gives the recipe that runs when none is named.
    pub fn first(&self) -> Option<&str> {
        let goal = self
            .0
            .lines()
            .find_map(|line| line.strip_prefix(".DEFAULT_GOAL"));
        let heads = self.0.lines().filter_map(head);
        let mut names = heads.filter_map(|(names, _)| names.split(' ').next());
        let goal = goal.map(|rest| rest.trim_matches([' ', ':', '=', '?']));
        goal.or_else(|| names.find(|name| !name.starts_with(['.', '%'])))
    }

    pub fn named(&self, name: &str) -> Option<Recipe> {
        let (mut needs, mut script) = (String::new(), String::new());
        let (mut is_found, mut is_inside) = (false, false);
        for line in self.0.lines() {
            if let Some((names, rest)) = head(line) {
                is_inside = is_among(name, names);
                is_found |= is_inside;
                if is_inside {
                    let rest = rest.split('#').next().unwrap_or_default();
                    let (named, inline) = rest.split_once(';').unwrap_or((rest, ""));
                    needs += &format!(" {named}");
                    script += &format!("{inline}\n");
                }
            } else if is_inside && line.starts_with([' ', '\t']) {
                script += line.trim_start_matches([' ', '\t', '@', '-', '+']);
                script.push('\n');
            }
        }
        is_found.then(|| Recipe {
            needs: self
                .expand(&needs)
                .split_whitespace()
                .map(Into::into)
                .collect(),
            script: self.expand(&script),
        })
    }

    fn expand(&self, text: &str) -> String {
        let mut values = HashMap::from([("MAKE", "make".to_owned())]);
        for assignment in ASSIGNMENT.captures_iter(&self.0) {
            let (_, [name, value]) = assignment.extract();
            let known = values.entry(name).or_default();
            if known.len() + value.len() < LONGEST_VALUE {
                *known = format!("{known} {}", value.trim_matches('"')).trim().into();
            }
        }
        let value = |found: &Captures| {
            let (_, [name]) = found.extract();
            // A variable that is set elsewhere mostly has its program's name, as `$(GO)` does.
            values
                .get(name)
                .cloned()
                .unwrap_or_else(|| name.to_lowercase())
        };
        let once = VARIABLE.replace_all(text, value);
        VARIABLE.replace_all(&once, value).into_owned()
    }
}

/// Splits the first line of a recipe into its names and the rest.
fn head(line: &str) -> Option<(&str, &str)> {
    let (names, rest) = line.split_once(':')?;
    let is_assignment = rest.starts_with('=') || ASSIGNMENT.is_match(line);
    (!line.starts_with([' ', '\t', '#']) && !is_assignment)
        .then(|| (names.trim_start_matches('@'), rest))
}

/// Gives the commands of one environment of tox as a script.
pub fn tox_commands(folder: &Folder, environment: &str) -> String {
    let Some(ini) = folder.read(&["tox.ini"]) else {
        let pyproject = || Some(folder.toml("pyproject.toml")?["tool"]["tox"].clone());
        let settings = folder
            .toml("tox.toml")
            .or_else(pyproject)
            .unwrap_or_default();
        let own = settings["env"][environment]["commands"].as_array();
        let commands = own.or(settings["env_run_base"]["commands"].as_array());
        let lines = commands.into_iter().flatten().map(|command| {
            let words = command.as_array().into_iter().flatten();
            words.filter_map(Json::as_str).collect::<Vec<_>>().join(" ") + "\n"
        });
        return lines.collect();
    };
    let commands = |section: &str| {
        let lines = ini.lines().skip_while(|line| line.trim() != section);
        let mut is_command = false;
        let mut script = String::new();
        for mut line in lines.skip(1).take_while(|line| !line.starts_with('[')) {
            if line.starts_with(char::is_alphabetic) {
                is_command = line.starts_with("commands");
                line = line.split_once('=').map_or("", |(_, value)| value);
            }
            // A line such as `lint: flake8` only holds for environments with that factor.
            let condition = line
                .trim()
                .split_once(": ")
                .filter(|(it, _)| !it.contains(' '));
            let (factors, command) = condition.unwrap_or(("", line));
            let holds = factors.is_empty()
                || factors.contains('!')
                || factors
                    .split([',', '-'])
                    .any(|it| environment.split('-').any(|own| own == it));
            if is_command && holds {
                script += &format!("{command}\n");
            }
        }
        Some(script).filter(|script| !script.trim().is_empty())
    };
    let own = commands(&format!("[testenv:{environment}]"));
    own.or_else(|| commands("[testenv]")).unwrap_or_default()
}
