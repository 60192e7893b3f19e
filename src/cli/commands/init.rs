use crate::cli::exit::SUCCESS;
use crate::cli::terminal::ask;
use crate::cli::terminal::check_trials::proposed_checks;
use crate::config::{Config, ConfigEditor, Neighbour, Project};
use crate::disk::Temporary;
use crate::document::read_text;
use crate::model::{Facts, Problem};
use crate::text::printable;
use crate::view::{self, words};
use anyhow::{Context, Result, ensure};
use console::style;
use std::path::Path;
use toml_edit::Array;

#[derive(clap::Args)]
pub struct Args {
    /// Try CI's commands and write the files without asking
    #[arg(long)]
    yes: bool,
    /// Try the checks without asking, even if your configuration turns the sandbox on
    #[arg(long)]
    no_sandbox: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let config = Config::load(project)?;
    // The facts come from the root, since a subfolder's checks would be saved for the whole repo.
    let mut facts = crate::config::gather_facts(&project.root, config.project.get());
    if !config
        .project
        .get()
        .is_some_and(|keys| keys.checks.is_set())
    {
        facts.checks = proposed_checks(project, &facts, args.no_sandbox, args.yes)?;
    }
    let guide = facts
        .guides
        .is_empty()
        .then(|| (project.root.join("AGENTS.md"), starter_guide(&facts)));
    let mut neighbours = Neighbour::unregistered(project, &config)?;
    if !args.yes && ask::is_possible() {
        neighbours = pick_neighbours(neighbours)?;
    }
    let configuration = (
        project.config_file(),
        configuration(project, &facts, neighbours)?,
    );
    let mut files: Vec<_> = [configuration].into_iter().chain(guide).collect();
    files.retain(|(path, text)| !read_text(path).is_ok_and(|written| written == *text));
    if files.is_empty() {
        view::tell("The project is set up, and there is nothing new to add.\n");
    }
    for (path, text) in files {
        let name = printable(&project.shown(&path));
        if let Some(text) = review(&name, &path, text, args.yes)? {
            project.write(&path, &text)?;
            view::tell(format!("Wrote {name}\n\n"));
        }
    }
    Config::load(project).map(|_| SUCCESS)
}

/// Asks which of the repos beside the project to register, since they may have nothing to do with
/// it, and the configuration gets committed.
fn pick_neighbours(neighbours: Vec<Neighbour>) -> Result<Vec<Neighbour>> {
    let (mut picked, beside): (Vec<_>, Vec<_>) = neighbours
        .into_iter()
        .partition(|neighbour| neighbour.is_listed);
    if beside.is_empty() {
        return Ok(picked);
    }
    view::tell("These repos lie beside the project:\n\n");
    for (neighbour, number) in beside.iter().zip(1..) {
        view::tell(format!(
            "{number:>4}  {}\n",
            words::line(&neighbour.name, 70)
        ));
    }
    view::tell("\n");
    let question = "Which may steps work in? [numbers, all, none]";
    let numbers = ask::until_valid(question, |typed| read_numbers(typed, beside.len()));
    let numbers = numbers.ok_or(
        Problem::new("nothing was written, since nobody picked the repos").help("add --yes"),
    )?;
    picked.extend(
        beside
            .into_iter()
            .zip(1..)
            .filter(|(_, number)| numbers.contains(number))
            .map(|(repo, _)| repo),
    );
    Ok(picked)
}

fn read_numbers(typed: &str, last: usize) -> Result<Vec<usize>, Problem> {
    if let Ok(word) = ask::pick(typed, &["all".into(), "none".into()]) {
        return Ok(if word == "all" {
            (1..=last).collect()
        } else {
            Vec::new()
        });
    }
    let read = |word: &str| match word.parse() {
        Ok(number) if (1..=last).contains(&number) => Ok(number),
        _ => Err(Problem::new(format!(
            "Type numbers from 1 to {last}, or all, or none."
        ))),
    };
    typed
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .map(read)
        .collect()
}

fn configuration(project: &Project, facts: &Facts, neighbours: Vec<Neighbour>) -> Result<String> {
    let mut draft = ConfigEditor::open(project)?;
    // An empty list would hide what a later scan finds.
    for (key, values) in [("stack", &facts.stack), ("checks", &facts.checks)]
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
    {
        draft.offer(&["project"], key, Array::from_iter(values))?;
    }
    for neighbour in neighbours {
        let table = ["repos", &neighbour.name];
        draft.offer(&table, "path", &neighbour.path)?;
        if let Some(description) = neighbour
            .description
            .filter(|description| !description.is_empty())
        {
            draft.offer(&table, "description", description)?;
        }
        if let Some(stack) = neighbour.stack.filter(|stack| !stack.is_empty()) {
            draft.offer(&table, "stack", Array::from_iter([stack]))?;
        }
    }
    Ok(draft.text())
}

fn starter_guide(facts: &Facts) -> String {
    let checks = match &facts.checks[..] {
        [] => "<!-- How is it built and tested? -->\n".into(),
        checks => format!(
            "A change is done when these pass:\n\n{}\n",
            textwrap::indent(&checks.join("\n"), "    ")
        ),
    };
    format!(
        "# {}\n\n<!-- What is it for, and where is what? Coding agents read this file first. \
         -->\n\n\
         ## Checks\n\n{checks}\n## Conventions\n\n<!-- What would a newcomer get wrong? -->\n",
        facts.name
    )
}

/// Shows a file for the person to confirm or edit. Gives its text, or `None` if they skip it.
fn review(name: &str, path: &Path, mut text: String, is_agreed: bool) -> Result<Option<String>> {
    let choices = ["confirm", "modify", "skip"].map(String::from);
    loop {
        view::print(format!(
            "{}\n{}\n",
            style(format!("── {name} ──")).bold(),
            printable(&text)
        ));
        if is_agreed {
            return Ok(Some(text));
        }
        let unanswered = Problem::new(format!("{name} was not written, since nobody confirmed it"))
            .help("add --yes");
        match ask::choose(&format!("Write {name}?"), &choices)
            .ok_or(unanswered)?
            .as_str()
        {
            "confirm" => return Ok(Some(text)),
            "modify" => text = edit(path, &text)?,
            _ => return Ok(None),
        }
    }
}

fn edit(path: &Path, text: &str) -> Result<String> {
    let folder = Temporary::new("init")?;
    let copy = folder.path().join(path.file_name().unwrap_or_default());
    std::fs::write(&copy, text)?;
    let editor = std::process::Command::new("/bin/sh")
        .args(["-c", r#"${VISUAL:-${EDITOR:-vi}} "$0""#])
        .arg(&copy)
        .status();
    ensure!(
        editor.context("cannot run the editor")?.success(),
        "the editor failed; set EDITOR to one that works"
    );
    read_text(&copy)
}
