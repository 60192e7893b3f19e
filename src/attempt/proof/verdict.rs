//! From what the trials have shown, and what agents have declared, to the verdict.

use super::change::RunChange;
use super::exceptions::{Exception, Loss, Settled, settle};
use super::findings::{Findings, names, quoted, some_names};
use super::trials::Trials;
use crate::attempt::checks::Passed;
use crate::attempt::{Attempt, CommandRunner};
use crate::model::{
    DecidedBy, Declaration, Demand, Proof, ProofResult, Ruling, TestsCriterion, Verdict,
};
use crate::test_files::Split;
use crate::text::excerpt;
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

const MOST_TESTS: usize = 100;
/// The feedback names at most this many exceptions.
const MOST_EXCEPTIONS: usize = 30;

const ONLY_A_PERSON: &str = "Here a declaration is not enough. Mend the work if you can. \
    If you cannot, only a person can keep it.";

/// Decides the criterion. `passed` is `None` if the checks are unknown or fail. `answer` is the agent's.
pub async fn prove(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    criterion: &TestsCriterion,
    mut change: RunChange,
    passed: Option<&Passed>,
    answer: &str,
) -> Verdict {
    let earlier = attempt.request.history.declarations.iter().cloned();
    let case = Case {
        attempt,
        criterion,
        declarations: earlier.chain(Declaration::all_in(answer)).collect(),
        blank: Proof {
            demand: criterion.demand,
            is_strict: criterion.is_strict,
            since: criterion.since.clone(),
            result: ProofResult::Unproven,
            finding: String::new(),
            tests: Vec::new(),
            changed_tests: Vec::new(),
            reason: None,
            cause: None,
            needs_person: false,
            about: change.about.clone(),
        },
    };
    let decided = case.decide(runner, &mut change, passed).await;
    case.verdict(decided.unwrap_or_else(|error| case.not_worked_out(&error)))
}

struct Case<'a> {
    attempt: &'a Attempt<'a>,
    criterion: &'a TestsCriterion,
    declarations: Vec<Declaration>,
    blank: Proof,
}

struct Decision {
    proof: Proof,
    /// What an agent must mend or declare.
    misses: Vec<String>,
    /// Whether it rests on a declaration, or on nothing.
    is_exception: bool,
    log: Option<String>,
}

