//! A property: criteria that passed in a worktree pass in the tree that the work landed in.
//!
//! Each step leaves a list of the files that it needs, and its criterion looks for them. Agents write
//! files that git ignores or not, change the rules, fail, and lean on what earlier steps have left.

use crate::support::Sandbox;
use fastrand::Rng;

const SEEDS: u64 = 8;
const RUNS: usize = 2;
const STEPS: usize = 3;
const ATTEMPTS: usize = 3;
const FILES: [&str; 7] = [
    "src/a",
    "src/b",
    "src/lib/c",
    "gen/d",
    "gen/deep/e",
    "f.log",
    "forced/g",
];
const RULES: [&str; 4] = ["lib/", "gen/", "*.log", "forced/"];

/// The files that one attempt needs, and its script.
fn attempt(rng: &mut Rng) -> String {
    let mut script = String::new();
    let mut needed = Vec::new();
    for _ in 0..rng.usize(1..4) {
        let (file, rule) = (
            FILES[rng.usize(..FILES.len())],
            RULES[rng.usize(..RULES.len())],
        );
        match rng.u8(..8) {
            0 => script += &format!("echo '{rule}' >> .gitignore\n"),
            1 => {
                script += &format!(
                    "rules=$(grep -vF '{rule}' .gitignore); echo \"$rules\" > .gitignore\n"
                )
            }
            2 => script += &format!("rm -f {file}\n"),
            3 => needed.push(file),
            _ => {
                script += &format!(
                    "mkdir -p $(dirname {file}); echo {} > {file}\n",
                    rng.u32(..)
                );
                needed.push(file);
            }
        }
    }
    script
        + &format!("echo {} > needs\n", needed.join(" "))
        + if rng.u8(..8) == 0 { "exit 1" } else { "" }
}

/// The criterion keeps what it saw, and a command after each step compares the checkout with that.
fn playbook() -> String {
    let step = |number: usize| {
        let needs = if number == 0 {
            String::new()
        } else {
            format!("needs = 'landed{}'", number - 1)
        };
        indoc::formatdoc! {r#"
            [steps.work{number}]
            {needs}
            role = "worker"
            prompt = "Go"
            on_failure = "continue"
            rework = {rework}
            accept = {{ run = "cksum needs $(cat needs) > $SANDBOX/saw" }}

            [steps.landed{number}]
            needs = "work{number}"
            when = "steps.work{number}.status == 'done'"
            run = "cksum needs $(cat needs) | cmp - $SANDBOX/saw"
        "#, rework = ATTEMPTS - 1}
    };
    (0..STEPS).map(step).collect()
}

#[test]
fn criteria_that_passed_in_a_worktree_pass_in_the_landed_tree() {
    let (mut landed, mut reworked, mut failed, mut set_aside) = (0, 0, 0, 0);
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let sandbox = Sandbox::new()
            .agent("sh $SANDBOX/$FLOW_STEP.$FLOW_ATTEMPT.sh")
            .job(&playbook())
            .file("forced/tracked", "")
            .git();
        sandbox.write(".gitignore", RULES.join("\n") + "\n");
        sandbox.write(FILES[rng.usize(2..FILES.len())], "the user's");
        for run in 0..RUNS {
            for (step, number) in
                (0..STEPS).flat_map(|step| (1..=ATTEMPTS).map(move |number| (step, number)))
            {
                sandbox.write(format!("../work{step}.{number}.sh"), attempt(&mut rng));
            }
            let outcome = sandbox.run(&["run", "job", &format!("run {run}")]);
            assert!(
                outcome.status.success(),
                "seed {seed}, run {run}: {outcome:?}"
            );
            let steps = sandbox.steps();
            let count = |start: &str, status: &str| {
                steps
                    .split(' ')
                    .filter(|step| step.starts_with(start) && step.contains(status))
                    .count()
            };
            landed += count("landed", ":done");
            reworked += count("work", ":done×");
            failed += count("work", ":failed");
            set_aside += outcome.stderr.matches("which git ignores").count();
        }
    }
    assert!(
        [landed, reworked, failed, set_aside]
            .iter()
            .all(|&cases| cases >= 4),
        "{landed} {reworked} {failed} {set_aside}"
    );
}
