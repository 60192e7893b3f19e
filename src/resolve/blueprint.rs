//! Gathers what the blueprint shows.

use super::Resolver;
use super::agents::fallback;
use super::preview::Row;
use crate::model::{Agent, Blueprint, BlueprintInput, BlueprintStep, Candidate, Member};
use crate::playbook::Plan;
use crate::provider::PlannedWork;
use crate::text::dollars;
use indexmap::{IndexMap, IndexSet};

pub fn blueprint(resolver: Resolver, rows: &[Row], notes: Vec<String>) -> Blueprint {
    let plan = resolver.definition.plan();
    let inputs = plan
        .keys
        .inputs
        .entries()
        .map(|(name, input)| BlueprintInput {
            name: name.clone(),
            description: input.description.get().cloned(),
            default: input.default.get().cloned(),
            choices: input.choices.values(),
            choice_names: input.choice_names(),
        });
    Blueprint {
        name: plan.name.clone(),
        description: plan.keys.description.get().cloned(),
        file: plan.source.name.clone(),
        inputs: inputs.collect(),
        roles: resolver.state.settings.team.clone(),
        members: members(plan, rows),
        steps: rows.iter().map(step).collect(),
        notes,
    }
}

/// Notes on where the run will differ from what the playbook says.
pub fn notes(resolver: Resolver, rows: &[Row]) -> Vec<String> {
    let mut notes = IndexSet::new();
    for row in rows.iter().filter(|row| !row.is_off_team) {
        for agent in &row.agents {
            notes.extend(shortcomings(resolver, row, agent));
            notes.extend(fallback_notes(resolver, row, agent));
        }
    }
    for plan in resolver.definition.plan().with_inner() {
        for (role, keys) in plan.keys.roles.entries() {
            if let Some(name) = keys
                .agent
                .get()
                .filter(|_| !plan.subagents.contains_key(role))
            {
                notes.insert(format!(
                    "There is no subagent `{name}`, so {role} is a plain role."
                ));
            }
        }
        for (role, subagent) in &plan.subagents {
            let has_own_tools = plan.role(role).is_some_and(|keys| keys.tools.is_set());
            if !subagent.dropped.is_empty() && !has_own_tools {
                notes.insert(format!(
                    "flow has no tool for {}, so {role} goes without.",
                    subagent.dropped.join(", ")
                ));
            }
        }
    }
    let state = resolver.state;
    if state.header.ticket.is_some() && state.settings.sandbox.is_none() {
        let note = "Other people wrote this task, and the sandbox is off; --sandbox turns it on.";
        notes.insert(note.into());
    }
    if let Some(sandbox) = &resolver.state.settings.sandbox {
        notes.insert(format!(
            "The sandbox holds every program, {}.",
            sandbox.network()
        ));
        if !sandbox.denied.is_empty() {
            notes.insert(format!(
                "The sandbox leaves out {}, since a project or a playbook can only narrow yours.",
                sandbox.denied.join(", ")
            ));
        }
    }
    if let Some(budget) = resolver.state.settings.limits.budget {
        notes.insert(format!(
            "No agent starts once {} is spent.",
            dollars(budget)
        ));
    }
    notes.into_iter().collect()
}

fn step(row: &Row) -> BlueprintStep {
    let agent = row.agents.first().filter(|_| row.spec.terms.role.is_some());
    BlueprintStep {
        spec: row.spec.clone(),
        is_off_team: row.is_off_team,
        gist: row.gist.clone(),
        when: row.when.clone(),
        tools: agent.map(|agent| agent.tools.clone()),
    }
}

/// Lists each role once, with the agent of its first step.
fn members(plan: &Plan, rows: &[Row]) -> Vec<Member> {
    let plans = plan.with_inner();
    let mut members = IndexMap::new();
    for agent in rows
        .iter()
        .filter(|row| !row.is_off_team)
        .flat_map(|row| &row.agents)
    {
        let role = agent.role.as_deref().unwrap_or("judge");
        members.entry(role).or_insert_with(|| Member {
            role: role.into(),
            duty: plans
                .iter()
                .find_map(|plan| plan.role(role)?.description.get().cloned()),
            agent: agent.clone(),
        });
    }
    members.into_values().collect()
}

/// A fallback may come to do the work, so its shortcomings count too.
fn fallback_notes(resolver: Resolver, row: &Row, agent: &Agent) -> Vec<String> {
    let providers = &resolver.definition.providers;
    let mut notes = Vec::new();
    for Candidate { provider, .. } in &agent.fallback {
        if providers.check_installed(provider).is_err() {
            notes.push(format!(
                "`{provider}` is not installed, so it is no fallback."
            ));
        }
    }
    for candidate in fallback::usable(resolver, agent) {
        let stand_in = fallback::as_candidate(resolver, agent, candidate);
        notes.extend(shortcomings(resolver, row, &stand_in));
    }
    notes
}

/// What an agent's provider cannot do of what the step asks.
fn shortcomings(resolver: Resolver, row: &Row, agent: &Agent) -> Vec<String> {
    let Some(provider) = agent.provider.as_deref() else {
        return Vec::new();
    };
    let state = resolver.state;
    let abilities = resolver.abilities(Some(provider));
    let is_priced = abilities.cost || agent.price.is_some();
    let limits = [
        ("tool limits", abilities.tools),
        ("turn limits", abilities.turns),
        (
            "the budget",
            is_priced || state.settings.limits.budget.is_none(),
        ),
    ];
    let unenforced: Vec<&str> = limits
        .into_iter()
        .filter(|(_, holds)| !holds)
        .map(|(limit, _)| limit)
        .collect();

    let mut notes = Vec::new();
    if !unenforced.is_empty() {
        notes.push(format!(
            "`{provider}` cannot enforce {}.",
            unenforced.join(" or ")
        ));
    }
    let terms = &row.spec.terms;
    let work = PlannedWork {
        agent,
        terms,
        checkout: &resolver.facts(&terms.repo).root,
    };
    for caveat in resolver.definition.providers.caveats(provider, work) {
        notes.push(format!("`{provider}` {caveat}."));
    }
    if let (Some(tier), None) = (&agent.tier, &agent.model) {
        notes.push(format!(
            "`{provider}` has no model for {tier}, and uses its default one."
        ));
    }
    if row.wants_team_tools && !abilities.team_tools && !state.header.rehearsal {
        notes.push(format!(
            "`{provider}` has no team tools, so its agents work side by side without them."
        ));
    }
    notes
}
