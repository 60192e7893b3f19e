//! Commands with `finally`, which clean up as the run ends. If the run is then resumed, the commands
//! that they cleaned up after are restored, which means that they are run again first.
//!
//! Both kinds go one step at a time while no other step is at work, so neither waits for a turn or
//! for a last check.

use super::{Graph, Phase, Step};
use crate::model::{Kind, RunStatus};
use anyhow::{Result, ensure};
use std::cmp::Reverse;
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finally {
    /// The `finally` steps, each after those that it needs.
    steps: Vec<Step>,
    closing: Option<Closing>,
    /// The `finally` steps that have run since the last restore.
    have_run: BTreeSet<Step>,
    /// Pairs of a `finally` step and one of its needs that must start again before it runs again.
    awaited: BTreeSet<(Step, Step)>,
    /// The commands that are being restored, in order.
    restoring: Vec<Step>,
}

/// The end of a run, while its `finally` steps are at work.
#[derive(Clone, Debug, PartialEq)]
struct Closing {
    /// How the other steps have ended.
    status: RunStatus,
    /// The `finally` steps to run, in order.
    steps: Vec<Step>,
}

/// These methods run the `finally` steps as the run ends.
impl Finally {
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.steps.iter().copied()
    }

    /// How the other steps have ended, while the `finally` steps have their turn.
    pub fn closing_status(&self) -> Option<RunStatus> {
        self.closing.as_ref().map(|closing| closing.status)
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    /// The `finally` steps that would run if the run ended now.
    pub fn due(&self, graph: &Graph) -> Vec<Step> {
        let mut due = Vec::new();
        for step in self.steps() {
            let has_started =
                |need: &Step| due.contains(need) || self.has_started(graph, *need, step);
            let is_skipped = |need: &Step| matches!(graph[*need].phase, Phase::Skipped(_));
            let needs = &graph[step].needs;
            let is_due = graph[step].phase == Phase::Pending
                && (needs.is_empty() || needs.iter().any(has_started))
                && needs.iter().all(|it| has_started(it) || is_skipped(it))
                && unpassed_gate_before(graph, step).is_none();
            if is_due {
                due.push(step);
            }
        }
        due
    }

    /// The step that keeps a `finally` step from running, although one of its needs has started.
    pub fn blocker(&self, graph: &Graph, step: Step) -> Option<Step> {
        let needs = || graph[step].needs.iter().copied();
        let has_started = |need: Step| self.has_started(graph, need, step);
        needs().find(|&need| has_started(need))?;
        unpassed_gate_before(graph, step)
            .or_else(|| needs().find(|&it| !has_started(it) && !graph[it].phase.is_settled()))
    }

    /// Whether `need` has started since the step `finally` last cleaned up after it.
    fn has_started(&self, graph: &Graph, need: Step, finally: Step) -> bool {
        let node = &graph[need];
        if node.spec.kind == Kind::Gate {
            return node.phase == Phase::Done;
        }
        if node.spec.finally && node.phase == Phase::Pending {
            return false;
        }
        let has_begun = node.attempt_count() > 0 || node.is_expanded();
        has_begun && !self.awaited.contains(&(finally, need))
    }

    /// How many `finally` steps have not ended. No other step waits for those.
    pub(super) fn unsettled_count(&self, graph: &Graph) -> usize {
        let steps = self.steps();
        steps.filter(|&it| !graph[it].phase.is_settled()).count()
    }

    /// The `finally` step whose turn it is.
    pub(super) fn closing_step(&self, graph: &Graph) -> Option<Step> {
        let mut steps = self.closing.as_ref()?.steps.iter().copied();
        steps.find(|&step| is_unfinished(graph, step))
    }

    /// Call this when the playbook's own steps have changed.
    pub(super) fn list_steps(&mut self, graph: &Graph) {
        self.steps = graph.children_of(None).to_vec();
        self.steps.retain(|&step| graph[step].spec.finally);
        self.steps.sort_by_key(|&it| Reverse(graph.priority(it)));
    }

    pub(super) fn note_start(&mut self, graph: &Graph, step: Step) {
        let parent = graph[step].parent;
        self.awaited
            .retain(|&(_, need)| need != step && Some(need) != parent);
        if graph[step].spec.finally {
            self.have_run.insert(step);
        }
    }

    /// Gives the `finally` steps their turn, now that the others have ended with `status`.
    pub(super) fn begin_closing(&mut self, graph: &mut Graph, status: RunStatus) -> Result<()> {
        ensure!(
            self.closing.is_none() && graph.is_idle(),
            "the run is not ready to close"
        );
        let steps = self.due(graph);
        for step in self.steps() {
            if steps.contains(&step) {
                graph.set_phase(step, Phase::Due);
            } else if status == RunStatus::Succeeded && graph[step].phase == Phase::Pending {
                graph.set_phase(step, Phase::Skipped("its needs have not started".into()));
            }
        }
        self.closing = Some(Closing { status, steps });
        Ok(())
    }

    /// Drops a `finally` step that flow could not carry through, as on a full disk, since it would
    /// only fail in the same way again.
    pub(super) fn drop_if_cut_short(&mut self, graph: &Graph, step: Step) {
        if graph[step].phase == Phase::Queued
            && let Some(closing) = &mut self.closing
        {
            closing.steps.retain(|&other| other != step);
        }
    }

    /// The `finally` steps that have not ended go back to waiting for the run's next end.
    pub(super) fn end_closing(&mut self, graph: &mut Graph) {
        self.closing = None;
        for step in self.steps() {
            if is_unfinished(graph, step) {
                graph.set_phase(step, Phase::Pending);
            }
        }
    }
}

