use crate::engine::{Step, StepState};
use crate::model::RUN_DIFF;
use crate::resolve::Resolver;
use anyhow::Result;

/// Brings the patch of the run's changes up to date, and gives its name. Inside a `playbook` step
/// with `edit`, the patch also holds that step's unlanded changes.
pub fn diff_file(resolver: Resolver, step: Option<Step>) -> Result<String> {
    let state = resolver.state;
    let around = step
        .into_iter()
        .flat_map(|step| std::iter::once(step).chain(state.ancestors(step)));
    let groups: Vec<&StepState> = around
        .map(|step| &state[step])
        .filter(|node| !node.round.group.inner_changes().is_empty())
        .collect();
    let name = match groups.first() {
        Some(group) => format!("patches/{}.diff", resolver.stem(group.id())),
        None => RUN_DIFF.into(),
    };
    let gathered = groups
        .iter()
        .rev()
        .flat_map(|group| group.round.group.inner_changes());
    let count = state.changes.ledger().len() + state.branches.committed().len();
    let count = count + gathered.clone().count();
    let deltas = state.deltas().chain(gathered);

    let version = (count, groups.len() * state.reset_count as usize);
    let written = &resolver.definition.diffs;
    if !resolver.is_preview && written.borrow().get(&name) != Some(&version) {
        let folder = resolver.folder();
        folder.write(&name, &folder.diff(deltas)?)?;
        written.borrow_mut().insert(name.clone(), version);
    }
    Ok(name)
}
