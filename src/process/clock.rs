use std::cell::Cell;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_secs(1);
/// If no tick has come for this long, the process has not been running.
const LONGEST_GAP: Duration = Duration::from_secs(3);
/// So much of such a gap counts, so that time still passes on a machine that starves the process.
const COUNTED_OF_GAP: Duration = Duration::from_millis(250);

/// The last tick, and how long the process had been running by then.
static TICKS: LazyLock<Mutex<(Instant, Duration)>> = LazyLock::new(|| {
    let tick = || {
        loop {
            std::thread::sleep(TICK);
            running_time();
        }
    };
    // Only a machine that is out of threads refuses, and no job can start on that either.
    _ = std::thread::Builder::new().spawn(tick);
    Mutex::new((Instant::now(), Duration::ZERO))
});

/// How long this process has been running. The system's steady clock leaves out a machine's sleep,
/// but not the time in which a process is stopped or its virtual machine is paused. Only a gap
/// between two ticks reveals those.
fn running_time() -> Duration {
    let mut ticks = TICKS.lock().unwrap_or_else(PoisonError::into_inner);
    let (last, total) = *ticks;
    let now = Instant::now();
    let gap = now.saturating_duration_since(last);
    *ticks = (
        now,
        total
            + if gap > LONGEST_GAP {
                COUNTED_OF_GAP
            } else {
                gap
            },
    );
    ticks.1
}

/// Time that stands still while flow does, so that neither Ctrl-Z nor a laptop's sleep uses up a
/// time limit.
pub struct Clock {
    started: Duration,
    suspended: Cell<Duration>,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            started: running_time(),
            suspended: Cell::default(),
        }
    }

    pub fn now(&self) -> Duration {
        running_time().saturating_sub(self.started + self.suspended.get())
    }

    /// Takes a time in which flow was suspended off the clock.
    pub fn exclude(&self, suspended: Duration) {
        self.suspended.set(self.suspended.get() + suspended);
    }

    /// Sleeps until `deadline` on this clock, or for ever if there is none.
    pub async fn sleep_until(&self, deadline: Option<Duration>) {
        let Some(deadline) = deadline else {
            return std::future::pending().await;
        };
        while let Some(left) = deadline
            .checked_sub(self.now())
            .filter(|left| !left.is_zero())
        {
            tokio::time::sleep(left).await;
        }
    }
}
