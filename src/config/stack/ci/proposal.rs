//! Chooses among CI's commands, and joins them with the checks that the project's files tell.

use super::super::folder::Folder;
use super::super::node;
use super::super::reading::shell::has_word;
use super::super::reading::{Aim, purpose_of};
use super::command::{CiCommand, commands};
use super::job::Job;
use super::{github, gitlab, yaml};
use indexmap::IndexSet;
use std::collections::BTreeSet;
use std::path::Path;

const WORKFLOWS: &str = ".github/workflows";
const PIPELINE: &str = ".gitlab-ci.yml";

/// An aim, and the folder that it holds for.
type Goal = (Aim, String);

/// What `flow init` makes of a project's CI. It runs nothing.
pub struct Proposal {
    root: Folder,
    discovered: Vec<String>,
    /// Each goal comes with the commands that reach it together.
    chosen: Vec<(Goal, Vec<String>)>,
    /// These sentences say what was passed over, and why.
    pub warnings: IndexSet<String>,
}

impl Proposal {
    pub fn of(root: &Path, discovered: &[String]) -> Self {
        let mut proposal = Self {
            root: Folder::at(root),
            discovered: discovered.into(),
            chosen: Vec::new(),
            warnings: IndexSet::new(),
        };
        for (command, objection) in node::passed_over(&proposal.root) {
            proposal.leave_out(&command, objection.reason());
        }
        let mut jobs = proposal.jobs();
        jobs.sort_by_key(|job| {
            (
                job.is_side_job(),
                !has_word(&job.name, "test tests unit"),
                has_word(&job.name, "coverage"),
            )
        });
        let found = jobs.iter().map(|job| {
            let steps = job.steps.iter();
            (
                job,
                steps
                    .flat_map(|step| commands(&proposal.root, job, step))
                    .collect(),
            )
        });
        let found: Vec<(&Job, Vec<CiCommand>)> = found.collect();
        let all = found.iter().flat_map(|(_, commands)| commands);
        let goals: BTreeSet<&Goal> = all.flat_map(|command| &command.purpose.aims).collect();
        for goal in goals {
            proposal.choose(goal, &found);
        }
        proposal
    }

    fn jobs(&mut self) -> Vec<Job> {
        let names = self.root.join(WORKFLOWS).names().into_iter();
        let names = names.filter(|name| name.ends_with(".yml") || name.ends_with(".yaml"));
        let files = names.map(|name| format!("{WORKFLOWS}/{name}"));
        let mut jobs = Vec::new();
        for file in files.chain([PIPELINE.into()]) {
            match yaml::parse(&self.root.text(&file)) {
                Ok(pipeline) if file == PIPELINE => jobs.extend(gitlab::jobs(&file, &pipeline)),
                Ok(workflow) => jobs.extend(github::jobs(&file, &workflow)),
                Err(error) => _ = self.warnings.insert(format!("{file} is not read: {error}")),
            }
        }
        jobs
    }

    fn leave_out(&mut self, command: &str, reason: &str) {
        self.warnings.insert(format!(
            "`{command}` is left out of the checks, since {reason}"
        ));
    }

    fn goals_of<'a>(&self, commands: impl IntoIterator<Item = &'a String>) -> BTreeSet<Goal> {
        let commands = commands.into_iter();
        commands
            .flat_map(|command| purpose_of(&self.root, command).aims)
            .collect()
    }

    /// Takes the commands of the first job that reaches the goal. Other jobs mostly do the same on
    /// another system, or with another build tool.
    fn choose(&mut self, goal: &Goal, jobs: &[(&Job, Vec<CiCommand>)]) {
        if self.goals_of(&self.commands()).contains(goal) {
            return;
        }
        let is_tests = matches!(goal.0, Aim::Tests(_));
        let is_discovered = self.goals_of(&self.discovered).contains(goal);
        let mut refused = None;
        for (job, commands) in jobs {
            let mut reaching: Vec<&CiCommand> = commands
                .iter()
                .filter(|it| it.purpose.aims.contains(goal) && it.purpose.runs_tests() == is_tests)
                .collect();
            // Steps with conditions are mostly alternatives to each other.
            if reaching.iter().any(|it| !it.is_conditional) {
                reaching.retain(|it| !it.is_conditional);
            } else {
                reaching.sort_by_key(|it| it.refusal.is_some());
                reaching.truncate(1);
            }
            let is_partial = reaching.iter().any(|it| it.refusal.is_some())
                || reaching.iter().all(|it| it.is_narrow);
            refused = refused.or(reaching
                .iter()
                .find_map(|it| Some((it.text.clone(), it.refusal?))));
            reaching.retain(|it| it.refusal.is_none());
            // A part of the tests must not take the place of them all.
            if reaching.is_empty()
                || (is_tests && (is_partial || job.is_side_job()) && is_discovered)
            {
                continue;
            }
            // Commands that differ only in their flags try the same tests again.
            let mut seen = BTreeSet::new();
            reaching.retain(|it| {
                let words = it
                    .text
                    .split(' ')
                    .filter(|word| it.is_narrow || !word.starts_with('-') && !word.contains('='));
                seen.insert(words.collect::<Vec<_>>().join(" "))
            });
            let texts = reaching.iter().map(|it| it.text.clone());
            self.chosen.push((goal.clone(), texts.collect()));
            return;
        }
        if let Some((command, reason)) = refused.filter(|(it, _)| !self.discovered.contains(it)) {
            self.leave_out(&command, reason);
        }
    }

    /// Gives the commands to try.
    pub fn commands(&self) -> Vec<String> {
        let commands = self.chosen.iter().flat_map(|(_, commands)| commands);
        let commands: IndexSet<&String> = commands.collect();
        commands.into_iter().cloned().collect()
    }

    /// Gives the project's checks, once `passed` are known to work here. A discovered check stays
    /// unless those do all that it does.
    pub fn checks(&self, passed: &[String]) -> Vec<String> {
        let has_passed = |commands: &&Vec<String>| commands.iter().all(|it| passed.contains(it));
        let groups = self.chosen.iter().map(|(_, commands)| commands);
        let reached = self.goals_of(groups.filter(has_passed).flatten());
        let stays = |check: &&String| {
            let goals = self.goals_of([*check]);
            goals.is_empty() || !goals.is_subset(&reached) || passed.contains(check)
        };
        let checks: IndexSet<&String> =
            self.discovered.iter().filter(stays).chain(passed).collect();
        checks.into_iter().cloned().collect()
    }
}
