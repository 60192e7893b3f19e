use crate::cli::terminal::web::serve;
use crate::config::Project;
use crate::store::Runs;
use crate::view;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let server = serve(Runs::of(&project.root), args.port)?;
    view::print(format!("{}\n", server.link));
    view::tell("Whoever has this link can answer for the runs. Ctrl-C ends it.\n");
    loop {
        std::thread::park();
    }
}
