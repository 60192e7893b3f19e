//! Works out a run's sandbox from the flag, the configurations and the playbooks.

use crate::config::SandboxKeys;
use crate::model::Sandbox;
use crate::playbook::Plan;

/// `flag` is `--sandbox` or `--no-sandbox`. `tables` are the user's and the project's.
pub fn sandbox(
    flag: Option<bool>,
    tables: &[Option<SandboxKeys>; 2],
    plan: Option<&Plan>,
) -> Option<Sandbox> {
    let [users, projects] = tables.each_ref().map(Option::as_ref);
    let plans = plan.map(Plan::with_inner).unwrap_or_default();
    let playbooks = || plans.iter().filter_map(|plan| plan.keys.sandbox.get());
    let enables = |keys: &SandboxKeys| keys.enabled.is_true();
    let is_users = users.is_some_and(enables);
    let is_wanted = is_users || projects.into_iter().chain(playbooks()).any(enables);
    if !flag.unwrap_or(is_wanted) {
        return None;
    }

    let mut sandbox = Sandbox::default();
    let mut denied = Vec::new();
    users.iter().for_each(|keys| keys.apply(&mut sandbox));
    match projects {
        Some(keys) if is_users => denied.extend(keys.narrow(&mut sandbox)),
        Some(keys) => keys.apply(&mut sandbox),
        None => {}
    }
    for keys in playbooks() {
        denied.extend(keys.narrow(&mut sandbox));
    }
    Some(Sandbox { denied, ..sandbox })
}
