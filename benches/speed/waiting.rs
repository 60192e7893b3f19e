use crate::bench::{Bench, flow, median, row, seconds};
use crate::processes::Processes;
use std::time::{Duration, Instant};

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

/// `flow wait` on a run that then asks a question, ends or is killed.
pub fn wait_command() {
    let work = "steps.a.run = 'read line < pipe'";
    let gated = format!("{work}\nsteps.b = {{ needs = 'a', gate = 'Go?' }}");
    for (what, playbook, status) in [
        ("asks", gated.as_str(), 3),
        ("ends", work, 0),
        ("is killed", work, 130),
    ] {
        let bench = Bench::new();
        bench.write("job.toml", playbook);
        bench.sh("mkfifo pipe");
        let measure = |round| {
            let running = bench.run_until("started", &[]);
            let mut waiter = bench.command(&[flow(), "wait"]).spawn().unwrap();
            std::thread::sleep(SETTLING);
            if round == 0 && status == 0 {
                cpu_row("of `flow wait`", &Processes::of(waiter.id()));
            }
            let started = Instant::now();
            match status {
                130 => drop(running),
                _ => bench.write("pipe", "go\n"),
            }
            assert_eq!(waiter.wait().unwrap().code(), Some(status));
            started.elapsed().as_secs_f64()
        };
        let time = median((0..5).map(measure).collect());
        let work = format!("`flow wait`, until it returns from a run that {what}");
        row([&work, &seconds(time), "", "", "under 0.2 s"], time < 0.2);
    }
}
