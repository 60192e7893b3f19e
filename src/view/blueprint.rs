//! What a playbook will do, before it does it.

use super::table::wrap_last;
use super::words::{self, line};
use crate::engine::{Kind, OnFailure};
use crate::runner::{Row, Scene};
use crate::text::some_of;
use console::Style;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as Json, json};

pub fn table(scene: Scene, rows: &[Row], width: Option<usize>, style: &Style) -> String {
    let plan = scene.stage.plan();
    let heading = |text: &str| format!("{}\n", style.clone().bold().apply_to(text));
    let description =
        plan.keys.description.get().map(|description| format!(": {}", line(description, 200))).unwrap_or_default();
    let input = |(name, input): (&String, &crate::document::Located<crate::playbook::InputKeys>)| {
        let choices = input.choices.is_set().then(|| format!("One of {}.", input.choice_names().join(", ")));
        let about: Vec<String> = input
            .description
            .get()
            .map(|text| format!("{}.", text.trim_end_matches('.')))
            .into_iter()
            .chain(choices)
            .collect();
        vec![
            format!("  {name}"),
            input.default.get().map_or("required".into(), |default| line(&default.to_string(), 24)),
            line(&about.join(" "), 400),
        ]
    };
    let step = |row: &Row| {
        vec![
            format!("  {}", line(&row.spec.id, 60)),
            line(&who(row), 24),
            facts(row).iter().map(|fact| line(fact, 300)).collect::<Vec<_>>().join("\n"),
        ]
    };
    let sections: [(&str, Vec<Vec<String>>); 4] = [
        ("Inputs", plan.keys.inputs.entries().map(input).collect()),
        ("Team", team(scene, rows)),
        ("Steps", rows.iter().map(step).collect()),
        ("Notes", notes(scene, rows).iter().map(|note| vec![" ".into(), line(note, 400)]).collect()),
    ];
    let sections = sections.into_iter().filter(|(_, rows)| !rows.is_empty());
    heading(&format!("{}{description}", line(&plan.name, 100)))
        + &sections.map(|(title, rows)| format!("\n{}{}", heading(title), wrap_last(&rows, width))).collect::<String>()
}

fn who(row: &Row) -> String {
    row.spec.terms.role.clone().unwrap_or_else(|| row.spec.kind.name().into())
}

fn team(scene: Scene, rows: &[Row]) -> Vec<Vec<String>> {
    let mut members = IndexMap::new();
    for cast in rows.iter().filter(|row| !row.is_off_team).flat_map(|row| &row.casts) {
        let role = cast.role.as_deref().unwrap_or("judge");
        let tools: Vec<String> = cast.tools.iter().map(ToString::to_string).collect();
        let duty =
            scene.stage.plan().with_inner().into_iter().find_map(|plan| plan.role(role)?.description.get().cloned());
        let agent: Vec<&str> = [&cast.provider, &cast.model].into_iter().flatten().map(String::as_str).collect();
        let limits = format!(
            "{}; {} turns",
            if tools.is_empty() { "no tools".into() } else { tools.join(", ") },
            cast.max_turns
        );
        let about: Vec<String> = duty.iter().map(|duty| line(duty, 200)).chain([limits]).collect();
        members
            .entry(role)
            .or_insert_with(|| vec![format!("  {}", line(role, 40)), line(&agent.join(" "), 40), about.join("\n")]);
    }
    members.into_values().collect()
}

/// A line for each thing that there is to know about a step.
fn facts(row: &Row) -> Vec<String> {
    let (spec, terms) = (&row.spec, &row.spec.terms);
    let gist = terms.description.clone().filter(|_| spec.kind != Kind::Gate).or_else(|| row.gist.clone());
    if row.is_off_team {
        return vec!["skipped: not on the team".into()];
    }
    let order = [
        (!spec.needs.is_empty()).then(|| format!("after {}", some_of(&spec.needs))),
        (spec.kind == Kind::FanOut).then(|| "once for each item".into()),
        terms.repo.as_ref().map(|repo| format!("in {repo}")),
        terms.dir.as_ref().map(|dir| format!("starts in {dir}")),
        spec.revise.as_ref().map(|target| format!("may send {target} back")),
        (terms.on_failure == OnFailure::Continue).then(|| "may fail".into()),
        (terms.on_failure == OnFailure::Abort).then(|| "a failure ends the run".into()),
    ];
    let scope = terms.scope().map(|scope| {
        let editable = match scope.editable() {
            Some(paths) => some_of(paths),
            None if spec.kind == Kind::FanOut => "each item's files".into(),
            None => "any file".into(),
        };
        format!(
            "edits {editable}{}",
            if scope.protect.is_empty() { String::new() } else { format!(", never {}", some_of(&scope.protect)) }
        )
    });
    let order = Some(order.into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|order| !order.is_empty());
    let when =
        row.when.as_ref().map(|when| format!("{}only when {when}", if spec.kind == Kind::Gate { "asks " } else { "" }));
    [gist, order, when, scope]
        .into_iter()
        .flatten()
        .chain(terms.criteria.iter().map(|criterion| format!("done when: {criterion}")))
        .collect()
}

