//! The steps of a run, and the links between them.
//!
//! `phases.rs` moves a step from one phase to another. `groups.rs` answers questions about the steps
//! that hold other steps.

mod groups;
mod phases;

pub use groups::Destination;

use super::step::{Phase, Step, StepState};
use crate::model::{Kind, file_stem};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::{Index, IndexMut};

/// No playbook may nest this deep, so the limit only stops a damaged journal.
const MAX_NESTING: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    nodes: Vec<StepState>,
    /// Each step has the same index here as in `nodes`.
    links: Vec<Links>,
    by_id: HashMap<String, Step>,
    /// The ids that have a capital letter, in lower case.
    lowered_ids: HashSet<String>,
    /// This is the header's field of the same name.
    pub(super) numbers_twins: bool,
    roots: Vec<Step>,
    unsettled_roots: usize,
    step_count: usize,
    indexes: Indexes,
}

/// The steps in each phase that the scheduler looks at, so that it never walks them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Indexes {
    pub due: BTreeSet<Step>,
    /// The `playbook` steps that are ready to get their inner steps.
    pub unopened: BTreeSet<Step>,
    /// The other queued steps, with the highest priority first.
    pub queued: BTreeSet<(Reverse<u32>, Step)>,
    pub sleeping: BTreeSet<(Timestamp, Step)>,
    pub accepted: BTreeSet<Step>,
    pub asking: BTreeSet<Step>,
    pub blocked: BTreeSet<Step>,
    /// The gates and commands that are next, and must wait while a last check is due.
    pub needing_checks: BTreeSet<Step>,
    /// The steps with an attempt alive, even one that a redo has made pointless.
    pub live: BTreeSet<Step>,
    /// The steps that others may have to take turns with: running commands, and writers from their
    /// first attempt to their landing.
    pub turn_holders: BTreeSet<Step>,
}

/// What the graph works out about a step, so that no event has to walk all the steps.
#[derive(Clone, Debug, Default, PartialEq)]
struct Links {
    dependents: Vec<Step>,
    unmet_needs: usize,
    unsettled_children: usize,
    /// The length of the longest chain of steps that waits for this one.
    priority: u32,
}

impl Index<Step> for Graph {
    type Output = StepState;

    fn index(&self, step: Step) -> &StepState {
        &self.nodes[step.0]
    }
}

impl IndexMut<Step> for Graph {
    fn index_mut(&mut self, step: Step) -> &mut StepState {
        &mut self.nodes[step.0]
    }
}

/// These methods find steps and walk the graph.
impl Graph {
    pub fn find(&self, id: &str) -> Option<Step> {
        self.find_including_retired(id)
            .filter(|&step| self[step].phase != Phase::Retired)
    }

    pub fn find_including_retired(&self, id: &str) -> Option<Step> {
        self.by_id.get(id).copied()
    }

    /// A step's id as it stands in the names of files.
    pub fn file_stem(&self, step: Step) -> String {
        file_stem(self[step].id(), step.number(), self[step].is_twin)
    }

    /// Every step that the run ever had, retired ones too.
    pub fn all_steps(&self) -> impl Iterator<Item = Step> + use<> {
        (0..self.nodes.len()).map(Step)
    }

    /// How many steps the run has now, at any depth.
    pub fn step_count(&self) -> usize {
        self.step_count
    }

    /// The children of `parent`, or the playbook's own steps if that is `None`.
    pub(super) fn children_of(&self, parent: Option<Step>) -> &[Step] {
        parent.map_or(&self.roots, |parent| &self[parent].children)
    }

    /// Lists `steps` in their order, each followed by the steps inside it.
    pub fn with_descendants(&self, mut steps: Vec<Step>) -> Vec<Step> {
        steps.reverse();
        let mut listed = Vec::new();
        while let Some(step) = steps.pop() {
            listed.push(step);
            steps.extend(self[step].children.iter().rev());
        }
        listed
    }

    /// The steps around `step`, the nearest first.
    pub fn ancestors(&self, step: Step) -> impl Iterator<Item = Step> {
        std::iter::successors(self[step].parent, |&ancestor| self[ancestor].parent)
    }

    pub fn with_ancestors(&self, step: Step) -> impl Iterator<Item = Step> {
        std::iter::once(step).chain(self.ancestors(step))
    }

    pub(super) fn dependents(&self, step: Step) -> &[Step] {
        &self.links[step.0].dependents
    }

    pub(super) fn priority(&self, step: Step) -> u32 {
        self.links[step.0].priority
    }

    /// The `starts`, and every step that needs one of them, directly or not.
    pub fn downstream(&self, starts: Vec<Step>) -> BTreeSet<Step> {
        reachable(starts, |step| self.dependents(step))
    }

    /// The `starts`, and every step that one of them needs, directly or not.
    pub fn upstream(&self, starts: Vec<Step>) -> BTreeSet<Step> {
        reachable(starts, |step| &self[step].needs)
    }

    /// The step that `step` sends its work back to.
    pub fn revise_target(&self, step: Step) -> Option<Step> {
        let target = self.find(self[step].spec.revise.as_deref()?)?;
        (self[target].parent == self[step].parent).then_some(target)
    }

