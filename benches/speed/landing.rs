//! Whether flow still listens while it lands many files.

use crate::bench::{Bench, compare, flow, row, seconds};
use std::time::{Duration, Instant};

const JOB: &str = r#"
roles.writer.tools = "edit"
[steps.write]
role = "writer"
prompt = "Go"
edit = "made"
env.WORK = """until [ -s ~/listener ]; do sleep 0.1; done; mkdir made; \
  for file in $(seq 5000); do echo $file > made/$file; done"""

# A landing may be finished before flow ends. This step shows when the stop was heard:
# it is ended at once.
# It has a worktree, since nothing lands while a step works in the checkout.
[steps.listen]
role = "writer"
prompt = "Go"
edit = "other"
env.WORK = "echo $$ > ~/listener; exec sleep 600"
"#;

pub fn stop() {
    let [heard] = compare(3, [&time_to_hear]);
    row(
        [
            "`flow stop` is heard while 5,000 files land",
            &seconds(heard),
            "",
            "",
            "within 1 s",
        ],
        heard <= 1.0,
    );
}

fn time_to_hear() -> f64 {
    let bench = Bench::new();
    bench.write("job.toml", JOB);
    bench.commit();
    let _running = bench.run_until("landing", &[]);
    assert!(
        !bench.journal().contains("\"event\":\"landed\""),
        "the landing was over before the stop"
    );
    let listener = std::fs::read_to_string(bench.path("../listener")).unwrap();
    let listener = std::path::Path::new("/proc").join(listener.trim());
    assert!(listener.exists());

    let started = Instant::now();
    let mut stop = bench.command(&[flow(), "stop"]).spawn().unwrap();
    while listener.exists() {
        std::thread::sleep(Duration::from_millis(2));
    }
    let heard = started.elapsed().as_secs_f64();
    assert!(stop.wait().unwrap().success());
    heard
}
