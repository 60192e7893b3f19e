use anyhow::Result;

/// Work with files goes to another thread, so that other steps' output is still read meanwhile.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
