//! What flow itself spends on a proof, with tests that take no time.

use crate::agent_steps::repo;
use crate::bench::{Bench, compare, flow, row, seconds};

/// It changes the code and adds a test, so both trials run.
const WORK: &str = "echo 31 > src/tax; echo grep -q 31 src/tax >> tests/cart.sh";

/// The repo has code in `src/tax`, and a check that takes no time. They are not committed yet.
pub fn repo_with_a_check(files: usize) -> Bench {
    let bench = repo(files);
    let config = std::fs::read_to_string(bench.path(".flow/config.toml")).unwrap();
    bench.write(
        ".flow/config.toml",
        &format!("{config}project.checks = 'sh -e tests/cart.sh'\n"),
    );
    bench.write("src/tax", "30\n");
    bench.write("tests/cart.sh", "test -e src/tax\n");
    bench
}

pub fn own_share() {
    let bench = repo_with_a_check(10_000);
    for (file, criterion) in [
        ("with.toml", "tests = 'added'"),
        ("without.toml", "checks = true"),
    ] {
        let writer = format!("role = 'writer'\nprompt = 'Go'\nenv.WORK = '{WORK}'");
        bench.write(
            file,
            &format!("roles.writer.tools = 'edit'\n[steps.write]\n{writer}\naccept.{criterion}"),
        );
    }
    bench.commit();
    let time = |file: &str| {
        bench.sh("git checkout -q src/tax tests");
        bench.time(&[flow(), "run", file])
    };
    // The first run fills the check tree.
    time("with.toml");
    let [with, without] = compare(7, [&|| time("with.toml"), &|| time("without.toml")]);
    let added = with - without;
    let work = "What a proof adds to a run, among 10,000 files";
    row([work, &seconds(added), "", "", "under 1 s"], added < 1.0);
}
