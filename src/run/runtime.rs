use crate::process::{Launcher, Pool};
use anyhow::Result;
use std::fmt;
use std::rc::Rc;

/// Runs `work` on this thread, so a run's state needs no lock. Only file work uses other threads.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

/// Gives `work` a launcher for programs outside any run. Those programs end when flow does.
pub fn with_launcher<T>(work: impl AsyncFnOnce(&Launcher) -> Result<T>) -> Result<T> {
    block_on(async {
        let pool = Pool::new(format!("flow-{}", std::process::id()));
        let (launcher, _never_cancelled) = Launcher::new(Rc::new(pool));
        work(&launcher).await
    })
}

/// Marks an error that is no fault of the command line or the playbook.
#[derive(Debug)]
pub struct Failed(pub anyhow::Error);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Failed {}
