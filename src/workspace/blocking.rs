use anyhow::Result;

/// Work with files goes to another thread, so that other steps' output is still read meanwhile.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    // In a box, all work has one type, so tokio's code for a task is compiled once.
    let work: Box<dyn FnOnce() + Send> = Box::new(move || _ = sender.send(work()));
    tokio::task::spawn_blocking(work).await?;
    outcome.await?
}
