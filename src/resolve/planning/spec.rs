//! Tells the engine of steps before their turn has come, as far as they can be foreseen.

use super::terms;
use crate::model::{Kind, Located, Reach, START_GATE, Spec, Terms};
use crate::playbook::PlannedStep;
use crate::resolve::Resolver;
use crate::resolve::instance::{PlaybookInstance, StepInstance};
use crate::resolve::names::context;
use crate::template::{Form, scan};
use minijinja::Value;
use std::rc::Rc;

/// The specs of the steps whose ids pass `is_wanted`, after the playbook's start gate if it has
/// one.
pub fn of_playbook(
    resolver: Resolver,
    playbook: &Rc<PlaybookInstance>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<Spec> {
    let start = playbook
        .plan
        .keys
        .confirm
        .is_true()
        .then(|| playbook.id_of(START_GATE));
    let gate = start.iter().map(|id| Spec {
        id: id.clone(),
        kind: Kind::Gate,
        gated: true,
        ..Spec::default()
    });
    let steps = playbook
        .plan
        .steps
        .values()
        .filter(|step| is_wanted(&step.id))
        .map(|step| {
            let needs = match &step.needs[..] {
                [] => start.iter().cloned().collect(),
                needs => needs.iter().map(|need| playbook.id_of(need)).collect(),
            };
            of(resolver, &StepInstance::new(playbook, step), needs)
        });
    gate.chain(steps).collect()
}

/// What cannot be foreseen is worked out again when the step's turn comes, and a mistake is
/// reported then.
pub fn of(resolver: Resolver, instance: &StepInstance, needs: Vec<String>) -> Spec {
    let resolver = resolver.preview();
    let keys = instance.keys();
    let kind = instance.kind();
    let context =
        context::value_if_needed(resolver, instance, &instance.playbook.repo).unwrap_or_default();
    let terms = terms::of(resolver, instance, resolver.renderer(&context));
    let is_foreseen = terms.is_ok();
    let terms = terms.unwrap_or_default();

    let is_on_team = |role: &String| resolver.team(&instance.playbook).contains(role);
    let is_absent =
        kind == Kind::Agent && terms.role.as_ref().is_some_and(|role| !is_on_team(role));
    let reach = if is_absent {
        Reach::Nowhere
    } else {
        reach(instance, &terms)
    };
    let has_repo = keys.repo.is_set() || instance.task.repo.is_some();
    let is_plain = reach == Reach::Nowhere && !instance.step.is_computed && !has_repo;
    let revise = keys.revise.get().filter(|_| instance.item.is_none());
    Spec {
        id: instance.id.clone(),
        kind,
        needs,
        revise: revise.map(|target| instance.playbook.id_of(target)),
        item: instance.item.clone().map(Box::new),
        pick: keys
            .pick
            .get()
            .map(|keys| keys.pick)
            .filter(|_| kind == Kind::FanOut),
        fixed: is_foreseen && is_plain && matches!(kind, Kind::Command | Kind::Text | Kind::Check),
        tentative: is_absent || may_be_skipped(resolver, instance, &context),
        gated: instance.step.has_gate(),
        finally: keys.finally.is_true(),
        reach,
        terms,
    }
}

/// Whether an expression uses a name of the context.
pub fn reads(expression: &Located<String>, name: &str) -> bool {
    scan(expression, Form::Expression)
        .uses
        .iter()
        .any(|used| used.path[0].0 == name)
}

fn reach(instance: &StepInstance, terms: &Terms) -> Reach {
    let step = &instance.step;
    let has_computed_repo = instance
        .keys()
        .repo
        .get()
        .is_some_and(|repo| repo.fixed().is_none());
    match instance.kind() {
        _ if !(step.may_ask_agents()
            || instance.plan().may_write(step)
            || terms.provider.is_some()) =>
        {
            Reach::Nowhere
        }
        Kind::FanOut | Kind::Playbook => Reach::Anywhere,
        _ if has_computed_repo && instance.item.is_none() => Reach::Anywhere,
        _ => Reach::InItsRepo,
    }
}

/// Whether a `when` may skip the step: its own, or that of the step that gives it its list.
fn may_be_skipped(resolver: Resolver, instance: &StepInstance, context: &Value) -> bool {
    let may_be_false = |when: &Located<String>| {
        // An instance only exists once a `when` that is the same for all has held.
        if instance.item.is_some() {
            return !instance.is_added() && reads(when, "item");
        }
        let templates = &resolver.definition.loaded.templates;
        reads(when, "steps")
            || !templates
                .expression(when, context)
                .is_ok_and(|value| value.is_true())
    };
    let may_give_no_list =
        |step: &Rc<PlannedStep>| step.keys.when.is_set() && step.gives_list_of(&instance.step.id);
    instance
        .keys()
        .when
        .get()
        .is_some_and(|when| may_be_false(&when.0))
        || (instance.kind() == Kind::FanOut && instance.plan().steps.values().any(may_give_no_list))
}
