use crate::cli::exit::SUCCESS;
use crate::config::Project;
use crate::playbook::Library;
use crate::view::words::line;
use crate::view::{self, table};
use anyhow::Result;
use console::style;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, project: &Project) -> Result<u8> {
    let library = Library::new(project)?;
    for error in [library.check_fetched(None), library.check_readable()]
        .into_iter()
        .filter_map(Result::err)
    {
        view::tell(view::progress::warning(&format!("{error:#}")));
    }
    let row = |(name, path): (String, PathBuf)| {
        let description = library.description(&path);
        vec![
            style(line(&name, 60)).bold().to_string(),
            style(library.origin(&path)).dim().to_string(),
            line(&description, 300),
        ]
    };
    view::print(table::wrap_last(
        &library.playbooks().into_iter().map(row).collect::<Vec<_>>(),
        view::stdout_width(),
    ));
    Ok(SUCCESS)
}
