//! Every contender on every case: which trials are left, and a small pool that carries them out.

use super::case::Case;
use super::results::Results;
use super::score::Scores;
use super::shell::supervised;
use super::trial::{Trial, TrialContext};
use super::{Contender, EvalPaths, ProjectFiles, TrialResult};
use crate::config::Config;
use crate::process::{Launcher, Mark, tree};
use crate::text::{count, dollars};
use anyhow::{Result, ensure};
use futures_util::{StreamExt, future, stream};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_TRIALS: usize = 100_000;
/// This wait is longer than a supervisor takes to end its process tree.
const SURVIVOR_WAIT: Duration = Duration::from_secs(10);

pub struct EvalOptions {
    pub repeats: u32,
    pub parallel: usize,
    pub budget: Option<f64>,
    /// The time limit of each install and check.
    pub timeout: Duration,
    pub retries_faults: bool,
}

pub struct Evaluation<'a> {
    context: TrialContext<'a>,
    options: EvalOptions,
    contenders: &'a [Contender],
    /// The trials in rounds. One round has every contender on one case.
    trials: Vec<Trial<'a>>,
    results: RefCell<Results>,
    _locks: [std::fs::File; 2],
}

impl<'a> Evaluation<'a> {
    pub fn open(
        paths: &'a EvalPaths,
        config: &'a Config,
        project_files: ProjectFiles,
        cases: &'a [Case],
        contenders: &'a [Contender],
        options: EvalOptions,
    ) -> Result<Self> {
        let total = (cases.len() * contenders.len()).saturating_mul(options.repeats as usize);
        ensure!(
            total <= MAX_TRIALS,
            "{total} trials are over the limit of {MAX_TRIALS}; lower --repeat"
        );
        let mut digests = HashSet::new();
        for contender in contenders {
            ensure!(
                digests.insert(&contender.digest),
                "`{}` is given twice; use --repeat for more trials of it",
                contender.name
            );
        }
        let lock = paths.lock()?;
        let (folder, trials_lock) = paths.hold_trials()?;
        let mut trials = Vec::new();
        for repeat in 1..=options.repeats {
            for case in cases {
                let round = contenders.iter();
                trials.extend(
                    round.map(|contender| Trial::new(case, contender, repeat, paths, &folder)),
                );
            }
        }
        let context = TrialContext {
            paths,
            config,
            project_files: Arc::new(project_files),
            timeout: options.timeout,
        };
        Ok(Self {
            context,
            options,
            contenders,
            trials,
            results: RefCell::new(Results::read(paths)?),
            _locks: [lock, trials_lock],
        })
    }

    /// The results so far of each trial. Only a fault can be followed by another result.
    fn history(&self) -> Vec<Vec<TrialResult>> {
        let mut by_key: HashMap<String, Vec<TrialResult>> = HashMap::new();
        for result in &self.results.borrow().lines {
            let earlier = by_key.entry(result.key.clone()).or_default();
            earlier.push(result.clone());
        }
        let trials = self.trials.iter();
        trials
            .map(|trial| by_key.remove(&trial.key).unwrap_or_default())
            .collect()
    }

    fn is_left(&self, results: &[TrialResult]) -> bool {
        results
            .last()
            .is_none_or(|last| self.options.retries_faults && last.grade.is_fault())
    }

    pub fn total(&self) -> usize {
        self.trials.len()
    }

    pub fn left(&self) -> usize {
        let history = self.history();
        history.iter().filter(|own| self.is_left(own)).count()
    }

    /// The warnings to show before anything is spent.
    pub fn warnings(&self) -> Vec<String> {
        let results = self.results.borrow();
        let recorded: HashSet<_> = results
            .lines
            .iter()
            .map(|line| (&line.case, &line.contender, line.repeat))
            .collect();
        let is_outdated = |(trial, own): &(&Trial, Vec<TrialResult>)| {
            own.is_empty()
                && recorded.contains(&(&trial.case.id, &trial.contender.name, trial.repeat))
        };
        let trials = self.trials.iter().zip(self.history());
        let outdated = trials.filter(is_outdated).count();
        let mut warnings = results.warnings.clone();
        if outdated > 0 {
            warnings.push(format!(
                "{} will not be used, since the case, the playbook, a template, a flag or the configuration has changed",
                count(outdated, "earlier result")
            ));
        }
        warnings
    }

