use std::cell::Cell;
use std::time::{Duration, Instant};

/// Time that stands still while flow is suspended, so that Ctrl-Z uses up no time limit.
pub struct Clock {
    started: Instant,
    suspended: Cell<Duration>,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            suspended: Cell::default(),
        }
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.suspended.get())
    }

    pub fn discount(&self, suspended: Duration) {
        self.suspended.set(self.suspended.get() + suspended);
    }

    /// Never returns without a deadline.
    pub async fn reach(&self, deadline: Option<Duration>) {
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
