//! What happens to a step between the end of its needs and its first attempt.

use super::{contest, spec, tasks, terms};
use crate::engine::{Destination, Phase, Step, editable};
use crate::folder::digest;
use crate::model::{
    Access, Editable, Event, Item, Kind, Located, Question, START_GATE, Spec, check_one_repo,
    check_step_count, choice,
};
use crate::resolve::Resolver;
use crate::resolve::agents::role;
use crate::resolve::instance::StepInstance;
use crate::resolve::names::context;
use crate::template::Renderer;
use crate::text::excerpt;
use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Map, Value as Json};

/// The events that skip the step, ask its question, give it its instances or give it its terms.
pub fn prepare(resolver: Resolver, step: Step) -> Result<Vec<Event>> {
    let events = work_out(resolver, step);
    let node = &resolver.state[step];
    let Some(failure) = resolver
        .state
        .pending_failure(step)
        .filter(|_| node.spec.kind == Kind::Gate)
    else {
        return events;
    };
    // The gate's texts may use answers that the failure has left out. It must ask all the same.
    let mut events = events.unwrap_or_else(|_| {
        vec![Event::Asked {
            step: node.id().into(),
            question: Question::approval("Go on?".into()),
        }]
    });
    if let Some(Event::Asked { question, .. }) = events.last_mut() {
        let cause = excerpt(&failure.reason, 200);
        question.text += &format!(" (The rest of its playbook is skipped, as {cause}.)");
        question.choices.retain(|choice| choice != choice::REVISE);
    }
    Ok(events)
}

/// Gives a `playbook` step its steps.
pub fn open(resolver: Resolver, step: Step) -> Result<Vec<Event>> {
    let instance = resolver.instance(step)?;
    let terms = resolver.state[step].terms();
    check_step_count(resolver.state.step_count() + instance.step.size() - 1)?;
    let context = context::value(resolver, &instance, &terms.repo)?;
    let with = with(resolver, &instance, resolver.renderer(&context))?;
    let steps = spec::of_playbook(resolver, &instance.inner(with.clone(), terms)?, &|_| true);
    Ok(vec![Event::Expanded {
        step: instance.id,
        steps,
        with,
    }])
}