/// What will not be as the playbook says.
pub fn notes(scene: Scene, rows: &[Row]) -> Vec<String> {
    let mut notes = IndexSet::new();
    for row in rows.iter().filter(|row| !row.is_off_team) {
        for (cast, provider) in row.casts.iter().filter_map(|cast| Some((cast, cast.provider.as_deref()?))) {
            let abilities = scene.abilities(Some(provider));
            let is_priced = abilities.cost
                || cast.model.as_ref().is_some_and(|model| scene.stage.config.prices.named(model).is_some());
            let unenforced = [
                (!abilities.tools, "tool limits"),
                (!abilities.turns, "turn limits"),
                (!is_priced && scene.state.settings.limits.budget.is_some(), "the budget"),
            ];
            let unenforced: Vec<&str> =
                unenforced.into_iter().filter(|(lacks, _)| *lacks).map(|(_, limit)| limit).collect();
            notes.extend(
                (!unenforced.is_empty()).then(|| format!("`{provider}` cannot enforce {}.", unenforced.join(" or "))),
            );
            let caveat = scene.stage.providers.caveat(provider, &cast.tools, row.spec.terms.dir.is_some());
            notes.extend(caveat.map(|caveat| format!("`{provider}` {caveat}.")));
            let tier = cast.tier.as_ref().filter(|_| cast.model.is_none());
            notes.extend(tier.map(|tier| format!("`{provider}` has no model for {tier}, and uses its default one.")));
            let lacks_tools = row.wants_team_tools && !abilities.team_tools && !scene.state.header.rehearsal;
            notes.extend(
                lacks_tools
                    .then(|| format!("`{provider}` has no team tools, so its agents work side by side without them.")),
            );
        }
    }
    for plan in scene.stage.plan().with_inner() {
        let missing = plan.keys.roles.entries().filter(|(role, _)| !plan.subagents.contains_key(*role));
        notes.extend(missing.filter_map(|(role, keys)| {
            Some(format!("There is no subagent `{}`, so {role} is a plain role.", keys.agent.get()?))
        }));
    }
    notes.extend(
        scene
            .state
            .settings
            .limits
            .budget
            .map(|budget| format!("No agent starts once {} is spent.", words::dollars(budget))),
    );
    notes.into_iter().collect()
}

pub fn json(scene: Scene, rows: &[Row]) -> Json {
    let plan = scene.stage.plan();
    let step = |row: &Row| {
        let (spec, terms) = (&row.spec, &row.spec.terms);
        let tools = row
            .casts
            .first()
            .filter(|_| terms.role.is_some())
            .map(|cast| cast.tools.iter().map(ToString::to_string).collect::<Vec<_>>());
        let described = json!({
            "kind": spec.kind,
            "description": terms.description,
            "needs": spec.needs,
            "revise": spec.revise,
            "when": row.when,
            "role": terms.role,
            "provider": terms.provider,
            "model": terms.model,
            "tools": tools,
            "dir": terms.dir,
            "writer": terms.scope().is_some(),
            "edit": terms.scope().and_then(|scope| scope.edit.as_ref()),
            "protect": terms.scope().map(|scope| &scope.protect),
            "criteria": terms.criteria,
            "on_failure": terms.on_failure,
        });
        (spec.id.clone(), described)
    };
    let inputs = plan.keys.inputs.entries().map(|(name, input)| {
        (name.clone(), json!({ "description": input.description.get(), "default": input.default.get(), "choices": input.choices.values() }))
    });
    json!({
        "name": plan.name,
        "description": plan.keys.description.get(),
        "file": plan.source.name,
        "agents": scene.state.settings.team,
        "inputs": inputs.collect::<Json>(),
        "steps": rows.iter().map(step).collect::<Json>(),
        "notes": notes(scene, rows),
    })
}
