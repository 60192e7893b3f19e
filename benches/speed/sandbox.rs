//! What the sandbox adds to the start of a program.

use crate::bench::{Bench, compare, flow, row, seconds};

const STEPS: usize = 100;

pub fn start() {
    let bench = Bench::new();
    let steps: String = (0..STEPS)
        .map(|step| format!("steps.s{step}.run = 'true'\n"))
        .collect();
    bench.write("job.toml", &steps);
    bench.commit();
    let run = |flag| bench.time(&[flow(), "run", "job.toml", "-j", "1", flag]);
    let [inside, outside] = compare(7, [&|| run("--sandbox"), &|| run("--no-sandbox")]);
    let added = (inside - outside) / STEPS as f64;
    let work = "What the sandbox adds to each start";
    row(
        [work, &seconds(added), "", "", "at most 20 ms"],
        added <= 0.02,
    );
}
