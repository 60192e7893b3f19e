//! What measuring and landing add to a step that changes one file of 10,000.

use crate::bench::{Bench, compare, flow, ratio_row, seconds};

const WRITERS: usize = 11;

pub fn overhead() {
    let bench = Bench::new();
    (0..10_000).for_each(|file| {
        bench.write(
            &format!("src/{}/{file}.txt", file / 100),
            &format!("{file}\n").repeat(100),
        )
    });
    bench.commit();
    for (place, scope, most) in [
        ("in place", "", 5.0),
        ("in a reused worktree", "edit = 'src'", 12.0),
    ] {
        let run = |count: usize| {
            let step = |at: usize| {
                let needs = Vec::from_iter(at.checked_sub(1).map(|need| format!("s{need}")));
                format!(
                    "[steps.s{at}]\nrole = 'writer'\nprompt = 'Go'\nneeds = {needs:?}\n\
                     env.WORK = 'echo more >> src/0/{at}.txt'\n{scope}\n"
                )
            };
            bench.write(
                "job.toml",
                &("roles.writer.tools = 'edit'\n".to_owned()
                    + &(0..count).map(step).collect::<String>()),
            );
            bench.time(&[flow(), "run", "job.toml"])
        };
        let [one, all, status] = compare(
            5,
            [&|| run(1), &|| run(WRITERS), &|| {
                compare(5, [&|| bench.time(&["git", "status"])])[0]
            }],
        );
        ratio_row(
            &format!("Each further writer {place}, among 10,000 files"),
            (all - one) / (WRITERS - 1) as f64,
            "`git status`",
            status,
            most,
        );
        println!(
            "| A whole run with only the first | {} | | | | |",
            seconds(one)
        );
    }
}
