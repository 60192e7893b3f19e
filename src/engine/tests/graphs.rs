//! Random playbooks.

use crate::model::{Access, Item, Kind, OnFailure, Pick, Scope, Spec, Terms, WorkspaceKind};
use fastrand::Rng;

const FOLDERS: [&str; 4] = ["api", "api/auth", "web", "docs"];
const KINDS: [Kind; 7] = [
    Kind::Agent,
    Kind::Agent,
    Kind::Command,
    Kind::Check,
    Kind::Gate,
    Kind::FanOut,
    Kind::Playbook,
];

pub fn playbook(rng: &mut Rng) -> Vec<Spec> {
    let mut specs = if rng.u8(..5) == 0 {
        gate_beside_writer(rng)
    } else {
        Vec::new()
    };
    for number in 0..rng.usize(1..9) {
        let kind = KINDS[rng.usize(..KINDS.len())];
        specs.push(step(rng, format!("s{number}"), kind, true, &specs));
    }
    specs
}

/// Makes the `finally` steps for a playbook. About half of the playbooks get none.
pub fn finally(rng: &mut Rng, playbook: &[Spec]) -> Vec<Spec> {
    let mut specs = playbook.to_vec();
    for number in 0..rng.usize(..4).saturating_sub(1) {
        let mut spec = step(rng, format!("last{number}"), Kind::Command, false, &specs);
        let is_command = |spec: &&Spec| spec.kind == Kind::Command;
        let commands: Vec<&Spec> = specs.iter().filter(is_command).collect();
        if let Some(command) = rng.choice(commands).filter(|_| rng.bool()) {
            spec.needs = vec![command.id.clone()];
        }
        spec.finally = true;
        spec.revise = None;
        spec.terms.checks = false;
        specs.push(spec);
    }
    specs.split_off(playbook.len())
}

/// A gate that can send work back while that work lands, which chance alone hardly ever makes.
fn gate_beside_writer(rng: &mut Rng) -> Vec<Spec> {
    let plan = step(rng, "plan".into(), Kind::Agent, false, &[]);
    let mut gate = step(rng, "review".into(), Kind::Gate, true, &[]);
    gate.needs.push(plan.id.clone());
    gate.revise = Some(plan.id.clone());
    let kind = if rng.bool() {
        Kind::Agent
    } else {
        Kind::Playbook
    };
    let mut writer = step(rng, "write".into(), kind, true, &[]);
    writer.needs.push(plan.id.clone());
    writer.terms.access = Access::Write(Box::default());
    writer.terms.workspace = WorkspaceKind::OwnWorktree;
    vec![plan, gate, writer]
}

/// The steps of a `playbook` step. They hold a gate if its spec says so, and none otherwise.
pub fn inner(rng: &mut Rng, group: &Spec) -> Vec<Spec> {
    let mut specs: Vec<Spec> = Vec::new();
    let size = rng.usize(1..4);
    for number in 0..size {
        let kind = match KINDS[rng.usize(..KINDS.len())] {
            _ if group.gated && number + 1 == size && !specs.iter().any(|spec| spec.gated) => {
                Kind::Gate
            }
            Kind::Gate if !group.gated => Kind::Agent,
            Kind::Playbook if group.id.contains('/') => Kind::Agent,
            kind => kind,
        };
        specs.push(step(
            rng,
            format!("{}/s{number}", group.id),
            kind,
            group.gated,
            &specs,
        ));
    }
    specs
}

pub fn instances(rng: &mut Rng, group: &Spec) -> Vec<Spec> {
    let kind = match group.gated {
        _ if group.id.matches('/').count() < 2 && rng.u8(..4) == 0 => Kind::Playbook,
        true => Kind::Gate,
        false => Kind::Agent,
    };
    let mut specs = Vec::new();
    for number in 0..rng.usize(..4) + usize::from(group.pick.is_some()) {
        let mut spec = task(rng, &group.id, &number.to_string(), kind);
        spec.gated = group.gated;
        if group.pick.is_none() {
            spec.needs = some_ids(rng, &specs);
        } else if kind == Kind::Playbook || spec.terms.scope().is_some() {
            spec.terms.access = Access::Write(Box::default());
            spec.terms.workspace = WorkspaceKind::OwnWorktree;
        }
        specs.push(spec);
    }
    specs
}

