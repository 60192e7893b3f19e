//! The shape of a run: adding steps, and following the needs between them.

use super::{Phase, Place, State, Step, StepState};
use crate::model::{Kind, Reach, Spec};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Deeper than any playbook may nest, so it only stops a damaged journal.
const MAX_NESTING: usize = 64;

impl State {
    /// The step with this id, made if the run never had it.
    pub(super) fn enrol(&mut self, id: &str, parent: Option<Step>) -> Result<Step> {
        if let Some(&step) = self.by_id.get(id) {
            ensure!(self[step].parent == parent, "two steps are called `{id}`");
            return Ok(step);
        }
        ensure!(
            parent.is_none_or(|parent| self.ancestors(parent).count() < MAX_NESTING),
            "`{id}` is nested too deep"
        );
        Ok(self.push_node(id, parent))
    }

    pub(super) fn push_node(&mut self, id: &str, parent: Option<Step>) -> Step {
        let step = Step(self.nodes.len());
        let mut node = StepState::default();
        node.parent = parent;
        node.phase = Phase::Retired;
        id.clone_into(&mut node.spec.id);
        self.nodes.push(node);
        self.by_id.insert(id.to_owned(), step);
        step
    }

    /// Makes `specs` the children of `parent`. Steps that it already has keep their progress.
    pub(super) fn adopt(&mut self, parent: Option<Step>, specs: &[Spec]) -> Result<()> {
        self.nodes.reserve(specs.len());
        let steps = specs
            .iter()
            .map(|spec| self.enrol(&spec.id, parent))
            .collect::<Result<Vec<_>>>()?;
        let wanted: HashSet<Step> = steps.iter().copied().collect();
        ensure!(wanted.len() == steps.len(), "two steps have the same id");
        let sibling = |id: &String| self.find_ever(id).filter(|step| wanted.contains(step));
        let mut needs = Vec::with_capacity(specs.len());
        for spec in specs {
            let found: Option<Vec<Step>> = spec.needs.iter().map(sibling).collect();
            needs.push(found.context("a need is unknown")?);
        }

        let former = std::mem::replace(self.children_mut(parent), steps.clone());
        for &step in former.iter().chain(&steps) {
            self[step].dependents.clear();
        }
        for &step in former.iter().filter(|step| !wanted.contains(step)) {
            self.retire(step);
        }
        for ((&step, spec), needs) in steps.iter().zip(specs).zip(needs) {
            self.respecify(step, spec);
            self[step].needs = needs;
        }
        for &step in &steps {
            self.link(step);
        }
        self.rank(parent, &steps);
        if parent.is_none() {
            self.list_finally();
        }
        // A reload may put a new need, such as a gate, before work that has begun.
        let is_unmet =
            |need: &Step| !self[*need].phase.is_settled() && !self.is_being_restored(*need);
        let overtaken = steps.iter().filter(|&&step| {
            self[step].phase != Phase::Pending && self[step].needs.iter().any(is_unmet)
        });
        self.reset(overtaken.copied().collect(), true);
        for &step in &steps {
            self.release(step);
        }
        Ok(())
    }

    /// Gives a step its new spec. One that has begun keeps its terms.
    fn respecify(&mut self, step: Step, spec: &Spec) {
        let is_open_contest = self[step].is_open_contest();
        let unstarted = self[step].attempts.is_empty()
            && !is_open_contest
            && matches!(self[step].phase, Phase::Due | Phase::Queued);
        // An open gate asks anew, since a reload may have changed what its choices do.
        let is_open_gate =
            spec.gated && spec.kind == Kind::Gate && matches!(self[step].phase, Phase::Asking(_));
        if self[step].phase == Phase::Retired
            || self[step].spec.kind != spec.kind
            || self[step].spec.finally != spec.finally
            || unstarted
            || is_open_gate
        {
            self.clear(step);
            self.set_phase(step, Phase::Pending);
        }
        let node = &mut self[step];
        let former = std::mem::replace(&mut node.spec, spec.clone());
        if !matches!(node.phase, Phase::Pending | Phase::Blocked) {
            node.spec.terms = former.terms;
        }
        // Instances that have begun were made for a contest, or for none.
        if node.detail().expanded {
            node.spec.pick = former.pick;
        }
    }