    /// Carries out the trials that are left, until the budget is spent. `hear` is told of each
    /// result once it is stored.
    pub fn run(&self, on_result: impl Fn(&TrialResult)) -> Result<()> {
        if self.trials.iter().any(Trial::has_begun) {
            end_survivors(&self.context.paths.owner());
        }
        supervised(self.context.paths, async |launcher| {
            self.run_left(launcher, &on_result).await
        })
    }

    async fn run_left(&self, launcher: &Launcher, on_result: &impl Fn(&TrialResult)) -> Result<()> {
        let history = self.history();
        let mut left = Vec::new();
        let unfinished = RefCell::new(BTreeSet::new());
        for (index, trial) in self.trials.iter().enumerate() {
            let results = &history[index];
            let is_left = self.is_left(results);
            left.extend(is_left.then_some(index));
            if is_left && trial.has_begun() {
                unfinished.borrow_mut().insert(index);
            } else if trial.has_begun() {
                trial.remove().await?;
            }
        }

        let recorded: Cell<f64> = Cell::new(recorded_cost(&history));
        let has_money = || {
            self.options.budget.is_none_or(|budget| {
                let cost_of = |&index: &usize| self.trials[index].cost_so_far();
                let under_way: f64 = unfinished.borrow().iter().map(cost_of).sum();
                recorded.get() + under_way < budget
            })
        };
        let carry_out = async |index: usize| {
            let trial = &self.trials[index];
            unfinished.borrow_mut().insert(index);
            let tries = history[index].len();
            if let Some(result) = trial.carry_out(&self.context, launcher, tries).await? {
                self.results.borrow_mut().add(result.clone())?;
                recorded.set(recorded.get() + result.cost.unwrap_or(0.0));
                unfinished.borrow_mut().remove(&index);
                on_result(&result);
                trial.remove().await?;
            }
            anyhow::Ok(())
        };

        // After an error, the trials under way still end, since they are being paid for.
        let error = RefCell::new(None);
        stream::iter(left)
            .take_while(|_| future::ready(error.borrow().is_none() && has_money()))
            .map(&carry_out)
            .buffer_unordered(self.options.parallel)
            .for_each(|outcome| {
                if let Err(found) = outcome {
                    error.borrow_mut().get_or_insert(found);
                }
                future::ready(())
            })
            .await;
        error.into_inner().map_or(Ok(()), Err)
    }

    pub fn scores(&self) -> Scores {
        let history = self.history();
        let mut spent: f64 = recorded_cost(&history);
        let mut is_complete = history.iter().flatten().all(|result| result.cost_complete);
        let trials = self.trials.iter().zip(&history);
        for (trial, _) in trials.filter(|(trial, own)| own.is_empty() && trial.has_begun()) {
            spent += trial.cost_so_far();
            is_complete &= trial.cost_so_far() > 0.0;
        }
        let latest = history.into_iter().map(|mut results| results.pop());
        let names = self.contenders.iter().map(|one| one.name.clone());
        let mut scores = Scores::new(&self.context.paths.name, names.collect(), latest.collect());
        scores.cost = (is_complete || spent > 0.0).then_some(spent.abs());
        scores.cost_complete = is_complete;

        match self.options.budget {
            Some(budget) if scores.unfinished > 0 && spent >= budget => scores.notes.push(format!(
                "The budget of {} is spent. The same command with a larger one goes on.",
                dollars(budget)
            )),
            _ if scores.unfinished > 0 => scores.notes.push(
                "Some runs have not ended, as when they wait for a quota; their flow.log says why. The same command goes on with them.".into(),
            ),
            _ => {}
        }
        if self.options.budget.is_some() && !is_complete {
            scores
                .notes
                .push("Some costs are unknown, and the budget could not count them.".into());
        }
        scores
    }
}

fn recorded_cost(history: &[Vec<TrialResult>]) -> f64 {
    let results = history.iter().flatten();
    results.filter_map(|result| result.cost).sum()
}

/// Waits for the processes of a killed eval, which may still be saving their runs, and then kills
/// any that are left.
fn end_survivors(owner: &str) {
    let started = Instant::now();
    while tree::is_any_marked(Mark::of(owner)) && started.elapsed() < SURVIVOR_WAIT {
        std::thread::sleep(Duration::from_millis(50));
    }
    tree::end_marked(Mark::of(owner));
}
