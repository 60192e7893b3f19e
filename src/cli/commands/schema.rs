use crate::cli::exit::SUCCESS;
use crate::cli::terminal::print_json;
use crate::config::{Config, Project};
use crate::document::Read;
use crate::eval::CaseFileKeys;
use crate::playbook::PlaybookKeys;
use crate::playbook::rehearsal::RehearsalKeys;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file
    #[arg(value_enum, default_value = "playbook")]
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    Playbook,
    Config,
    Rehearsal,
    Eval,
}

pub fn run(args: Args, _: &Project) -> Result<u8> {
    let (title, mut schema) = match args.file {
        File::Playbook => ("flow playbook", PlaybookKeys::schema()),
        File::Config => ("flow configuration", Config::schema()),
        File::Rehearsal => ("flow rehearsal", RehearsalKeys::schema()),
        File::Eval => ("flow eval cases", CaseFileKeys::schema()),
    };
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    print_json(&schema);
    Ok(SUCCESS)
}
