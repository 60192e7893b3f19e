//! Scores and compares the contenders from the results of their trials. This is also the JSON
//! output.

use super::statistics::{holm, sign_test, wilson};
use super::{Grade, TrialResult};
use crate::model::ProofResult;
use crate::text::count;
use indexmap::IndexMap;
use serde::Serialize;

/// A difference is clear if its adjusted p-value is below this.
const SIGNIFICANCE_LEVEL: f64 = 0.05;

#[derive(Serialize)]
pub struct Scores {
    pub eval: String,
    pub contenders: Vec<Score>,
    pub comparisons: Vec<Comparison>,
    /// How many trials have no result yet.
    pub unfinished: usize,
    /// The cost of every trial, scored or not.
    pub cost: Option<f64>,
    pub cost_complete: bool,
    pub notes: Vec<String>,
    /// The trials that the scores rest on, including those that ended in a fault.
    pub trials: Vec<TrialResult>,
}

/// The score of one contender. A fault counts only in `faults`.
#[derive(Serialize)]
pub struct Score {
    pub name: String,
    pub cases: usize,
    pub tried: usize,
    pub resolved: usize,
    /// The mean, over the cases, of the share of their trials that it resolved.
    pub rate: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// How many of its runs succeeded, and so claimed to have done the task.
    pub claims: usize,
    pub false_claims: usize,
    pub proven: Claims,
    /// The runs whose proof has any other result. A run with no proof is in neither.
    pub unproven: Claims,
    pub cost: Option<f64>,
    pub cost_complete: bool,
    pub cost_per_resolved: Option<f64>,
    pub mean_seconds: Option<f64>,
    pub faults: Faults,
    /// The share of trials that the contender resolved, by case.
    #[serde(skip)]
    shares: IndexMap<String, f64>,
}

#[derive(Serialize)]
pub struct Claims {
    pub claims: usize,
    pub false_claims: usize,
}

#[derive(Serialize)]
pub struct Faults {
    pub provider: usize,
    pub install: usize,
    pub run: usize,
}

/// A comparison of two contenders, on the cases that both have tried.
#[derive(Serialize)]
pub struct Comparison {
    pub first: String,
    pub second: String,
    /// The number of cases in which the first did better.
    pub wins: usize,
    pub losses: usize,
    pub ties: usize,
    pub p: f64,
    pub p_adjusted: f64,
    /// The name of the better contender, or `None` if there is no clear difference.
    pub better: Option<String>,
}

impl Scores {
    /// `results` come in rounds of one for each of the `names`. Only whole rounds count, so that all
    /// contenders are scored on the same cases.
    pub(super) fn new(eval: &str, names: Vec<String>, results: Vec<Option<TrialResult>>) -> Self {
        let unfinished = results.iter().filter(|result| result.is_none()).count();
        let rounds = results.chunks(names.len());
        let whole = rounds.filter(|round| round.iter().all(Option::is_some));
        let mut trials: Vec<TrialResult> = whole.flatten().flatten().cloned().collect();
        // The same contender may have been spelt otherwise when its result was stored.
        for (trial, name) in trials.iter_mut().zip(names.iter().cycle()) {
            trial.contender.clone_from(name);
        }
        let contenders: Vec<Score> = names
            .into_iter()
            .map(|name| Score::new(name, &trials))
            .collect();
        Self {
            eval: eval.into(),
            comparisons: compare(&contenders),
            contenders,
            unfinished,
            cost: None,
            cost_complete: false,
            notes: notes(&trials, unfinished, results.len()),
            trials,
        }
    }
}

fn notes(trials: &[TrialResult], unfinished: usize, total: usize) -> Vec<String> {
    let mut notes = Vec::new();
    if trials.iter().any(|trial| trial.exposed) {
        notes.push(
            "An agent could have read the checkout, which holds the answers: no sandbox kept it out.".into(),
        );
    }
    if trials.iter().any(|trial| trial.repeat > 1) {
        notes.push(
            "Trials of one case are not independent, so the intervals and comparisons count cases."
                .into(),
        );
    }
    if let Some(first) = trials.iter().find(|trial| trial.grade.is_fault()) {
        notes.push(format!(
            "Faults are left out of the scores, and --retry-faults tries them again. The first, in {}: {}",
            first.case,
            first.reason.as_deref().unwrap_or_default()
        ));
    }
    if unfinished > 0 {
        notes.push(format!(
            "{unfinished} of {} had no result yet. A case only counts once every contender has tried it.",
            count(total, "trial")
        ));
    }
    notes
}

