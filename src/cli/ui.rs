use super::refuse_own_steps;
use crate::config::Project;
use crate::run::deliver;
use crate::store::Runs;
use crate::view;
use crate::view::web::Server;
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

pub fn serve(runs: Runs, port: Option<u16>) -> Result<Server> {
    Server::start(runs, port.unwrap_or(0), |run, order| {
        refuse_own_steps(run).and_then(|()| deliver(run, order))
    })
}
