//! What starting costs, and what a step does.

use crate::bench::{Bench, compare, flow, ratio_row, row, seconds};

/// The same `true` steps for flow, ninja and rayspec.
fn steps(count: usize, is_chain: bool) -> Bench {
    let bench = Bench::new();
    let each = |line: fn(usize, String) -> String| -> String {
        (0..count)
            .map(|step| {
                line(
                    step,
                    if is_chain && step > 0 {
                        format!("s{}", step - 1)
                    } else {
                        String::new()
                    },
                )
            })
            .collect()
    };
    bench.write(
        "job.toml",
        &each(|step, need| {
            format!(
                "[steps.s{step}]\nrun = 'true'\nneeds = {:?}\n",
                Vec::from_iter(need.split_whitespace())
            )
        }),
    );
    bench.write(
        "build.ninja",
        &("rule step\n  command = true\n".to_owned()
            + &each(|step, need| format!("build s{step}: step {need}\n"))),
    );
    let workflow =
        each(|step, need| format!("  - {{ id: s{step}, shell: 'true', needs: [{need}] }}\n"));
    bench.write(
        ".rayspec/workflows/job.yaml",
        &format!("rayspec: 1\nname: job\nisolation: none\nsteps:\n{workflow}"),
    );
    bench
}

fn run(bench: &Bench) -> f64 {
    bench.time(&[flow(), "run", "job.toml", "-j", "2"])
}

pub fn start() {
    let bench = steps(6, true);
    let check = || bench.time(&[flow(), "check", "feature"]);
    let detect = || bench.time(&[flow(), "detect", "add CSV export"]);
    let [check, detect, ninja] = compare(201, [&check, &detect, &|| bench.time(&["ninja", "-n"])]);
    ratio_row(
        "`flow check feature`",
        check,
        "`ninja -n` on six tasks",
        ninja,
        2.0,
    );
    ratio_row("`flow detect`", detect, "the same", ninja, 2.0);
}

pub fn thousand() {
    for (shape, is_chain) in [("as a chain", true), ("side by side at `-j 2`", false)] {
        let bench = steps(1000, is_chain);
        let [flow, ninja] = compare(11, [&|| run(&bench), &|| bench.time(&["ninja", "-j2"])]);
        ratio_row(
            &format!("1,000 `true` steps {shape}"),
            flow,
            "ninja",
            ninja,
            if is_chain { 1.15 } else { 1.25 },
        );

        // A last gate holds the processes still to be measured.
        let needs: Vec<String> = (0..1000).map(|step| format!("s{step}")).collect();
        let playbook = std::fs::read_to_string(bench.path("job.toml")).unwrap();
        bench.write(
            "job.toml",
            &format!("{playbook}[steps.last]\ngate = 'End?'\nshow = []\nneeds = {needs:?}"),
        );
        let megabytes = bench.run_until("asked", &["-j", "2"]).megabytes();
        row(
            [
                "Their peak memory",
                &format!("{megabytes:.1} MB"),
                "",
                "",
                "under 25 MB",
            ],
            megabytes < 25.0,
        );
    }
}

pub fn beside_rayspec() {
    let bench = steps(100, true);
    let rayspec = concat!(env!("CARGO_MANIFEST_DIR"), "/target/rayspec/bin/rayspec");
    let [flow, rayspec] = compare(
        5,
        [&|| run(&bench), &|| bench.time(&[rayspec, "run", "job"])],
    );
    let cells = [
        seconds(flow),
        format!("rayspec {}", seconds(rayspec)),
        format!("{:.0}× faster", rayspec / flow),
    ];
    row(
        [
            "100 such steps",
            &cells[0],
            &cells[1],
            &cells[2],
            "at least 20× faster",
        ],
        rayspec / flow >= 20.0,
    );
}

pub fn scale() {
    let small = steps(1000, true);
    let large = steps(10_000, true);
    let [many, few] = compare(3, [&|| run(&large), &|| run(&small)]);
    ratio_row("10,000 such steps", many, "1,000 steps", few, 12.0);

    // With a last step that fails, `resume` has to load the whole run and start something.
    let playbook = std::fs::read_to_string(large.path("job.toml")).unwrap();
    large.write(
        "job.toml",
        &format!("{playbook}[steps.last]\nrun = 'false'\nneeds = 's9999'"),
    );
    let fail = |command: &[&str]| {
        let started = std::time::Instant::now();
        assert_eq!(large.command(command).status().unwrap().code(), Some(1));
        started.elapsed().as_secs_f64()
    };
    fail(&[flow(), "run", "job.toml"]);
    let times = compare(
        11,
        [&|| large.time(&[flow(), "status"]), &|| {
            fail(&[flow(), "resume"])
        }],
    );
    for (command, time) in ["status", "resume"].into_iter().zip(times) {
        row(
            [
                &format!("`flow {command}` of that run"),
                &seconds(time),
                "",
                "",
                "under 0.3 s",
            ],
            time < 0.3,
        );
    }
}