    /// Adds one task to a fan-out, or under the agent step that asked for it.
    pub(super) fn add(&mut self, group: Step, spec: &Spec) -> Result<()> {
        // An added task may add another while its own adder waits for rework or for a person.
        ensure!(
            !self[group].phase.is_settled() && self[group].phase != Phase::Pending,
            "the step can take no task"
        );
        ensure!(
            self.find(&spec.id).is_none(),
            "two steps are called `{}`",
            spec.id
        );
        let siblings = spec.needs.iter().filter(|&need| need != self[group].id());
        let sibling = |id: &String| {
            self.find(id)
                .filter(|&need| self[need].parent == Some(group))
        };
        let needs = siblings
            .map(sibling)
            .collect::<Option<Vec<_>>>()
            .context("a need is unknown")?;
        let step = self.enrol(&spec.id, Some(group))?;
        self[group].children.push(step);
        let priority = self[group].priority;
        let node = &mut self[step];
        node.spec = spec.clone();
        node.needs = needs;
        node.priority = priority;
        self.tasks += 1;
        self.set_phase(step, Phase::Pending);
        self.link(step);
        self.release(step);
        Ok(())
    }

    fn children_mut(&mut self, parent: Option<Step>) -> &mut Vec<Step> {
        match parent {
            Some(parent) => &mut self[parent].children,
            None => &mut self.roots,
        }
    }

    pub(super) fn link(&mut self, step: Step) {
        let needs = self[step].needs.clone();
        self[step].unmet_needs = needs
            .iter()
            .filter(|&&need| !self[need].phase.is_settled())
            .count();
        for need in needs {
            self[need].dependents.push(step);
        }
    }

    /// Gives each step its priority, from the last steps backwards.
    pub(super) fn rank(&mut self, parent: Option<Step>, steps: &[Step]) {
        let base = parent.map_or(0, |parent| self[parent].priority);
        let mut unranked: HashMap<Step, usize> = steps
            .iter()
            .map(|&step| (step, self[step].dependents.len()))
            .collect();
        let mut ready: Vec<Step> = steps
            .iter()
            .copied()
            .filter(|&step| self[step].dependents.is_empty())
            .collect();
        while let Some(step) = ready.pop() {
            let priority = self[step]
                .dependents
                .iter()
                .map(|&dependent| self[dependent].priority + 1)
                .max();
            self.index(step, false);
            self[step].priority = priority.unwrap_or(base);
            self.index(step, true);
            for need in &self[step].needs {
                if let Some(count) = unranked.get_mut(need) {
                    *count -= 1;
                    if *count == 0 {
                        ready.push(*need);
                    }
                }
            }
        }
    }

    /// The steps that can be reached from `starts` along `edges`, `starts` included.
    fn closure(
        &self,
        mut starts: Vec<Step>,
        edges: impl Fn(&StepState) -> &[Step],
    ) -> BTreeSet<Step> {
        let mut reached = BTreeSet::new();
        while let Some(step) = starts.pop() {
            if reached.insert(step) {
                starts.extend(edges(&self[step]));
            }
        }
        reached
    }

    pub fn downstream(&self, starts: Vec<Step>) -> BTreeSet<Step> {
        self.closure(starts, |node| &node.dependents)
    }

    pub fn upstream(&self, starts: Vec<Step>) -> BTreeSet<Step> {
        self.closure(starts, |node| &node.needs)
    }

    /// Whether the graph lets another agent or writer run beside `step`, in the same place.
    pub fn may_share_repo(&self, step: Step, repo: Option<&str>) -> bool {
        let boundary = match self.place(step) {
            Place::Inside(group) => Some(group),
            Place::Repo(_) => None,
        };
        let levels = std::iter::once(step).chain(self.ancestors(step));
        levels
            .take_while(|&level| Some(level) != boundary)
            .any(|level| {
                let siblings = self[level]
                    .parent
                    .map_or(&self.roots, |parent| &self[parent].children);
                let before = self.upstream(vec![level]);
                let after = self.downstream(vec![level]);
                let mut beside = siblings
                    .iter()
                    .filter(|sibling| !before.contains(sibling) && !after.contains(sibling));
                beside.any(|&sibling| match self[sibling].spec.reach {
                    Reach::Nowhere => false,
                    Reach::InItsRepo => self[sibling].terms().repo.as_deref() == repo,
                    Reach::Anywhere => true,
                })
            })
    }
}