    /// For a failed step that has no agent to read a note, the step that it sends work back to.
    pub fn writer_behind(&self, step: Step) -> Option<Step> {
        let node = &self[step];
        let has_no_agent = matches!(node.spec.kind, Kind::Command | Kind::Check | Kind::Text);
        let fan_out = node.parent.filter(|&it| self[it].spec.kind == Kind::FanOut);
        let target = self.revise_target(fan_out.unwrap_or(step));
        target.filter(|_| has_no_agent && node.round.failure.is_some())
    }

    /// The step that the nearest gate before `step` revises, such as the plan that it carries out.
    pub fn plan_behind(&self, step: Step) -> Option<Step> {
        self.with_ancestors(step).find_map(|level| {
            let before = self.upstream(vec![level]).into_iter();
            let passed = before
                .filter(|&it| self[it].spec.kind == Kind::Gate && self[it].phase == Phase::Done);
            let targets = passed.filter_map(|gate| Some((gate, self.revise_target(gate)?)));
            let nearest = targets.min_by_key(|&(gate, _)| self.priority(gate));
            nearest.map(|(_, target)| target)
        })
    }
}

/// These methods change the graph's shape.
impl Graph {
    /// Gives the step with this id. If the run never had one, it is added as a retired step.
    pub(super) fn find_or_add(&mut self, id: &str, parent: Option<Step>) -> Result<Step> {
        if let Some(step) = self.find_including_retired(id) {
            ensure!(self[step].parent == parent, "two steps are called `{id}`");
            return Ok(step);
        }
        ensure!(
            parent.is_none_or(|parent| self.ancestors(parent).count() < MAX_NESTING),
            "`{id}` is nested too deep"
        );
        Ok(self.add_retired(id, parent))
    }

    pub(super) fn add_retired(&mut self, id: &str, parent: Option<Step>) -> Step {
        let step = Step(self.nodes.len());
        let lowered = id.to_lowercase();
        let is_twin = self.by_id.contains_key(&lowered) || self.lowered_ids.contains(&lowered);
        if lowered != id {
            self.lowered_ids.insert(lowered);
        }
        let mut node = StepState {
            is_twin: is_twin && self.numbers_twins,
            parent,
            phase: Phase::Retired,
            ..StepState::default()
        };
        id.clone_into(&mut node.spec.id);
        self.nodes.push(node);
        self.links.push(Links::default());
        self.by_id.insert(id.to_owned(), step);
        step
    }

    pub(super) fn reserve(&mut self, more_steps: usize) {
        self.nodes.reserve(more_steps);
        self.links.reserve(more_steps);
    }

    /// Gives the former children. Old and new children are unlinked until [`Self::link_siblings`].
    pub(super) fn replace_children(&mut self, parent: Option<Step>, steps: &[Step]) -> Vec<Step> {
        let children = match parent {
            Some(parent) => &mut self[parent].children,
            None => &mut self.roots,
        };
        let former = std::mem::replace(children, steps.into());
        for &step in former.iter().chain(steps) {
            self.forget_dependents(step);
        }
        former
    }

    pub(super) fn forget_dependents(&mut self, step: Step) {
        self.links[step.0].dependents.clear();
    }

    /// Call this once all the children of `parent` have their `needs`.
    pub(super) fn link_siblings(&mut self, parent: Option<Step>, steps: &[Step]) {
        for &step in steps {
            self.link(step);
        }
        self.prioritise(parent, steps);
    }

    /// Adds one more child to a `group` that is at work.
    pub(super) fn append_child(&mut self, group: Step, step: Step) {
        self[group].children.push(step);
        self.links[step.0].priority = self.priority(group);
        self.set_phase(step, Phase::Pending);
        self.link(step);
        self.advance_if_ready(step);
    }

    fn link(&mut self, step: Step) {
        let needs = self[step].needs.clone();
        let unmet = needs.iter().filter(|&&need| !self[need].phase.is_settled());
        self.links[step.0].unmet_needs = unmet.count();
        for need in needs {
            self.links[need.0].dependents.push(step);
        }
    }

    /// Gives each step its priority, from the last steps backwards.
    fn prioritise(&mut self, parent: Option<Step>, steps: &[Step]) {
        let lowest = parent.map_or(0, |parent| self.priority(parent));
        let mut dependents_left: HashMap<Step, usize> = steps
            .iter()
            .map(|&step| (step, self.dependents(step).len()))
            .collect();
        let mut ready = steps.to_vec();
        ready.retain(|&step| self.dependents(step).is_empty());
        while let Some(step) = ready.pop() {
            let dependents = self.dependents(step).iter();
            let priority = dependents.map(|&next| self.priority(next) + 1).max();
            self.set_indexed(step, false);
            self.links[step.0].priority = priority.unwrap_or(lowest);
            self.set_indexed(step, true);
            for need in &self[step].needs {
                if let Some(count) = dependents_left.get_mut(need) {
                    *count -= 1;
                    if *count == 0 {
                        ready.push(*need);
                    }
                }
            }
        }
    }
}

fn reachable<'a>(mut starts: Vec<Step>, edges: impl Fn(Step) -> &'a [Step]) -> BTreeSet<Step> {
    let mut reached = BTreeSet::new();
    while let Some(step) = starts.pop() {
        if reached.insert(step) {
            starts.extend(edges(step));
        }
    }
    reached
}
