use std::num::NonZero;
use std::time::{Duration, Instant};

/// How long a failing test waits on a machine that has a core to spare.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Polls until `probe` gives something, or patience runs out.
pub(super) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    let chosen = std::env::var("FLOW_PATIENCE").map(|it| it.parse().expect("it is in seconds"));
    let chosen = chosen.ok().map(Duration::from_secs);
    let mut patience = PATIENCE;
    loop {
        let found = probe();
        if found.is_some() {
            return found;
        }
        let waited = started.elapsed();
        if waited > PATIENCE / 2 {
            // Patience never shrinks, since the time that a busy spell took is lost for good.
            patience = patience.max(PATIENCE.mul_f64(slowdown()));
        }
        if waited > chosen.unwrap_or(patience) {
            return None;
        }
        std::thread::sleep((waited / 10).clamp(Duration::from_millis(1), LONGEST_PAUSE));
    }
}

/// How many processes have had to share each core in the last minute.
fn slowdown() -> f64 {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    sysinfo::System::load_average().map_or(1.0, |load| load.one / cores as f64)
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(probe) else {
        panic!("gave up waiting: {what}")
    };
    found
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