/// The task and the inputs of an inner playbook.
pub fn with(
    resolver: Resolver,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Map<String, Json>> {
    let given = |name: &str| {
        let value = instance.keys().with.named(name);
        resolver.soften(value.map(|value| renderer.structure(value)).transpose())
    };
    let mut with = Map::new();
    for (name, input) in instance
        .step
        .inner
        .iter()
        .flat_map(|inner| inner.keys.inputs.entries())
    {
        let value = given(name)?
            .map(|value| input.accept(name, value))
            .transpose();
        let value = resolver.soften(value.map_err(Into::into))?;
        with.insert(
            name.clone(),
            value
                .or_else(|| input.default.get().cloned())
                .unwrap_or_default(),
        );
    }
    if let Some(task) =
        given("task")?.or_else(|| instance.playbook.with.as_ref()?.get("task").cloned())
    {
        with.insert(
            "task".into(),
            if task.is_string() {
                task
            } else {
                task.to_string().into()
            },
        );
    }
    Ok(with)
}

fn work_out(resolver: Resolver, step: Step) -> Result<Vec<Event>> {
    let state = resolver.state;
    let node = &state[step];
    let id = node.id().to_owned();
    if node.spec.item.is_none() && node.spec.name() == START_GATE {
        let text = format!("Start {}?", resolver.playbook(node.parent)?.plan.name);
        return Ok(vec![Event::Asked {
            step: id,
            question: Question::approval(text),
        }]);
    }

    let instance = resolver.instance(step)?;
    let outer_repo = &instance.playbook.repo;
    let mut context = context::value(resolver, &instance, outer_repo)?;
    if node.is_open_contest() {
        return Ok(vec![contest::prepare(
            resolver,
            step,
            &instance,
            resolver.renderer(&context),
        )?]);
    }
    if let Some(reason) = reason_to_skip(resolver, &instance, resolver.renderer(&context))? {
        return Ok(vec![Event::Skipped { step: id, reason }]);
    }
    if instance.kind() == Kind::FanOut {
        return Ok(vec![expand(
            resolver,
            &instance,
            resolver.renderer(&context),
        )?]);
    }

    let repo = terms::repo(resolver, &instance, resolver.renderer(&context))?;
    if let Some(name) = repo
        .name()
        .filter(|name| !state.header.repos.contains_key(*name))
    {
        tasks::check_known_repo(resolver, name)?;
        let reason = format!("the repo `{name}` cannot be reached");
        ensure!(
            !resolver.definition.plan().needs_its_repos(),
            "{reason}, and this run will not look for it again; \
             skip the step, and give that repo a new run"
        );
        let message = format!("{reason}, so {id} is skipped");
        return Ok(vec![
            Event::Warned { message },
            Event::Skipped { step: id, reason },
        ]);
    }
    if repo != *outer_repo {
        ensure!(
            !matches!(state.destination(step), Destination::Inside(_)),
            "a step cannot leave the repo of a `playbook` step that has `edit`; \
             remove one of the two keys"
        );
        context = context::value(resolver, &instance, &repo)?;
    }

    let renderer = resolver.renderer(&context);
    Ok(vec![match instance.kind() {
        Kind::Gate => Event::Asked {
            step: id,
            question: question(resolver, step, &instance, renderer)?,
        },
        _ => {
            let terms = Box::new(terms::of(resolver, &instance, renderer)?);
            if state.header.branch.is_none() && terms.access != Access::Read {
                resolver.facts(&repo).refuse_clone()?;
            }
            Event::Prepared { step: id, terms }
        }
    }])
}

fn reason_to_skip(
    resolver: Resolver,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Option<String>> {
    let kind = instance.kind();
    if let Some(when) = instance
        .keys()
        .when
        .get()
        .map(|when| &when.0)
        .filter(|_| !instance.is_added())
    {
        let is_for_each_item = kind == Kind::FanOut && spec::reads(when, "item");
        if !is_for_each_item
            && !renderer
                .templates
                .expression(when, renderer.context)?
                .is_true()
        {
            return Ok(Some(format!("`{}` is false", excerpt(when, 60))));
        }
    }
    Ok(match kind {
        Kind::FanOut => {
            let state = resolver.state;
            let feeder = instance
                .plan()
                .steps
                .values()
                .find(|step| step.gives_list_of(&instance.step.id));
            let feeder = feeder.and_then(|feeder| state.find(&instance.playbook.id_of(&feeder.id)));
            let skipped = feeder.filter(|&feeder| matches!(state[feeder].phase, Phase::Skipped(_)));
            skipped.map(|feeder| format!("{} gave no list", state[feeder].id()))
        }
        Kind::Agent => {
            let role = role::name(resolver, instance, renderer)?;
            let absent = role.filter(|role| !resolver.team(&instance.playbook).contains(role));
            absent.map(|role| format!("{role} is not on the team"))
        }
        _ => None,
    })
}

fn question(
    resolver: Resolver,
    gate: Step,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Question> {
    let keys = instance.keys();
    let own = renderer.list(&keys.choices)?.unwrap_or_default();
    if let Some(taken) = own
        .iter()
        .find(|own| [choice::REVISE, choice::STOP, ""].contains(&own.trim()))
    {
        bail!("`{taken}` cannot be one of a gate's own choices");
    }
    let shown = keys
        .show
        .values()
        .unwrap_or_else(|| instance.step.needs.clone());
    let show: Vec<String> = shown
        .iter()
        .map(|name| instance.playbook.id_of(name))
        .collect();
    let may_revise = resolver.state[gate].spec.revise.is_some();
    Ok(Question {
        text: renderer.text(&keys.gate)?.unwrap_or_default(),
        choices: Question::gate_choices(own, may_revise),
        editable: editable(resolver, gate, &show),
        show,
        optional: renderer.one(&keys.optional)?.unwrap_or_default(),
    })
}

/// The shown answers that a person may edit. A file that cannot be read is not offered, and the
/// gate says why instead.
fn editable(resolver: Resolver, gate: Step, shown: &[String]) -> Vec<Editable> {
    let state = resolver.state;
    let offer = |step: Step| {
        let content = resolver
            .folder()
            .read(&state[step].round.answer.as_ref()?.file)
            .ok()?;
        Some(Editable {
            step: state[step].id().into(),
            digest: digest(&content),
        })
    };
    let steps = editable::to_offer(state, gate, shown);
    steps.into_iter().filter_map(offer).collect()
}

fn expand(resolver: Resolver, fan_out: &StepInstance, renderer: Renderer) -> Result<Event> {
    let specify = |instance: &StepInstance| {
        let needs = instance.task.needs.iter();
        spec::of(
            resolver,
            instance,
            needs
                .map(|need| format!("{}[{need}]", fan_out.id))
                .collect(),
        )
    };
    let steps: Vec<Spec> = instances(resolver, fan_out, renderer)?
        .iter()
        .map(specify)
        .collect();
    if fan_out.keys().pick.is_set() {
        check_one_repo(steps.iter().map(|step| &step.terms.repo))?;
    }
    Ok(Event::Expanded {
        step: fan_out.id.clone(),
        steps,
        with: Map::new(),
    })
}

/// Makes an instance for each item of a fan-out's list.
pub fn instances(
    resolver: Resolver,
    fan_out: &StepInstance,
    renderer: Renderer,
) -> Result<Vec<StepInstance>> {
    let list = match fan_out.keys().for_each.get() {
        Some(list) if let Some(expression) = list.as_str() => {
            let expression = Located {
                value: expression.into(),
                span: list.span.clone(),
            };
            serde_json::to_value(
                renderer
                    .templates
                    .expression(&expression, renderer.context)?,
            )?
        }
        Some(list) => renderer.structure(list)?,
        None => Json::Null,
    };
    let tasks = tasks::rules(resolver, &fan_out.step).read(&list);
    let tasks = tasks.map_err(|problem| anyhow!("bad `for_each` list: {problem}"))?;
    let values = list.as_array().into_iter().flatten();
    let instances = tasks.into_iter().zip(values).map(|(task, value)| {
        let item = Item {
            id: task.id.clone(),
            value: value.clone(),
            added: None,
        };
        fan_out.for_item(task, item)
    });
    Ok(instances.collect())
}
