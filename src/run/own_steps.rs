use crate::process::{Mark, tree};
use crate::store::Run;
use anyhow::{Result, ensure};

/// Stops an agent from answering its own run's gate by accident.
pub fn refuse_own_steps(run: &Run) -> Result<()> {
    let owner = run.owner();
    let is_own = tree::descends_from_marked(Mark::of(&owner));
    ensure!(
        !is_own,
        "a step of run {} cannot answer for it or resume it; that is for a person",
        run.id
    );
    Ok(())
}
