use crate::run::{deliver, refuse_own_steps};
use crate::store::Runs;
use crate::view::web::Server;
use anyhow::Result;

pub fn serve(runs: Runs, port: Option<u16>) -> Result<Server> {
    Server::start(runs, port.unwrap_or(0), |run, order| {
        refuse_own_steps(run).and_then(|()| deliver(run, order))
    })
}
