//! Fits a request to this worker's own providers and sandbox.

use super::worker::Worker;
use crate::model::{Agent, Conversation, Request, Sandbox, Session, Work, covers_host};
use crate::provider::{Registry, provider_name};
use anyhow::{Context, Result, ensure};

pub fn to_worker(request: &mut Request, worker: &Worker, providers: &Registry) -> Result<()> {
    request.sandbox = sandbox(worker.options.sandbox.clone(), request.sandbox.take())?;
    if let Work::Agent(work) = &mut request.work {
        own_agent(&mut work.agent, worker, providers)?;
        let is_here = |session: &Session| {
            let mut homes = session.home.iter();
            session.worker.as_ref() == Some(&worker.name)
                && homes.all(|home| worker.folders.holds(home))
        };
        if !work.conversation.session().is_none_or(is_here) {
            work.conversation = Conversation::Fresh;
            work.brief.reused = false;
        }
    }
    let mut judges = request.acceptance.judges.iter_mut();
    judges.try_for_each(|judge| own_agent(&mut judge.agent, worker, providers))
}

fn own_agent(agent: &mut Agent, worker: &Worker, providers: &Registry) -> Result<()> {
    let name = provider_name(agent)?.to_owned();
    providers.locate(&name).with_context(|| {
        format!("it lacks the provider `{name}`. Set that up on the worker, or give such workers another --queue")
    })?;
    if let Some(tier) = &agent.tier {
        let model = providers.model(&name, tier);
        // The run's own mapping and price stand, unless this worker maps the model too.
        if model.as_ref() != Some(tier) && model != agent.model {
            agent.price = None;
            agent.model = model;
        }
    }
    let own_price = agent
        .model
        .as_ref()
        .and_then(|model| worker.options.config.price(model));
    agent.price = own_price.or(agent.price);
    Ok(())
}

/// Gives the worker's own sandbox. A run that is in the sandbox itself can only narrow the hosts.
fn sandbox(own: Option<Sandbox>, runs: Option<Sandbox>) -> Result<Option<Sandbox>> {
    ensure!(
        own.is_some() || runs.is_none(),
        "the run is in the sandbox, and the worker was started with --no-sandbox"
    );
    let Some(mut sandbox) = own else {
        return Ok(None);
    };
    if let Some(mut hosts) = runs.and_then(|runs| runs.hosts) {
        if let Some(allowed) = &sandbox.hosts {
            hosts.retain(|host| allowed.iter().any(|pattern| covers_host(pattern, host)));
        }
        sandbox.hosts = Some(hosts);
    }
    Ok(Some(sandbox))
}
