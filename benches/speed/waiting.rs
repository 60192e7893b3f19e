use crate::bench::{Bench, row};
use std::time::Duration;

pub fn cpu() {
    let agent = "roles.r = {}\nsteps.a = { role = 'r', prompt = 'Go', env.WORK = 'sleep 60' }";
    for (what, playbook, event) in [
        ("at a gate", "steps.a.gate = 'Go?'", "asked"),
        ("on a silent agent", agent, "placed"),
    ] {
        let bench = Bench::new();
        bench.write("job.toml", playbook);
        let running = bench.run_until(event, &[]);
        std::thread::sleep(Duration::from_millis(500));
        let nanoseconds = || -> u64 {
            let threads = running
                .processes()
                .into_iter()
                .flat_map(|process| process.join("task").read_dir().unwrap().flatten());
            threads
                .filter_map(|thread| {
                    std::fs::read_to_string(thread.path().join("schedstat"))
                        .ok()?
                        .split(' ')
                        .next()?
                        .parse::<u64>()
                        .ok()
                })
                .sum()
        };
        let before = nanoseconds();
        assert!(before > 0, "the kernel does not count CPU time");
        std::thread::sleep(Duration::from_secs(5));
        let used = nanoseconds().saturating_sub(before) as f64 / 1e6;
        row(
            [
                &format!("CPU time in five seconds {what}"),
                &format!("{used:.1} ms"),
                "",
                "",
                "none measurable",
            ],
            used < 1.0,
        );
    }
}
