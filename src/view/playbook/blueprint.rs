//! What a playbook will do, before it does it.

use crate::model::{Blueprint, BlueprintInput, BlueprintStep, Kind, Member, OnFailure, Pick, Tool};
use crate::text::some_of;
use crate::view::table::wrap_last;
use crate::view::words::{self, line};
use console::Style;
use serde_json::{Value as Json, json};

pub fn table(blueprint: &Blueprint, width: Option<usize>, style: &Style) -> String {
    let heading = |text: &str| format!("{}\n", style.clone().bold().apply_to(text));
    let mut title = line(&blueprint.name, 100);
    if let Some(description) = &blueprint.description {
        title += &format!(": {}", line(description, 200));
    }
    let sections: [(&str, Vec<Vec<String>>); 4] = [
        ("Inputs", blueprint.inputs.iter().map(input_row).collect()),
        ("Team", blueprint.members.iter().map(member_row).collect()),
        ("Steps", blueprint.steps.iter().map(step_row).collect()),
        (
            "Notes",
            blueprint
                .notes
                .iter()
                .map(|note| vec![" ".into(), line(note, 400)])
                .collect(),
        ),
    ];
    let mut text = heading(&title);
    for (name, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        text += &format!("\n{}{}", heading(name), wrap_last(rows, width));
    }
    text
}

fn input_row(input: &BlueprintInput) -> Vec<String> {
    let description = input
        .description
        .iter()
        .map(|text| format!("{}.", text.trim_end_matches('.')));
    let choices = input
        .choices
        .iter()
        .map(|_| format!("One of {}.", input.choice_names.join(", ")));
    let about: Vec<String> = description.chain(choices).collect();
    vec![
        format!("  {}", input.name),
        input
            .default
            .as_ref()
            .map_or("required".into(), |default| line(&default.to_string(), 24)),
        line(&about.join(" "), 400),
    ]
}

fn member_row(Member { role, duty, agent }: &Member) -> Vec<String> {
    let program: Vec<&str> = [&agent.provider, &agent.model]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .collect();
    let tools = if agent.tools.is_empty() {
        "no tools".into()
    } else {
        tool_names(&agent.tools).join(", ")
    };
    let mut limits = format!("{tools}; {} turns", agent.max_turns);
    if let Some(effort) = agent.effort {
        limits += &format!("; {} effort", effort.name());
    }
    if !agent.fallback.is_empty() {
        let names: Vec<String> = agent.fallback.iter().map(ToString::to_string).collect();
        limits += &format!("\nfalls back on {}", line(&names.join(", "), 200));
    }
    let about: Vec<String> = duty
        .iter()
        .map(|duty| line(duty, 200))
        .chain([limits])
        .collect();
    vec![
        format!("  {}", line(role, 40)),
        line(&program.join(" "), 40),
        about.join("\n"),
    ]
}

fn step_row(step: &BlueprintStep) -> Vec<String> {
    let spec = &step.spec;
    let who = spec.terms.role.as_deref().unwrap_or(spec.kind.name());
    let facts: Vec<String> = facts(step).iter().map(|fact| line(fact, 300)).collect();
    vec![
        format!("  {}", line(&spec.id, 60)),
        line(who, 24),
        facts.join("\n"),
    ]
}

fn tool_names(tools: &[Tool]) -> Vec<String> {
    tools.iter().map(ToString::to_string).collect()
}

/// Returns a line for each fact that there is to know about a step.
fn facts(step: &BlueprintStep) -> Vec<String> {
    let (spec, terms) = (&step.spec, &step.spec.terms);
    let gist = terms
        .description
        .clone()
        .filter(|_| spec.kind != Kind::Gate)
        .or_else(|| step.gist.clone());
    if step.is_off_team {
        return vec!["skipped: not on the team".into()];
    }
    let order = [
        (!spec.needs.is_empty()).then(|| format!("after {}", some_of(&spec.needs))),
        (spec.kind == Kind::FanOut).then(|| "once for each item".into()),
        spec.pick.map(|pick| {
            let words = match pick {
                Pick::First => "the first to pass wins",
                Pick::Smallest => "the smallest change wins",
                Pick::Ask => "you pick the winner",
                Pick::Judge => "a judge picks the winner",
            };
            words.into()
        }),
        terms.repo.name().map(|repo| format!("in {repo}")),
        terms.dir.as_ref().map(|dir| format!("starts in {dir}")),
        spec.revise
            .as_ref()
            .map(|target| format!("may send {target} back")),
        (terms.on_failure == OnFailure::Continue).then(|| "may fail".into()),
        (terms.on_failure == OnFailure::Abort).then(|| "a failure ends the run".into()),
    ];
    let scope = terms.scope().map(|scope| {
        let editable = match scope.editable() {
            Some(paths) => some_of(paths),
            None if spec.kind == Kind::FanOut => "each item's files".into(),
            None => "any file".into(),
        };
        match &scope.protect[..] {
            [] => format!("edits {editable}"),
            protected => format!("edits {editable}, never {}", some_of(protected)),
        }
    });
    let order = Some(words::join(order, "; ")).filter(|order| !order.is_empty());
    let asks = if spec.kind == Kind::Gate { "asks " } else { "" };
    let when = step
        .when
        .as_ref()
        .map(|when| format!("{asks}only when {when}"));
    let facts = [gist, order, when, scope].into_iter().flatten();
    let criteria = terms.criteria.iter().map(|it| format!("done when: {it}"));
    facts.chain(criteria).collect()
}

pub fn json(blueprint: &Blueprint) -> Json {
    let inputs = blueprint.inputs.iter().map(|input| {
        let described = json!({ "description": input.description, "default": input.default, "choices": input.choices });
        (input.name.clone(), described)
    });
    let steps = blueprint
        .steps
        .iter()
        .map(|step| (step.spec.id.clone(), step_json(step)));
    json!({
        "name": blueprint.name,
        "description": blueprint.description,
        "file": blueprint.file,
        "agents": blueprint.roles,
        "inputs": inputs.collect::<Json>(),
        "steps": steps.collect::<Json>(),
        "notes": blueprint.notes,
    })
}

fn step_json(step: &BlueprintStep) -> Json {
    let spec = &step.spec;
    let terms = &spec.terms;
    json!({
        "kind": spec.kind,
        "description": terms.description,
        "needs": spec.needs,
        "revise": spec.revise,
        "when": step.when,
        "role": terms.role,
        "provider": terms.provider,
        "model": terms.model,
        "tools": step.tools.as_deref().map(tool_names),
        "dir": terms.dir,
        "writer": terms.scope().is_some(),
        "edit": terms.scope().and_then(|scope| scope.edit.as_ref()),
        "protect": terms.scope().map(|scope| &scope.protect),
        "criteria": terms.criteria,
        "on_failure": terms.on_failure,
    })
}
