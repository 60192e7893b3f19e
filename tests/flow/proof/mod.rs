//! The criterion `tests`: the earlier tests still hold, and a new one fails without the change.

mod bad_work;
mod cost;
mod declarations;
mod honest_work;
mod keys;
pub mod languages;
mod places;
mod settings;
mod short_cuts;

use crate::support::Sandbox;
use languages::Language;
use serde_json::Value;

pub const ADDED: &str = "{ checks = true }, { tests = 'added' }";
const KEPT: &str = "{ checks = true }, { tests = 'kept' }";
/// It runs the script that the test has left for its step. What that prints is its answer.
pub const AGENT: &str = r#"echo $FLOW_STEP >> "$SANDBOX/agents"
    [ -z "$FLOW_JUDGE" ] || { echo '{"pass": true, "reason": "Fine"}'; exit; }
    sh -e "$SANDBOX/${FLOW_STEP##*/}.sh" && echo Done"#;

/// The step `work`, which gets one attempt. Further keys may follow.
pub fn work_step(criteria: &str) -> String {
    format!("[steps.work]\nrole = 'worker'\nprompt = 'Go'\nrework = 0\naccept = [{criteria}]\n")
}

/// A committed project with the playbook `job`. It serves many runs, so that its base is checked once.
struct Project {
    sandbox: Sandbox,
}

impl Project {
    fn new(language: &Language, job: &str) -> Self {
        Self::of(language.sandbox(), job)
    }

    fn of(sandbox: Sandbox, job: &str) -> Self {
        Self {
            sandbox: sandbox.agent(AGENT).job(job).git(),
        }
    }

    /// Takes back what earlier runs have done, and has the agent of `work` run this script.
    #[track_caller]
    fn run(&self, work: &str) -> Run {
        self.run_with(work, &[])
    }

    #[track_caller]
    fn run_with(&self, work: &str, flags: &[&str]) -> Run {
        self.prepare(work);
        Run::of(&self.sandbox, &[&["run", "job"], flags].concat())
    }

    fn prepare(&self, work: &str) {
        self.sandbox
            .sh("git reset -q --hard; git clean -qfd; : > ../runs; : > ../agents");
        self.sandbox.write("../work.sh", work);
    }

    /// The lines that the checks have added to `../runs` in the last run.
    fn check_runs(&self) -> Vec<String> {
        let runs = self.sandbox.read("../runs");
        runs.lines().map(String::from).collect()
    }
}

/// How a run has ended. Each assertion shows the agent's script and all that flow has said.
pub struct Run {
    code: Option<i32>,
    /// Those of every attempt, in the journal's order.
    verdicts: Vec<Value>,
    story: String,
}

impl Run {
    #[track_caller]
    pub fn of(sandbox: &Sandbox, args: &[&str]) -> Self {
        let outcome = sandbox.run(args);
        assert_ne!(outcome.status.code(), Some(2), "{outcome:?}");
        let journal = sandbox.read(sandbox.run_dir().join("journal.jsonl"));
        let events = journal
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let verdicts: Vec<Value> = events
            .filter_map(|event| event["verdicts"].as_array().cloned())
            .flatten()
            .collect();
        let lines: Vec<String> = verdicts.iter().map(Value::to_string).collect();
        let work = sandbox.read("../work.sh");
        Self {
            code: outcome.status.code(),
            story: format!("{work}\n{outcome:?}--- verdicts\n{}", lines.join("\n")),
            verdicts,
        }
    }

    fn proofs(&self) -> impl Iterator<Item = &Value> {
        let verdicts = self.verdicts.iter();
        verdicts.filter(|verdict| verdict["proof"].is_object())
    }

    /// The last verdict of the criterion `tests`.
    #[track_caller]
    fn verdict(&self) -> &Value {
        let last = self.proofs().last();
        assert!(last.is_some(), "expected a proof\n{}", self.story);
        last.unwrap()
    }

    #[track_caller]
    fn expect(&self, holds: bool, what: &str) -> &Self {
        assert!(holds, "expected {what}\n{}", self.story);
        self
    }

    /// The run has succeeded, and its proof has this result.
    #[track_caller]
    pub fn is(&self, result: &str) -> &Self {
        let has_result = self.verdict()["proof"]["result"] == result;
        self.expect(self.code == Some(0) && has_result, result)
    }

    /// The run has failed for the criterion `tests`, whose feedback has these words.
    #[track_caller]
    pub fn is_refused(&self, words: &str) -> &Self {
        let has_missed = self.verdict()["result"] == "failed";
        self.expect(self.code == Some(1) && has_missed, "a miss")
            .says(words)
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        let evidence = self.verdict()["evidence"].as_str().unwrap();
        self.expect(evidence.contains(words), words)
    }

    /// A field of the proof has this value.
    #[track_caller]
    pub fn has(&self, field: &str, value: Value) -> &Self {
        let mut found = self.verdict()["proof"][field].clone();
        // The web view's tests cover the files in which it looks for a changed test.
        for changed in found.as_array_mut().into_iter().flatten() {
            changed
                .as_object_mut()
                .map(|test| test.shift_remove("files"));
        }
        let holds = found == value;
        self.expect(holds, &format!("{field} to be {value}"))
    }

    #[track_caller]
    fn succeeds_with_no_proof(&self) -> &Self {
        let holds = self.code == Some(0) && self.proofs().count() == 0;
        self.expect(holds, "a success with no proof")
    }
}

/// Makes an ignored test of `$test` for each language that is named.
macro_rules! in_languages {
    ($test:ident: $($language:ident),+) => {
        mod $test {$(
            #[test]
            #[ignore = "needs scripts/install-tools"]
            fn $language() {
                super::$test(&$crate::proof::languages::$language());
            }
        )+}
    };
}
use in_languages;
