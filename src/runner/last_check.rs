//! Runs the project's checks on the tree that the work has landed in.

use super::attempt::{Attempt, Ending, Occasion};
use super::criteria::failure;
use super::trial::{Trial, check_label};
use super::{Runner, blocking};
use crate::engine::{Outcome, Phase, Place, Ruling, State, Step, Verdict};
use crate::text::some_of;
use crate::workspace::{Base, Change};
use anyhow::Result;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// The checkout as it was when a step began, which is what its criteria built on.
#[derive(Clone)]
pub struct Sighting {
    pub base: Arc<Base>,
    /// The run's count of commands then.
    pub commands: u64,
}

/// They end with the process. Without one, no change can be put down to the user.
#[derive(Default)]
pub struct Sightings {
    unlanded: RefCell<HashMap<Step, Sighting>>,
    /// By repo, that of the last work to reach it.
    latest: RefCell<HashMap<Option<String>, Sighting>>,
}

/// The paths at which the checkout differs from what the checks passed on, by who changed them.
#[derive(Default)]
struct Differences {
    user: BTreeSet<String>,
    /// Changed while a reader was at work that could have done it.
    reader: BTreeSet<String>,
    run: BTreeSet<String>,
    /// Changed while a command ran, whose changes are not measured.
    command: BTreeSet<String>,
}

impl Runner {
    pub(super) fn remember(&self, step: Step, sighting: Sighting) {
        let state = self.state();
        let (node, sightings) = (&state[step], &self.sightings);
        if node.terms().scope().is_none() || matches!(state.place(step), Place::Inside(_)) {
            return;
        }
        if node.terms().isolated {
            sightings.unlanded.borrow_mut().extend((!node.detail().kept.is_empty()).then_some((step, sighting)));
        } else if !node.detail().delivered.is_empty() {
            sightings.latest.borrow_mut().insert(node.terms().repo.clone(), sighting);
        }
    }

    pub(super) fn remember_landing(&self, step: Step) {
        if let Some(sighting) = self.sightings.unlanded.borrow_mut().remove(&step) {
            self.sightings.latest.borrow_mut().insert(self.state()[step].terms().repo.clone(), sighting);
        }
    }
}

