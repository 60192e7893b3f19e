//! How a contest whose entrants have ended comes to its winner.

use super::terms;
use crate::engine::Step;
use crate::model::{
    Agent, Entry, Event, Judging, Pick, Prose, Question, Terms, Tool, choice, log_name,
};
use crate::playbook::PickJudge;
use crate::provider::provider_name;
use crate::resolve::Resolver;
use crate::resolve::agents::{fallback, role};
use crate::resolve::instance::StepInstance;
use crate::template::Renderer;
use crate::text::{count, excerpt};
use crate::workspace::changed_lines;
use anyhow::{Context, Result, anyhow};

/// The event that picks the winner, asks for it, or has a judge start.
pub fn prepare(
    resolver: Resolver,
    contest: Step,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Event> {
    let node = &resolver.state[contest];
    let step = node.id().to_owned();
    match node
        .spec
        .pick
        .filter(|_| node.round.contest.why_a_person_picks().is_none())
    {
        Some(Pick::Smallest) => smallest(resolver, contest),
        Some(Pick::Judge) => {
            let agent = judge(resolver, instance, renderer)?;
            let finalist = resolver.state.finalists(contest).pop();
            let terms = Terms {
                description: node.terms().description.clone(),
                provider: Some(provider_name(&agent)?.into()),
                fallback: !fallback::usable(resolver, &agent).is_empty(),
                repo: finalist
                    .map(|finalist| resolver.state[finalist].terms().repo.clone())
                    .unwrap_or_default(),
                retries: terms::DEFAULT_AGENT_RETRIES,
                hint: node.terms().hint.clone(),
                on_failure: node.terms().on_failure,
                ..Terms::default()
            };
            Ok(Event::Prepared {
                step,
                terms: Box::new(terms),
            })
        }
        _ => Ok(Event::Asked {
            step,
            question: question(resolver, contest),
        }),
    }
}

/// Picks the smallest change. In a tie, the earlier in the list wins.
fn smallest(resolver: Resolver, contest: Step) -> Result<Event> {
    let state = resolver.state;
    let blobs = resolver.folder().blobs();
    let mut sizes = Vec::new();
    for finalist in state.finalists(contest) {
        sizes.push((
            changed_lines(&blobs, &state[finalist].round.work.unlanded)?,
            finalist,
        ));
    }
    let smallest = sizes.into_iter().min_by_key(|(lines, _)| *lines);
    let (lines, winner) = smallest.context("no entrant can win")?;
    Ok(Event::Picked {
        step: state[contest].id().into(),
        winner: state[winner].id().into(),
        reason: format!("it is the smallest change, of {}", count(lines, "line")),
    })
}

fn question(resolver: Resolver, contest: Step) -> Question {
    let state = resolver.state;
    let finalists = state.finalists(contest);
    let ids = finalists.iter().map(|&finalist| state[finalist].item_id());
    let mut text = format!("Which entrant of {} shall win?", state[contest].id());
    if let Some(cause) = state[contest].round.contest.why_a_person_picks() {
        text += &format!(" (None is picked, as {}.)", excerpt(cause, 200));
    }
    Question {
        text,
        choices: ids.chain([choice::STOP]).map(Into::into).collect(),
        show: finalists
            .iter()
            .map(|&finalist| state[finalist].id().into())
            .collect(),
        ..Question::default()
    }
}

fn judge_keys(instance: &StepInstance) -> Result<&PickJudge> {
    let keys = instance.keys().pick_judge();
    keys.context("the playbook no longer has a judge for it")
}

/// A contest's judge has its role's agent, or else the default one, and can only read.
pub fn judge(resolver: Resolver, instance: &StepInstance, renderer: Renderer) -> Result<Agent> {
    let role = judge_keys(instance)?.role.get().cloned();
    Ok(Agent {
        tools: vec![Tool::Read],
        ..role::agent(resolver, instance, role, renderer)?
    })
}

/// Gathers what a contest's judge is given, and writes the entries under names that do not say
/// whose they are.
pub fn judging(
    resolver: Resolver,
    contest: Step,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Judging> {
    let state = resolver.state;
    let folder = resolver.folder();
    let mut shuffled = Vec::new();
    for finalist in state.finalists(contest) {
        let key = getrandom::u64().map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
        // A scripted judge must know which entry it names.
        let key = if state.header.rehearsal { 0 } else { key };
        shuffled.push((key, finalist));
    }
    shuffled.sort();

    let node = &state[contest];
    let mut entries = Vec::new();
    for (position, (_, finalist)) in shuffled.into_iter().enumerate() {
        let finalist = &state[finalist];
        let (content, extension) = match finalist.terms().scope() {
            Some(_) => (folder.diff([finalist.unlanded_delta()].iter())?, "diff"),
            None => (
                folder.text(finalist.round.answer.as_ref())?.into_bytes(),
                "md",
            ),
        };
        let label = label(position);
        let part = format!("entry-{label}.{extension}");
        let file = log_name(&state.file_stem(contest), node.attempt_count(), &part);
        folder.write(&file, &content)?;
        entries.push(Entry {
            step: finalist.id().into(),
            label,
            file,
        });
    }

    let keys = judge_keys(instance)?;
    let role = keys.role.get().and_then(|role| instance.plan().role(role));
    Ok(Judging {
        agent: fallback::judge(resolver, contest, judge(resolver, instance, renderer)?),
        instructions: role.map(|role| role.instructions()).unwrap_or_default(),
        standard: keys
            .judge
            .located()
            .cloned()
            .map(Prose::Template)
            .unwrap_or_default(),
        entries,
    })
}

/// The labels are A to Z, then AA to ZZ, and so on.
fn label(position: usize) -> String {
    let letter = char::from(b'A' + (position % 26) as u8);
    letter.to_string().repeat(position / 26 + 1)
}