impl Score {
    fn new(name: String, trials: &[TrialResult]) -> Self {
        let own = || trials.iter().filter(|trial| trial.contender == name);
        let graded = |grade| own().filter(|trial| trial.grade == grade).count();
        let tried: Vec<&TrialResult> = own().filter(|trial| !trial.grade.is_fault()).collect();
        let mut by_case: IndexMap<String, Vec<f64>> = IndexMap::new();
        for trial in &tried {
            let point = f64::from(trial.grade == Grade::Resolved);
            by_case.entry(trial.case.clone()).or_default().push(point);
        }
        let share = |(case, points): (String, Vec<f64>)| Some((case, mean(points.into_iter())?));
        let shares: IndexMap<String, f64> = by_case.into_iter().filter_map(share).collect();
        let rate = mean(shares.values().copied());

        let resolved = graded(Grade::Resolved);
        let cost_complete = tried.iter().all(|trial| trial.cost_complete);
        let costs = tried.iter().filter_map(|trial| trial.cost);
        let known = costs.reduce(|a, b| a + b);
        // A run that has asked no agent is known to have cost nothing.
        let cost = known.or(cost_complete.then_some(0.0));
        let false_claims = tried.iter().filter(|trial| trial.is_false_claim()).count();
        let claims = |is_proven: bool| {
            let is_wanted = |result| (result == ProofResult::Proven) == is_proven;
            let trials = tried
                .iter()
                .filter(|trial| trial.proof.is_some_and(is_wanted));
            Claims {
                claims: trials.clone().filter(|trial| trial.is_claim()).count(),
                false_claims: trials.filter(|trial| trial.is_false_claim()).count(),
            }
        };
        Self {
            cases: shares.len(),
            tried: tried.len(),
            resolved,
            rate,
            interval: rate.map(|rate| wilson(rate, shares.len())),
            claims: tried.iter().filter(|trial| trial.is_claim()).count(),
            false_claims,
            proven: claims(true),
            unproven: claims(false),
            cost,
            cost_complete,
            cost_per_resolved: cost
                .filter(|_| resolved > 0)
                .map(|cost| cost / resolved as f64),
            mean_seconds: mean(tried.iter().map(|trial| trial.seconds)),
            faults: Faults {
                provider: graded(Grade::ProviderFault),
                install: graded(Grade::InstallFault),
                run: graded(Grade::RunFault),
            },
            shares,
            name: name.clone(),
        }
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = values.len();
    (count > 0).then(|| values.sum::<f64>() / count as f64)
}

fn compare(scores: &[Score]) -> Vec<Comparison> {
    let mut comparisons = Vec::new();
    for (index, first) in scores.iter().enumerate() {
        let later = scores[index + 1..].iter();
        comparisons.extend(later.map(|second| Comparison::new(first, second)));
    }
    let p_values: Vec<f64> = comparisons.iter().map(|pair| pair.p).collect();
    for (pair, adjusted) in comparisons.iter_mut().zip(holm(&p_values)) {
        let ahead = match pair.wins > pair.losses {
            true => &pair.first,
            false => &pair.second,
        };
        pair.better = (adjusted < SIGNIFICANCE_LEVEL).then(|| ahead.clone());
        pair.p_adjusted = adjusted;
    }
    comparisons
}

impl Comparison {
    fn new(first: &Score, second: &Score) -> Self {
        let lead = |(case, share): (&String, &f64)| Some(share - second.shares.get(case)?);
        let leads: Vec<f64> = first.shares.iter().filter_map(lead).collect();
        let wins = leads.iter().filter(|&&lead| lead > 0.0).count();
        let losses = leads.iter().filter(|&&lead| lead < 0.0).count();
        let p = sign_test(wins, losses);
        Self {
            first: first.name.clone(),
            second: second.name.clone(),
            wins,
            losses,
            ties: leads.len() - wins - losses,
            p,
            p_adjusted: p,
            better: None,
        }
    }
}
