//! What flow adds to an agent that takes no time, in a large repo.

use crate::bench::{Bench, compare, flow, ratio_row, row, seconds};

const WRITERS: usize = 11;
pub const STATUS: &str = "`git status`";

/// Each playbook's name, its role's tools, and the step's other keys.
const READER: [&str; 3] = ["reader", "read", ""];
const IN_PLACE: [&str; 3] = ["in-place", "edit", ""];
const IN_WORKTREE: [&str; 3] = ["in-worktree", "edit", "edit = 'src'"];

pub fn repo(files: usize) -> Bench {
    let bench = Bench::new();
    for file in 0..files {
        let path = format!("src/{}/{file}.txt", file / 100);
        bench.write(&path, &format!("{file}\n").repeat(100));
    }
    bench.commit();
    bench
}

/// Writes a chain of `count` steps, of which a writer changes one file. Gives a way to time it.
fn chain<'a>(
    bench: &'a Bench,
    [name, tools, keys]: [&str; 3],
    count: usize,
) -> impl Fn() -> f64 + use<'a> {
    let mut playbook = format!("roles.agent.tools = '{tools}'\n");
    for at in 0..count {
        let needs = Vec::from_iter(at.checked_sub(1).map(|need| format!("s{need}")));
        let work = match tools {
            "edit" => format!("echo more >> src/0/{at}.txt"),
            _ => "echo Read".into(),
        };
        playbook += &format!(
            "[steps.s{at}]\nrole = 'agent'\nprompt = 'Go'\nneeds = {needs:?}\n\
             env.WORK = '{work}'\n{keys}\n"
        );
    }
    let file = format!("{name}-{count}.toml");
    bench.write(&file, &playbook);
    move || bench.time(&[flow(), "run", &file])
}

pub fn git_status(bench: &Bench) -> f64 {
    compare(3, [&|| bench.time(&["git", "status"])])[0]
}

pub fn whole_runs() {
    for (files, among, rounds) in [(10_000, "10,000", 21), (100_000, "100,000", 7)] {
        let bench = repo(files);
        let runs = [READER, IN_PLACE, IN_WORKTREE].map(|kind| chain(&bench, kind, 1));
        let [reader, in_place, in_worktree] = &runs;
        let first = reader();
        // It fills the worktree, and the next one finds all of it settled.
        in_worktree();
        in_worktree();
        bench.sh("sync");
        let status = || git_status(&bench);
        let [status, reader, in_place, in_worktree] =
            compare(rounds, [&status, reader, in_place, in_worktree]);
        for (step, time, most) in [
            ("a reader", reader, 6.0),
            ("a writer in place", in_place, 8.0),
            ("a writer in a warm worktree", in_worktree, 12.0),
        ] {
            let work = format!("A whole run of {step}, among {among} files");
            ratio_row(&work, time, STATUS, status, most);
        }
        println!(
            "| The first reader that such a repo ever has | {} | the same {} | {:.2}× | | |",
            seconds(first),
            seconds(status),
            first / status
        );

        let left = runs.map(|run| {
            bench.sh("rm -r .flow/runs");
            run();
            bench.bytes_under(".flow/runs")
        });
        let kilobytes = left.into_iter().max().unwrap() / 1000;
        let work = "The most that one of those runs leaves in the project";
        let figure = format!("{kilobytes} KB");
        row([work, &figure, "", "", "at most 250 KB"], kilobytes <= 250);
    }
}

pub fn further_writers() {
    let bench = repo(10_000);
    for (place, kind, most) in [
        ("in place", IN_PLACE, 5.0),
        ("in a reused worktree", IN_WORKTREE, 12.0),
    ] {
        let one = chain(&bench, kind, 1);
        let all = chain(&bench, kind, WRITERS);
        let [one, all, status] = compare(5, [&one, &all, &|| git_status(&bench)]);
        let work = format!("Each further writer {place}, among 10,000 files");
        let each = (all - one) / (WRITERS - 1) as f64;
        ratio_row(&work, each, STATUS, status, most);
    }
}
