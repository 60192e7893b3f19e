//! What one file of 300 MB costs a run.

use crate::bench::{Bench, flow, row, seconds};

/// Random, so that a copy cannot hide by being compressed.
const MAKE_FILE: &str = "head -c 300000000 /dev/urandom > large.bin";
const MAKE_TEXT: &str = "base64 /dev/urandom | head -c 300000000 > large.bin";
const FILE_BYTES: u64 = 300_000_000;

pub fn untouched() {
    let kinds = [
        ("tracked", "true", true),
        ("untracked", "true", false),
        (
            "in LFS",
            "git init -q; git lfs install; git lfs track large.bin",
            true,
        ),
    ];
    for (kind, prepare, is_committed) in kinds {
        let bench = Bench::new();
        bench.write(
            "job.toml",
            "roles.reader = {}\n\
             steps.read = { role = 'reader', prompt = 'Go', env.WORK = 'echo Read' }",
        );
        bench.sh(prepare);
        if is_committed {
            bench.sh(MAKE_FILE);
            bench.commit();
        } else {
            bench.commit();
            bench.sh(MAKE_FILE);
        }
        bench.time(&[flow(), "run", "job.toml"]);
        let megabytes = bench.bytes_under(".flow/runs") as f64 / 1e6;
        let work = format!("The run's folder after a reader beside a 300 MB file, {kind}");
        row(
            [&work, &format!("{megabytes:.2} MB"), "", "", "under 1 MB"],
            megabytes < 1.0,
        );
    }
}

pub fn appended() {
    let cases = [
        ("text file in place", MAKE_TEXT, ""),
        ("text file in a worktree", MAKE_TEXT, "edit = 'large.bin'"),
        ("binary file in a worktree", MAKE_FILE, "edit = 'large.bin'"),
    ];
    for (case, make, scope) in cases {
        let bench = Bench::new();
        let writer =
            format!("role = 'writer'\nprompt = 'Go'\nenv.WORK = 'echo x >> large.bin'\n{scope}");
        // The gate keeps flow alive, so that its peak can be read.
        let gate = "gate = 'Go?'\nneeds = ['append']";
        bench.write(
            "job.toml",
            &format!("roles.writer.tools = 'edit'\n[steps.append]\n{writer}\n[steps.hold]\n{gate}"),
        );
        bench.sh(make);
        bench.commit();
        let megabytes = bench.run_until("asked", &[]).megabytes();
        assert_eq!(
            bench.path("large.bin").metadata().unwrap().len(),
            FILE_BYTES + 2
        );
        let work = format!("Peak memory to append to a 300 MB {case}, without git's own");
        row(
            [&work, &format!("{megabytes:.1} MB"), "", "", "under 100 MB"],
            megabytes < 100.0,
        );
    }
}

/// GNU time gives the peak of the largest process, be it flow or a git that flow started.
pub fn appended_with_git() {
    let bench = Bench::new();
    let writer = "role = 'writer'\nprompt = 'Go'\nenv.WORK = 'echo x >> large.bin'";
    bench.write(
        "job.toml",
        &format!("roles.writer.tools = 'edit'\n[steps.append]\n{writer}"),
    );
    bench.sh(MAKE_FILE);
    bench.commit();
    let time = bench.time(&[
        "time",
        "--format=%M",
        "--output=../peak",
        flow(),
        "run",
        "job.toml",
    ]);
    let kibibytes: f64 = std::fs::read_to_string(bench.path("../peak"))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    let megabytes = kibibytes * 1024.0 / 1e6;
    println!(
        "| Peak memory to append to a 300 MB binary file, with git's own \
         | {megabytes:.1} MB | | | | |"
    );
    println!("| That whole run | {} | | | | |", seconds(time));
}
