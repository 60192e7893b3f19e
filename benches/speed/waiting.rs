use crate::bench::{Bench, row};
use crate::processes::Processes;
use std::time::Duration;

/// From the event that begins a wait until all is quiet.
pub const SETTLING: Duration = Duration::from_millis(500);

pub fn cpu() {
    let agent = "roles.r = {}\nsteps.a = { role = 'r', prompt = 'Go', env.WORK = 'sleep 60' }";
    for (what, playbook, event) in [
        ("at a gate", "steps.a.gate = 'Go?'", "asked"),
        ("on a silent agent", agent, "placed"),
    ] {
        let bench = Bench::new();
        bench.write("job.toml", playbook);
        let running = bench.run_until(event, &[]);
        std::thread::sleep(SETTLING);
        cpu_row(what, &running.processes());
    }
}

pub fn cpu_row(what: &str, processes: &Processes) {
    let before = processes.cpu_nanoseconds();
    assert!(before > 0, "the kernel does not count CPU time");
    std::thread::sleep(Duration::from_secs(5));
    let used = processes.cpu_nanoseconds().saturating_sub(before) as f64 / 1e6;
    let work = format!("CPU time in five seconds {what}");
    let time = format!("{used:.1} ms");
    row([&work, &time, "", "", "none measurable"], used < 1.0);
}
