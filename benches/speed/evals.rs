//! What a trial costs beyond its install, agent and checks.

use crate::bench::{Bench, compare, flow, row, seconds};

const FILES: usize = 1000;
const TRIALS: usize = 5;

const CASES: &str = "[[cases]]\nid = 'a'\ntask = 'Mend it'\nbase = 'HEAD^'\nreference = 'HEAD'\n\
                     tests = 'tests/new'\ncheck = 'grep -q mended src/0/0'\n";
const JOB: &str = "roles.worker.tools = ['edit']\n\
                   steps.a = { role = 'worker', prompt = '{{ task }}', env.WORK = 'echo mended | tee src/0/0' }\n";

pub fn trial() {
    let bench = Bench::new();
    for file in 0..FILES {
        let folder = if file % 5 == 4 { "tests" } else { "src" };
        bench.write(
            &format!("{folder}/{}/{file}", file / 50),
            &format!("Line of file {file}\n").repeat(100),
        );
    }
    bench.commit();
    bench.write("src/0/0", "mended\n");
    bench.write("tests/new", "");
    bench.commit();
    bench.write(".flow/evals/history.toml", CASES);
    bench.write(".flow/playbooks/job.toml", JOB);
    let repeats = TRIALS.to_string();
    let eval = || {
        bench.sh("rm -rf .flow/evals/results");
        let time = bench.time(&[
            flow(),
            "eval",
            "run",
            "--against=job",
            "--yes",
            "-j1",
            "--repeat",
            &repeats,
        ]);
        bench.sh("! grep -qv '\"grade\":\"resolved\"' .flow/evals/results/history/results.jsonl");
        time / TRIALS as f64
    };
    let [time] = compare(5, [&eval]);
    let work = "A trial of an eval, in a repo of 1,000 files";
    row([work, &seconds(time), "", "", "under 1 s"], time < 1.0);
}