impl Case<'_> {
    async fn decide(
        &self,
        runner: &CommandRunner,
        change: &mut RunChange,
        passed: Option<&Passed>,
    ) -> Result<Decision> {
        let attempt = self.attempt;
        if let Some(commit) = &self.criterion.since {
            change.widen_to(attempt, commit).await?;
        }
        if change.changes.is_empty() {
            return Ok(self.of_no_change());
        }
        let split = change.split(attempt).await?;
        Ok(match self.try_apart(runner, change, &split, passed).await {
            Ok(findings) => self.of_findings(findings, &split),
            Err(error) => self.of_files_alone(&split, &error),
        })
    }

    async fn try_apart(
        &self,
        runner: &CommandRunner,
        change: &RunChange,
        split: &Split,
        passed: Option<&Passed>,
    ) -> Result<Findings> {
        let attempt = self.attempt;
        ensure!(
            !attempt.request.tooling.checks.is_empty(),
            "no checks are known"
        );
        let passed = passed.context("the checks do not pass")?;
        let mut declarations = self.declarations.iter();
        let trials = Trials {
            attempt,
            runner,
            change,
            split,
            passed,
            expects_failures: declarations.any(|it| matches!(it, Declaration::TestChanged(_))),
        };
        Box::pin(trials.run(self.criterion.demand)).await
    }

    /// Even if no trial can run, a test that is plainly removed or skipped needs a declaration.
    fn of_files_alone(&self, split: &Split, error: &anyhow::Error) -> Decision {
        let exceptions = Exception::all_written(&split.edits);
        let settled = settle(&exceptions, &split.edits, &self.declarations);
        let mut decision = self.not_worked_out(error);
        decision.misses.extend(undeclared_exceptions(&settled));
        decision.proof.changed_tests = settled.changed_tests;
        decision
    }

    fn of_no_change(&self) -> Decision {
        let reason = self.declarations.iter().rev().find_map(|it| match it {
            Declaration::NoChange(reason) => Some(reason.clone()),
            _ => None,
        });
        let miss = "Nothing was changed.\n\nDo the work. If it needs no change, add this line to your \
                    answer:\n\n    NO CHANGE: the reason";
        Decision {
            misses: reason.is_none().then(|| miss.into()).into_iter().collect(),
            is_exception: true,
            log: None,
            proof: Proof {
                result: ProofResult::Unchanged,
                finding: "Nothing was changed.".into(),
                reason,
                ..self.blank.clone()
            },
        }
    }

    fn not_worked_out(&self, error: &anyhow::Error) -> Decision {
        let cause = excerpt(&format!("{error:#}"), 500);
        Decision {
            misses: Vec::new(),
            is_exception: true,
            log: None,
            proof: Proof {
                finding: format!("Unproven: {cause}."),
                cause: Some(cause),
                ..self.blank.clone()
            },
        }
    }

    fn of_findings(&self, findings: Findings, split: &Split) -> Decision {
        let settled = settle(&findings.exceptions, &split.edits, &self.declarations);
        let mut proof = self.blank.clone();
        let mut misses: Vec<String> = undeclared_exceptions(&settled).into_iter().collect();
        let mut is_exception = settled.has_declared;
        let needs_evidence = self.criterion.demand == Demand::Added && split.has_code();
        let earlier = findings.of_earlier_tests();
        (proof.result, proof.finding) = match &findings.evidence {
            _ if findings.has_no_tests => (
                ProofResult::Unproven,
                "Unproven: the project has no tests.".into(),
            ),
            Some(evidence) => {
                proof.tests = evidence
                    .tests
                    .iter()
                    .take(MOST_TESTS)
                    .map(|it| excerpt(it, 300))
                    .collect();
                let words = evidence.words(&self.attempt.request.tooling.checks);
                (ProofResult::Proven, format!("Proven: {words} {earlier}"))
            }
            None if needs_evidence => {
                proof.reason = self.declarations.iter().rev().find_map(|it| match it {
                    Declaration::NoTest(reason) => Some(reason.clone()),
                    _ => None,
                });
                is_exception = true;
                misses.extend(proof.reason.is_none().then(|| missing_test(&findings)));
                (
                    ProofResult::Unproven,
                    format!("Unproven: {}.", findings.of_missing_evidence()),
                )
            }
            None if findings.has_untried_tests => (
                ProofResult::Unproven,
                "Unproven: the earlier tests could not all be run as they were written.".into(),
            ),
            None => (ProofResult::Kept, earlier),
        };
        if !settled.undeclared.is_empty() {
            proof.result = ProofResult::Unproven;
            proof.finding = "Unproven: not all earlier tests hold as they were written.".into();
            proof.tests.clear();
        }
        Decision {
            log: findings
                .log
                .clone()
                .filter(|_| !settled.undeclared.is_empty()),
            proof: Proof {
                changed_tests: settled.changed_tests,
                ..proof
            },
            misses,
            is_exception,
        }
    }

    fn verdict(&self, decision: Decision) -> Verdict {
        let Decision {
            mut proof,
            misses,
            is_exception,
            log,
        } = decision;
        let criterion = self.criterion;
        let (ruling, evidence) = if criterion.only_reports && !misses.is_empty() {
            (Ruling::Unverified, proof.finding.clone())
        } else if !misses.is_empty() {
            (Ruling::Failed, misses.join("\n\n"))
        } else if criterion.is_strict && is_exception {
            proof.needs_person = true;
            (
                Ruling::Failed,
                format!("{} {ONLY_A_PERSON}", with_reasons(&proof)),
            )
        } else if proof.cause.is_some() {
            (Ruling::Unverified, proof.finding.clone())
        } else {
            (Ruling::Passed, with_reasons(&proof))
        };
        Verdict {
            log,
            proof: Some(Box::new(proof)),
            ..Verdict::new(&criterion.label, DecidedBy::Rule, ruling, evidence)
        }
    }
}

fn with_reasons(proof: &Proof) -> String {
    let mut words = proof.finding.clone();
    if let Some(reason) = &proof.reason {
        words += &format!(" The agent says: \"{reason}\".");
    }
    for changed in proof.changed_tests.iter().take(MOST_EXCEPTIONS) {
        let reason = changed.reason.as_deref().unwrap_or_default();
        words += &format!(" {} was changed: \"{reason}\".", quoted(&changed.test));
    }
    words
}

fn undeclared_exceptions(settled: &Settled) -> Option<String> {
    let first = settled.undeclared.first()?;
    let mut by_loss: IndexMap<Loss, Vec<String>> = IndexMap::new();
    for exception in &settled.undeclared {
        by_loss
            .entry(exception.loss)
            .or_default()
            .push(exception.shown_name());
    }
    let sentence = |(loss, tests): (&Loss, &Vec<String>)| {
        let words = loss.words()[usize::from(tests.len() > 1)];
        format!("{} {words}.", some_names(tests, MOST_EXCEPTIONS))
    };
    let words: Vec<String> = by_loss.iter().map(sentence).collect();
    Some(format!(
        "{}\n\nMend the work, so that the earlier tests run and pass as they were. If the task calls \
         for the change, add a line like this to your answer for each test, or for its file:\n\n    \
         TEST CHANGED: {}: the reason",
        words.join(" "),
        first.shown_name(),
    ))
}

fn missing_test(findings: &Findings) -> String {
    let tests = names(&findings.new_tests);
    let why = match findings.new_tests.len() {
        _ if findings.has_flaky_test => "A test is flaky, so it proves nothing.".into(),
        0 => "No new or changed test fails without the change.".into(),
        1 => format!("{tests} passes without the change too, so it proves nothing."),
        _ => format!("{tests} pass without the change too, so they prove nothing."),
    };
    format!(
        "{why}\n\nWrite a test that fails on the old code and passes on yours. If no test can show \
         the change, add this line to your answer:\n\n    NO TEST: the reason"
    )
}
