use anyhow::{Result, ensure};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Runs `work` on another thread, so that the output of other steps is still read meanwhile.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    // In a box, all work has one type, so tokio's code for a task is compiled once.
    let work: Box<dyn FnOnce() + Send> = Box::new(move || _ = sender.send(work()));
    tokio::task::spawn_blocking(work).await?;
    outcome.await?
}

/// Lets the run cut short long work with files that another thread is doing.
#[derive(Clone, Debug, Default)]
pub struct CancelFlag(Arc<AtomicBool>);

impl CancelFlag {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(!self.is_requested(), "the run is stopping");
        Ok(())
    }
}