/// These methods restore commands when the run goes on.
impl Finally {
    /// Whether the run goes on with its work after `finally` steps have had their turn.
    pub(super) fn must_restore(&self, graph: &Graph) -> bool {
        let has_had_turn =
            |it: Step| graph[it].phase != Phase::Pending || self.have_run.contains(&it);
        self.steps().any(has_had_turn) && graph.unsettled_roots() > self.unsettled_count(graph)
    }

    /// The commands that have ended, and that a `finally` step has since cleaned up after.
    pub fn commands_to_restore(&self, graph: &Graph) -> Vec<Step> {
        let have_run = self.steps().filter(|step| self.have_run.contains(step));
        let needs = have_run.flat_map(|step| &graph[step].needs);
        let instances =
            needs.flat_map(|need| match (graph[*need].spec.kind, &graph[*need].phase) {
                (Kind::FanOut, Phase::Skipped(_)) => &[],
                (Kind::FanOut, _) => &graph[*need].children[..],
                _ => std::slice::from_ref(need),
            });
        let is_ended_command = |&step: &Step| {
            let spec = &graph[step].spec;
            spec.kind == Kind::Command && !spec.finally && has_run_to_its_end(graph, step)
        };
        let commands: BTreeSet<Step> = instances.copied().filter(is_ended_command).collect();
        commands.into_iter().collect()
    }

    /// Call this once the `commands` and the `finally` steps have been reset.
    pub(super) fn begin_restoring(&mut self, graph: &Graph, commands: Vec<Step>) {
        self.restoring.retain(|&it| !graph[it].phase.is_settled());
        self.restoring.extend(commands);
        self.restoring.sort_by_key(|&step| {
            let root = graph[step].parent.unwrap_or(step);
            Reverse((graph.priority(root), graph.priority(step)))
        });
        for &step in &self.steps {
            if self.have_run.remove(&step) {
                self.awaited.retain(|&(finally, _)| finally != step);
                let needs = graph[step].needs.iter();
                let awaited = needs.filter(|&&need| !has_run_to_its_end(graph, need));
                self.awaited.extend(awaited.map(|&need| (step, need)));
            }
        }
    }

    pub(super) fn stop_restoring(&mut self, step: Step) {
        self.restoring.retain(|&other| other != step);
    }

    /// The command that is being restored now, which all other steps wait for.
    pub(super) fn restoring_step(&self, graph: &Graph) -> Option<Step> {
        let mut steps = self.restoring.iter().copied();
        steps.find(|&step| !graph[step].phase.is_settled())
    }

    /// Whether the step is only unsettled because it, or an instance of it, is being restored.
    pub(super) fn is_restoring(&self, graph: &Graph, step: Step) -> bool {
        let mut steps = self.restoring.iter();
        steps.any(|&other| other == step || graph[other].parent == Some(step))
    }
}

fn unpassed_gate_before(graph: &Graph, step: Step) -> Option<Step> {
    let mut before = graph.upstream(vec![step]).into_iter();
    before.find(|&earlier| graph.has_gate_ahead(earlier))
}

/// Whether the step has neither ended nor failed.
fn is_unfinished(graph: &Graph, step: Step) -> bool {
    !graph[step].phase.is_settled() && graph[step].phase != Phase::Blocked
}

fn has_run_to_its_end(graph: &Graph, step: Step) -> bool {
    matches!(graph[step].phase, Phase::Done | Phase::Tolerated)
}
