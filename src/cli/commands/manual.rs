use crate::cli::exit::SUCCESS;
use crate::cli::terminal::print_markdown;
use crate::config::Project;
use crate::model::Problem;
use crate::view;
use anyhow::Result;

macro_rules! pages {
    ($($name:literal)+) => {
        &[$(($name, include_str!(concat!("../../../docs/", $name, ".md")))),+]
    };
}

/// Each page's name and text. They are named one by one, to keep the images out of the binary.
const PAGES: &[(&str, &str)] = pages!(
    "architecture" "benchmarks" "branches" "checks" "commands" "configuration" "day" "evals"
    "forges" "guarantees" "install" "journal" "language" "playbooks" "proof" "providers"
    "rehearsals" "sandbox" "tickets" "tutorial" "web" "workers" "workspaces"
);

#[derive(clap::Args)]
pub struct Args {
    /// The page to print [default: list the pages]
    page: Option<String>,
}

pub fn run(args: Args, _: &Project) -> Result<u8> {
    let Some(page) = args.page else {
        for (name, text) in PAGES {
            let title = text.lines().next().unwrap_or_default();
            view::print(format!("{name:14} {}\n", title.trim_start_matches("# ")));
        }
        return Ok(SUCCESS);
    };
    // A link from another page, such as `language.md#gates`, names a page too.
    let wanted = page.split(['.', '#']).next().unwrap_or_default();
    let names = PAGES.iter().map(|(name, _)| *name);
    let (_, text) = PAGES
        .iter()
        .find(|(name, _)| *name == wanted)
        .ok_or_else(|| Problem::unknown("page", &page, names))?;
    print_markdown(text);
    Ok(SUCCESS)
}
