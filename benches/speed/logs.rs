//! What it costs to print a long log.

use crate::bench::{Bench, compare, flow, ratio_row};

pub fn short_lines() {
    let bench = Bench::new();
    bench.write("job.toml", "steps.talk.run = 'yes | head -c 12000000'");
    bench.time(&[flow(), "run", "job.toml"]);
    let print = || bench.time(&["sh", "-c", r#""$0" logs | cat > ../printed"#, flow()]);
    let copy = || bench.time(&["sh", "-c", "cat .flow/runs/*/logs/*.log | cat > ../copied"]);
    let [own, theirs] = compare(11, [&print, &copy]);
    assert!(bench.path("../printed").metadata().unwrap().len() > 12_000_000);
    ratio_row(
        "`flow logs` of 12 MB in two-byte lines, into a pipe",
        own,
        "`cat`",
        theirs,
        2.0,
    );
}
