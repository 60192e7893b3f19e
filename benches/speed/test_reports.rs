//! What it costs to read the names of many tests.

use crate::bench::{Bench, compare, row, seconds};

const TESTS: usize = 100_000;

/// A writer whose check puts a report in place, in which one test in a hundred has failed.
fn project(patterns: &str) -> Bench {
    let bench = Bench::new();
    let mut report = String::from("<testsuite>\n");
    for number in 0..TESTS {
        let class = number / 50;
        report += &format!(
            "<testcase classname='shop.orders.Cart{class}Test' name='adds_up_{number}' time='0.001'>"
        );
        if number % 100 == 0 {
            let stack = "at shop.orders.Cart.total(Cart.java:10)\n".repeat(50);
            report += &format!("<failure message='1 is not 2'>{stack}</failure>");
        }
        report += "</testcase>\n";
    }
    bench.write("../report.xml", &(report + "</testsuite>\n"));
    bench.write(".gitignore", "/report.xml\n");
    let config = std::fs::read_to_string(bench.path(".flow/config.toml")).unwrap();
    let check = format!("cp {} .", bench.path("../report.xml").display());
    bench.write(
        ".flow/config.toml",
        &format!("{config}[project]\nchecks = '{check}'\ntest_reports = {patterns}\n"),
    );
    let writer = "role = 'writer'\nprompt = 'Go'\nenv.WORK = 'echo x >> notes'";
    bench.write(
        "job.toml",
        &format!(
            "roles.writer.tools = 'edit'\n[steps.write]\n{writer}\naccept.checks = true\n\
             [steps.hold]\ngate = 'Go?'\nneeds = ['write']"
        ),
    );
    bench.commit();
    bench
}

pub fn large_report() {
    let (with, without) = (project("'report.xml'"), project("[]"));
    let time = |bench: &Bench| {
        let started = std::time::Instant::now();
        let _running = bench.run_until("asked", &[]);
        started.elapsed().as_secs_f64()
    };
    let [read, unread] = compare(5, [&|| time(&with), &|| time(&without)]);
    let added = read - unread;
    let work = "What reports of 100,000 tests add to a run";
    row([work, &seconds(added), "", "", "under 1 s"], added < 1.0);
    let megabytes = with.run_until("asked", &[]).megabytes();
    let peak = format!("{megabytes:.1} MB");
    row(
        ["That run's peak memory", &peak, "", "", "under 100 MB"],
        megabytes < 100.0,
    );
}