impl Occasion<'_> {
    pub async fn check_landed_tree(&self) -> Result<Ending> {
        let runner = self.runner;
        let repo = runner.state()[self.step].terms().repo.clone();
        let checks = runner.facts(&repo).checks;
        // A check may write files of its own.
        let differences = self.differences(&repo).await?;

        let in_checkout = self.trial_as_voucher(&repo)?;
        let mut watch = in_checkout.watch().await?;
        let elsewhere = in_checkout.provide(true).await?;
        in_checkout.amend(&mut watch).await?;
        let trial = elsewhere.as_ref().unwrap_or(&in_checkout);
        let mut verdicts = Vec::new();
        for (position, check) in checks.iter().enumerate() {
            let mut verdict = trial.check(check, position + 1).await?;
            in_checkout.amend(&mut watch).await?;
            verdict.preexisting = verdict.result == Ruling::Failed && is_excused(&runner.state(), &repo, check);
            if verdict.result == Ruling::Failed && !verdict.preexisting {
                verdict.evidence += &self.explain(&repo, &differences, elsewhere.is_some());
            }
            verdicts.push(verdict);
        }
        elsewhere.map_or(Ok(()), Trial::finish)?;
        Ok(Ending { outcome: self.conclude(&verdicts, &differences)?, answer: None, verdicts })
    }

    /// The checks get the `env` and the `timeout` that they passed with.
    fn trial_as_voucher(&self, repo: &Option<String>) -> Result<Trial<'_>> {
        let root = self.runner.facts(repo).root;
        let voucher = self.runner.scene(|scene| {
            let voucher = scene.state.voucher(repo)?;
            // A reload may have taken the step out of the playbook.
            Some((scene.site(voucher).ok()?, scene.state[voucher].terms().clone()))
        });
        Ok(match voucher {
            Some((site, terms)) => Attempt::new(self, site, terms, root, None)?.trial(),
            None => Trial {
                occasion: self,
                repo: repo.clone(),
                root,
                launcher: self.launcher.clone(),
                worktree: None,
                env: self.flow_env(),
                timeout: Some(super::cast::TIMEOUT),
            },
        })
    }

    fn conclude(&self, verdicts: &[Verdict], differences: &Differences) -> Result<Outcome> {
        if self.launcher.is_cancelled() {
            return Ok(Outcome::Interrupted);
        }
        if verdicts.iter().all(|verdict| verdict.result == Ruling::Passed || verdict.preexisting) {
            return Ok(Outcome::Passed);
        }
        let is_failure = |ended: &(_, Outcome)| matches!(ended.1, Outcome::Failed(_));
        let has_failed =
            self.runner.state()[self.step].attempts.iter().filter_map(|attempt| attempt.ended.as_ref()).any(is_failure);
        let failure = failure(verdicts);
        if has_failed || differences.user.is_empty() || !differences.reader.is_empty() {
            return Ok(Outcome::Failed(failure));
        }
        let log = failure.log.map(|log| format!(" See {log}.")).unwrap_or_default();
        self.runner.warn(format!("with your own edits in the tree, the last check is {}.{log}", failure.reason))?;
        Ok(Outcome::Passed)
    }

    async fn differences(&self, repo: &Option<String>) -> Result<Differences> {
        let runner = self.runner;
        let mut differences = Differences::default();
        let sighting = runner.sightings.latest.borrow().get(repo).cloned();
        let (tree, base) = (runner.repo_tree(repo.clone()).await?, sighting.clone().map(|sighting| sighting.base));
        let changes = blocking(move || base.map_or_else(|| Ok(Vec::new()), |base| tree.changes_since(&base))).await?;

        let state = runner.state();
        let ended =
            |step: Step| state[step].attempts.last().and_then(|attempt| attempt.ended.as_ref()).map(|(at, _)| *at);
        let vouched = state.voucher(repo).and_then(ended);
        for (step, measure) in
            state.offences.iter().filter(|(step, _)| ended(*step).is_none_or(|at| Some(at) >= vouched))
        {
            if state[*step].terms().scope().is_none()
                && !state[*step].terms().isolated
                && state[*step].terms().repo == *repo
            {
                let paths = if measure.bystander { &mut differences.user } else { &mut differences.reader };
                paths.extend(measure.strayed.iter().cloned());
            }
        }
        let mut histories: HashMap<&str, Vec<&Change>> = HashMap::new();
        let deltas = state.ledger.iter().filter(|delta| delta.repo == *repo);
        deltas
            .clone()
            .flat_map(|delta| &delta.changes)
            .for_each(|change| histories.entry(&change.path).or_default().push(change));
        let own: BTreeSet<&str> = deltas
            .clone()
            .next_back()
            .iter()
            .flat_map(|delta| &delta.changes)
            .map(|change| change.path.as_str())
            .collect();
        // This check is the one command that may have started since.
        let has_had_command = sighting.is_some_and(|sighting| runner.commands.get() > sighting.commands + 1);
        for change in changes.into_iter().filter(|change| !differences.reader.contains(&change.path)) {
            match histories.get(change.path.as_str()).is_some_and(|history| comes_to(history, &change)) {
                true if own.contains(change.path.as_str()) => {}
                false if !has_had_command => _ = differences.user.insert(change.path),
                false => _ = differences.command.insert(change.path),
                true => _ = differences.run.insert(change.path),
            }
        }
        Ok(differences)
    }

    fn explain(&self, repo: &Option<String>, differences: &Differences, is_elsewhere: bool) -> String {
        let sighting = self.runner.sightings.latest.borrow().get(repo).cloned();
        let furnishings =
            sighting.as_ref().and_then(|sighting| sighting.base.furnishings.as_ref()).filter(|_| !is_elsewhere);
        let lacks = furnishings.iter().flat_map(|furnishings| furnishings.lacks.clone()).collect();
        let causes = [
            ("you have changed", &differences.user),
            ("a reader, or you meanwhile, changed", &differences.reader),
            ("a command, or you meanwhile, changed", &differences.command),
            ("other steps have changed", &differences.run),
            ("only the checkout has the ignored", &lacks),
        ];
        let causes = causes.into_iter().filter(|(_, paths)| !paths.is_empty());
        match causes.map(|(cause, paths)| format!("{cause} {}", some_of(paths))).collect::<Vec<_>>().join("; ") {
            causes if !causes.is_empty() => format!(" on the tree as it now stands. Since it passed, {causes}"),
            _ => " on the tree as it now stands. Its installed dependencies, its caches or its path may be the cause"
                .into(),
        }
    }
}

/// Whether the run's own changes to a file, with nobody's in between, come to `whole`.
fn comes_to(history: &[&Change], whole: &Change) -> bool {
    if whole.is_unkept() {
        return true;
    }
    let mut version = &whole.after;
    for change in history.iter().rev() {
        if change.after != *version {
            return false;
        }
        version = &change.before;
        if *version == whole.before {
            return true;
        }
    }
    false
}

/// A person has kept work that misses this check, which failed before the run too.
fn is_excused(state: &State, repo: &Option<String>, check: &str) -> bool {
    let nodes = state.history().map(|step| &state[step]).filter(|node| node.terms().repo == *repo);
    let mut verdicts = nodes.filter(|node| node.phase == Phase::Done).flat_map(|node| &node.verdicts);
    verdicts.any(|verdict| verdict.preexisting && verdict.criterion == check_label(check))
}
