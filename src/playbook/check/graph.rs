//! The order of a playbook's steps: needs, cycles, and what lies upstream.

use crate::document::Diagnostics;
use crate::model::{Located, Problem, find_cycle, reversed};
use crate::playbook::keys::{PlaybookKeys, StepKeys};
use indexmap::{IndexMap, IndexSet};
use std::collections::HashMap;

type Steps = IndexMap<String, Located<StepKeys>>;

const MAX_CYCLES: usize = 20;

/// The needs among a playbook's steps, which are identified by their position.
pub struct Graph {
    needs: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
    /// For each step that has been asked about, whether each other step is downstream of it.
    downstream: HashMap<usize, Vec<bool>>,
    /// Whether each step is an agent's or comes after one.
    after_agent: Vec<bool>,
}

fn written_needs(step: &StepKeys) -> impl Iterator<Item = &Located<String>> {
    step.needs.items().iter().chain(step.continues.located())
}

fn reached(edges: &[Vec<usize>], mut pending: Vec<usize>) -> Vec<bool> {
    let mut reached = vec![false; edges.len()];
    while let Some(step) = pending.pop() {
        if !std::mem::replace(&mut reached[step], true) {
            pending.extend(&edges[step]);
        }
    }
    reached
}

impl Graph {
    pub fn new(steps: &Steps, diagnostics: &mut Diagnostics) -> Self {
        let mut position = |need: &Located<String>| {
            let found = steps.get_index_of(&need.value);
            if found.is_none() {
                diagnostics.unknown(&need.span, "step", need, steps.keys().map(String::as_str));
            }
            found
        };
        let distinct = |step: &Located<StepKeys>| {
            written_needs(step)
                .filter_map(&mut position)
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect()
        };
        let needs: Vec<Vec<usize>> = steps.values().map(distinct).collect();
        report_cycles(steps, needs.clone(), diagnostics);

        let dependents = reversed(&needs);
        let may_be_agents = |&position: &usize| {
            let step = &steps[position];
            step.role.is_set() || step.roles.is_set() || step.playbook.is_set() || step.has_judge()
        };
        let after_agent = reached(
            &dependents,
            (0..steps.len()).filter(may_be_agents).collect(),
        );
        Self {
            needs,
            dependents,
            downstream: HashMap::new(),
            after_agent,
        }
    }

    pub fn need_names(&self, step: usize, steps: &Steps) -> Vec<String> {
        self.needs[step]
            .iter()
            .filter_map(|&need| Some(steps.get_index(need)?.0.clone()))
            .collect()
    }

    pub fn is_upstream(&mut self, earlier: usize, later: usize) -> bool {
        if self.needs[later].contains(&earlier) {
            return true;
        }
        let find = || reached(&self.dependents, self.dependents[earlier].clone());
        let downstream = self.downstream.entry(earlier).or_insert_with(find);
        downstream[later]
    }

    /// For each step, whether it is one of `steps` or comes after one.
    pub fn downstream_of(&self, steps: Vec<usize>) -> Vec<bool> {
        reached(&self.dependents, steps)
    }

    /// For each step, whether it comes before one of `steps`.
    pub fn upstream_of(&self, steps: Vec<usize>) -> Vec<bool> {
        reached(
            &self.needs,
            steps
                .into_iter()
                .flat_map(|step| self.needs[step].clone())
                .collect(),
        )
    }

    /// Whether an agent's words may be in the step's answer.
    pub fn follows_an_agent(&self, step: usize) -> bool {
        self.after_agent[step]
    }

    pub fn check_references(&mut self, step: usize, steps: &Steps, diagnostics: &mut Diagnostics) {
        let keys = &steps[step];
        let revised = keys.revise.located().map(|name| ("revise", name));
        for (key, name) in revised
            .into_iter()
            .chain(keys.show.items().iter().map(|name| ("show", name)))
        {
            match steps.get_index_of(&name.value) {
                None => {
                    diagnostics.unknown(&name.span, "step", name, steps.keys().map(String::as_str))
                }
                Some(target) if !self.is_upstream(target, step) => {
                    let problem = Problem::new(format!(
                        "`{key}` names `{}`, which is not upstream of this step",
                        name.value
                    ));
                    let help = if target == step {
                        "name an earlier step".into()
                    } else {
                        format!(
                            "add \"{}\" to `needs`, or name a step that this one needs",
                            name.value
                        )
                    };
                    diagnostics.error(&name.span, problem.help(help));
                }
                Some(_) => {}
            }
        }
        if let Some(name) = keys.continues.located()
            && steps
                .get(&name.value)
                .is_some_and(|source| !source.role.is_set() || source.for_each.is_set())
        {
            let problem = Problem::new(format!(
                "`{}` has no single agent conversation to continue",
                name.value
            ));
            diagnostics.error(
                &name.span,
                problem.help("name a step with a `role` and no `for_each`, or use `needs`"),
            );
        }
    }
}

fn report_cycles(steps: &Steps, mut needs: Vec<Vec<usize>>, diagnostics: &mut Diagnostics) {
    for _ in 0..MAX_CYCLES {
        let Some(cycle) = find_cycle(&needs) else {
            return;
        };
        let names: Vec<&str> = cycle
            .iter()
            .filter_map(|&step| Some(steps.get_index(step)?.0.as_str()))
            .collect();
        let from = cycle[0];
        let to = cycle[1];
        let span = written_needs(&steps[from])
            .find(|need| need.value == names[1])
            .map_or(&steps[from].span, |need| &need.span);
        let path = if names.len() > 30 {
            format!("{} → … → {}", names[..20].join(" → "), names[0])
        } else {
            names.join(" → ")
        };
        let problem = Problem::new(format!("steps need each other in a cycle: {path}"));
        diagnostics.error(
            span,
            problem.help("remove one of these needs; `revise` sends work back to an earlier step"),
        );
        needs[from].retain(|&need| need != to);
    }
}

/// What the checks of one playbook share: its keys, its steps and the order among them.
pub struct Outline<'a> {
    pub keys: &'a PlaybookKeys,
    pub steps: &'a IndexMap<String, Located<StepKeys>>,
    pub graph: Graph,
    /// Whether the playbook's task and inputs may be an agent's words.
    pub has_agent_inputs: bool,
    pub uses_task: bool,
}
