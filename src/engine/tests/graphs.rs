//! Random playbooks.

use crate::engine::{Access, Item, Kind, OnFailure, Spec, Terms};
use crate::workspace::Scope;
use fastrand::Rng;

const FOLDERS: [&str; 4] = ["api", "api/auth", "web", "docs"];

pub fn playbook(rng: &mut Rng, prefix: &str) -> Vec<Spec> {
    let kinds = [Kind::Agent, Kind::Agent, Kind::Command, Kind::Gate, Kind::FanOut, Kind::Playbook];
    // Inner playbooks hold no further ones.
    let (kinds, size) = if prefix.is_empty() { (&kinds[..], 9) } else { (&kinds[..5], 4) };
    let mut specs: Vec<Spec> = Vec::new();
    for number in 0..rng.usize(1..size) {
        let kind = kinds[rng.usize(..kinds.len())];
        let needs = some_ids(rng, &specs);
        let revise = rng.choice(&needs).filter(|_| rng.bool()).cloned();
        let fixed = kind == Kind::Command && rng.bool();
        specs.push(Spec {
            id: format!("{prefix}s{number}"),
            kind,
            needs,
            revise,
            fixed,
            terms: terms(rng, kind),
            ..Spec::default()
        });
    }
    specs
}

pub fn instances(rng: &mut Rng, group: &str) -> Vec<Spec> {
    let mut specs = Vec::new();
    for number in 0..rng.usize(..5) {
        let needs = some_ids(rng, &specs);
        specs.push(Spec { needs, ..task(rng, group, &number.to_string()) });
    }
    specs
}

pub fn task(rng: &mut Rng, group: &str, id: &str) -> Spec {
    let item = Some(Box::new(Item { id: id.into(), value: id.into(), added: None }));
    Spec { id: format!("{group}[{id}]"), kind: Kind::Agent, item, terms: terms(rng, Kind::Agent), ..Spec::default() }
}

fn some_ids(rng: &mut Rng, specs: &[Spec]) -> Vec<String> {
    specs.iter().filter(|_| rng.u8(..3) == 0).map(|spec| spec.id.clone()).collect()
}

fn terms(rng: &mut Rng, kind: Kind) -> Terms {
    let edit = FOLDERS.get(rng.usize(..=FOLDERS.len())).map(|&folder| vec![folder.into()]);
    let access = match kind {
        Kind::Agent | Kind::Playbook if rng.bool() => Access::Write(Box::new(Scope { edit, ..Scope::default() })),
        Kind::Command => Access::Command,
        _ => Access::Read,
    };
    let on_failure = [OnFailure::Ask, OnFailure::Ask, OnFailure::Continue, OnFailure::Abort][rng.usize(..4)];
    Terms {
        provider: (kind == Kind::Agent).then(|| ["one", "other"][rng.usize(..2)].into()),
        isolated: matches!(access, Access::Write(_)) && rng.u8(..4) > 0,
        checks: kind != Kind::Gate && kind != Kind::FanOut && rng.bool(),
        access,
        rework: rng.u32(..3),
        retries: rng.u32(..2),
        on_failure: if kind == Kind::Gate { OnFailure::Ask } else { on_failure },
        ..Terms::default()
    }
}
