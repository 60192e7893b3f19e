use crate::process::{Launcher, Pool};
use anyhow::Result;
use std::rc::Rc;

/// A run is driven on one thread, so its state needs no lock. Only work with files goes to others.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

/// For programs that run before any run has begun. They end when flow does.
pub fn with_launcher<T>(work: impl AsyncFnOnce(&Launcher) -> Result<T>) -> Result<T> {
    block_on(async {
        let pool = Pool::new(format!("flow-{}", std::process::id()));
        let (launcher, _never_cancelled) = Launcher::new(Rc::new(pool));
        work(&launcher).await
    })
}
