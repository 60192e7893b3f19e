use crate::config::Project;
use crate::view;
use crate::web::{Server, ServerScope};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Show the runs of every project on this machine
    #[arg(long)]
    all: bool,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let scope = if args.all {
        ServerScope::Machine
    } else {
        ServerScope::Project
    };
    let project = project.another(&project.root);
    let server = Server::start(project, scope, args.port.unwrap_or(0))?;
    view::print(format!("{}\n", server.link));
    view::tell("Whoever has this link can start runs and answer for them. Ctrl-C ends it.\n");
    loop {
        std::thread::park();
    }
}