pub fn task(rng: &mut Rng, group: &str, id: &str, kind: Kind) -> Spec {
    let item = Some(Box::new(Item {
        id: id.into(),
        value: id.into(),
        added: None,
    }));
    Spec {
        id: format!("{group}[{id}]"),
        kind,
        item,
        terms: terms(rng, kind),
        ..Spec::default()
    }
}

/// Edits a playbook as its author might before a reload. `fresh_id` is for a new step.
pub fn edit(rng: &mut Rng, specs: &mut Vec<Spec>, fresh_id: String) {
    let position = rng.usize(..specs.len());
    let kind = KINDS[rng.usize(..KINDS.len())];
    match rng.u8(..3) {
        0 if specs.len() > 1 => {
            let removed = specs.remove(position);
            for spec in specs
                .iter_mut()
                .filter(|spec| spec.needs.contains(&removed.id))
            {
                spec.needs
                    .retain(|need| *need != removed.id && !removed.needs.contains(need));
                spec.needs.extend(removed.needs.clone());
                spec.revise.take_if(|target| *target == removed.id);
            }
        }
        1 if kind != specs[position].kind => {
            let needs = specs[position].needs.clone();
            specs[position] = Spec {
                needs,
                ..step(rng, specs[position].id.clone(), kind, true, &[])
            };
        }
        _ => {
            let needs = specs[position].needs.clone();
            specs[position].needs.push(fresh_id.clone());
            specs.insert(
                position,
                Spec {
                    needs,
                    ..step(rng, fresh_id, Kind::Gate, true, &[])
                },
            );
        }
    }
}

fn step(rng: &mut Rng, id: String, kind: Kind, may_hold_gates: bool, earlier: &[Spec]) -> Spec {
    let needs = some_ids(rng, earlier);
    let is_group = matches!(kind, Kind::FanOut | Kind::Playbook);
    let gated = kind == Kind::Gate || (is_group && may_hold_gates && rng.bool());
    let picks = [Pick::First, Pick::Smallest, Pick::Ask, Pick::Judge];
    Spec {
        id,
        kind,
        pick: picks
            .get(rng.usize(..6))
            .copied()
            .filter(|_| kind == Kind::FanOut && !gated),
        revise: rng.choice(&needs).filter(|_| rng.bool()).cloned(),
        needs,
        fixed: kind == Kind::Command && rng.bool(),
        gated,
        terms: terms(rng, kind),
        ..Spec::default()
    }
}

fn some_ids(rng: &mut Rng, specs: &[Spec]) -> Vec<String> {
    specs
        .iter()
        .filter(|_| rng.u8(..3) == 0)
        .map(|spec| spec.id.clone())
        .collect()
}

fn terms(rng: &mut Rng, kind: Kind) -> Terms {
    let edit = FOLDERS
        .get(rng.usize(..=FOLDERS.len()))
        .map(|&folder| vec![folder.into()]);
    let access = match kind {
        Kind::Agent | Kind::Playbook if rng.bool() => Access::Write(Box::new(Scope {
            edit,
            ..Scope::default()
        })),
        Kind::Command | Kind::Check => Access::Command,
        _ => Access::Read,
    };
    let on_failure = [
        OnFailure::Ask,
        OnFailure::Ask,
        OnFailure::Continue,
        OnFailure::Abort,
    ][rng.usize(..4)];
    Terms {
        provider: (kind == Kind::Agent).then(|| ["one", "other"][rng.usize(..2)].into()),
        workspace: (matches!(access, Access::Write(_)) && rng.u8(..4) > 0).into(),
        checks: kind != Kind::Gate && kind != Kind::FanOut && rng.bool(),
        access,
        rework: rng.u32(..3),
        retries: rng.u32(..2),
        on_failure: if kind == Kind::Gate {
            OnFailure::Ask
        } else {
            on_failure
        },
        ..Terms::default()
    }
}
