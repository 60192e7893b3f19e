//! Every contender on every case: which trials are left, and a small pool that carries them out.

use super::case::Case;
use super::results::Results;
use super::score::Scores;
use super::shell::supervised;
use super::trial::{Setting, Trial};
use super::{Contender, Kit, Places, TrialResult};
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
/// Longer than a supervisor takes to end its tree.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Terms {
    pub repeats: u32,
    pub parallel: usize,
    pub budget: Option<f64>,
    /// For each install and check.
    pub timeout: Duration,
    pub retries_faults: bool,
}

pub struct Evaluation<'a> {
    setting: Setting<'a>,
    terms: Terms,
    contenders: &'a [Contender],
    /// In rounds, each of which has every contender on one case.
    trials: Vec<Trial<'a>>,
    results: RefCell<Results>,
    _locks: [std::fs::File; 2],
}

impl<'a> Evaluation<'a> {
    pub fn open(
        places: &'a Places,
        config: &'a Config,
        kit: Kit,
        cases: &'a [Case],
        contenders: &'a [Contender],
        terms: Terms,
    ) -> Result<Self> {
        let total = (cases.len() * contenders.len()).saturating_mul(terms.repeats as usize);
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
        let lock = places.lock()?;
        let (folder, trials_lock) = places.hold_trials()?;
        let mut trials = Vec::new();
        for repeat in 1..=terms.repeats {
            for case in cases {
                let round = contenders.iter();
                trials.extend(
                    round.map(|contender| Trial::new(case, contender, repeat, places, &folder)),
                );
            }
        }
        let setting = Setting {
            places,
            config,
            kit: Arc::new(kit),
            timeout: terms.timeout,
        };
        Ok(Self {
            setting,
            terms,
            contenders,
            trials,
            results: RefCell::new(Results::read(places)?),
            _locks: [lock, trials_lock],
        })
    }

    /// For each trial, its results so far. Only a fault can have another after it.
    fn history(&self) -> Vec<Vec<TrialResult>> {
        let mut by_key: HashMap<String, Vec<TrialResult>> = HashMap::new();
        for result in &self.results.borrow().lines {
            by_key
                .entry(result.key.clone())
                .or_default()
                .push(result.clone());
        }
        let trials = self.trials.iter();
        trials
            .map(|trial| by_key.remove(&trial.key).unwrap_or_default())
            .collect()
    }

    fn is_left(&self, results: &[TrialResult]) -> bool {
        results
            .last()
            .is_none_or(|last| self.terms.retries_faults && last.grade.is_fault())
    }

    pub fn total(&self) -> usize {
        self.trials.len()
    }

    pub fn left(&self) -> usize {
        self.history()
            .iter()
            .filter(|results| self.is_left(results))
            .count()
    }

    /// What is worth knowing before anything is spent.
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
        let outdated = self
            .trials
            .iter()
            .zip(self.history())
            .filter(is_outdated)
            .count();
        let mut warnings = results.warnings.clone();
        if outdated > 0 {
            warnings.push(format!(
                "{} will not be used, since the case, the playbook, its flags or the configuration has changed",
                count(outdated, "earlier result")
            ));
        }
        warnings
    }

    /// Carries out the trials that are left, until the budget is spent. `hear` is told of each
    /// result once it is stored.
    pub fn run(&self, hear: impl Fn(&TrialResult)) -> Result<()> {
        if self.trials.iter().any(Trial::has_begun) {
            end_survivors(&self.setting.places.owner());
        }
        supervised(self.setting.places, async |launcher| {
            self.run_left(launcher, &hear).await
        })
    }

    async fn run_left(&self, launcher: &Launcher, hear: &impl Fn(&TrialResult)) -> Result<()> {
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

        let recorded: Cell<f64> = Cell::new(
            history
                .iter()
                .flatten()
                .filter_map(|result| result.cost)
                .sum(),
        );
        let has_money = || {
            self.terms.budget.is_none_or(|budget| {
                let under_way: f64 = unfinished
                    .borrow()
                    .iter()
                    .map(|&index| self.trials[index].cost_so_far())
                    .sum();
                recorded.get() + under_way < budget
            })
        };
        let carry_out = async |index: usize| {
            let trial = &self.trials[index];
            unfinished.borrow_mut().insert(index);
            if let Some(result) = trial
                .carry_out(&self.setting, launcher, history[index].len())
                .await?
            {
                self.results.borrow_mut().add(result.clone())?;
                recorded.set(recorded.get() + result.cost.unwrap_or(0.0));
                unfinished.borrow_mut().remove(&index);
                hear(&result);
                trial.remove().await?;
            }
            anyhow::Ok(())
        };

        // After an error, the trials under way still end, since they are being paid for.
        let error = RefCell::new(None);
        stream::iter(left)
            .take_while(|_| future::ready(error.borrow().is_none() && has_money()))
            .map(&carry_out)
            .buffer_unordered(self.terms.parallel)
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
        let mut spent: f64 = history
            .iter()
            .flatten()
            .filter_map(|result| result.cost)
            .sum();
        let mut is_complete = history.iter().flatten().all(|result| result.cost_complete);
        for (trial, _) in self
            .trials
            .iter()
            .zip(&history)
            .filter(|(trial, own)| own.is_empty() && trial.has_begun())
        {
            spent += trial.cost_so_far();
            is_complete &= trial.cost_so_far() > 0.0;
        }
        let latest = history.into_iter().map(|mut results| results.pop());
        let names = self
            .contenders
            .iter()
            .map(|contender| contender.name.clone());
        let mut scores = Scores::new(&self.setting.places.name, names.collect(), latest.collect());
        scores.cost = (is_complete || spent > 0.0).then_some(spent.abs());
        scores.cost_complete = is_complete;

        match self.terms.budget {
            Some(budget) if scores.unfinished > 0 && spent >= budget => scores.notes.push(format!(
                "The budget of {} is spent. The same command with a larger one goes on.",
                dollars(budget)
            )),
            _ if scores.unfinished > 0 => scores.notes.push(
                "Some runs have not ended, as when they wait for a quota; their flow.log says why. The same command goes on with them.".into(),
            ),
            _ => {}
        }
        if self.terms.budget.is_some() && !is_complete {
            scores
                .notes
                .push("Some costs are unknown, and the budget could not count them.".into());
        }
        scores
    }
}

/// The processes of an eval that has just been killed may still be saving their runs.
fn end_survivors(owner: &str) {
    let started = Instant::now();
    while tree::is_any_marked(Mark::of(owner)) && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
    }
    tree::end_marked(Mark::of(owner));
}
