use crate::config::{Config, Copied, Isolation, SandboxKeys, WorkspaceKeys, declare};
use crate::engine::Step;
use crate::folder::RunFolder;
use crate::model::{Sandbox, StepResult, TestRules, WorktreeSettings};
use crate::playbook::{Loaded, Plan};
use crate::provider::Registry;
use crate::provider::scripted::Script;
use crate::template::Renderer;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

/// What a process knows of a run besides its state.
pub struct Definition {
    pub folder: RunFolder,
    pub loaded: Loaded,
    pub config: Config,
    pub providers: Rc<Registry>,
    /// The plan's rules for tests, which would take a look at every step to find again.
    pub(super) test_rules: Option<TestRules>,
    /// A cache of results, by step and by the state's count of resets. It saves each instance of a
    /// fan-out from reading the planner's answer again.
    pub(super) results: RefCell<HashMap<(Step, u64), Arc<StepResult>>>,
    /// For each diff on disk, the version of the changes that it was made from.
    pub(super) diffs: RefCell<HashMap<String, (usize, usize)>>,
}

impl Definition {
    /// In a rehearsal, `script` stands in for every provider.
    pub fn new(
        folder: RunFolder,
        loaded: Loaded,
        config: Config,
        root: &Path,
        script: Option<Script>,
    ) -> Self {
        let plans = loaded.plan.with_inner().into_iter().rev();
        let declared = plans.flat_map(|plan| declare(&plan.keys.providers));
        let providers = Registry::new(root, declared.chain(declare(&config.providers)), script);
        Self {
            folder,
            test_rules: loaded.plan.test_rules(),
            loaded,
            config,
            providers: Rc::new(providers),
            results: RefCell::default(),
            diffs: RefCell::default(),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.loaded.plan
    }

    pub(super) fn renderer<'a>(&'a self, context: &'a minijinja::Value) -> Renderer<'a> {
        Renderer {
            templates: &self.loaded.templates,
            context,
        }
    }

    pub(super) fn isolation(&self) -> Isolation {
        self.workspace(|keys| keys.isolation.get().copied())
            .unwrap_or_default()
    }

    pub fn worktree_settings(&self) -> WorktreeSettings {
        let paths = |paths: Vec<Copied>| paths.into_iter().map(|path| path.0).collect();
        WorktreeSettings {
            copy: self
                .workspace(|keys| keys.copy.values())
                .map(paths)
                .unwrap_or_default(),
            link: self
                .workspace(|keys| keys.link.values())
                .map(|links| links.into_iter().map(|link| link.0).collect()),
            cache: self.workspace(|keys| keys.cache.values()).map(paths),
            setup: self
                .workspace(|keys| keys.setup.values())
                .unwrap_or_default(),
            allow: self
                .workspace(|keys| keys.allow.values())
                .map(|patterns| patterns.into_iter().map(|pattern| pattern.0).collect())
                .unwrap_or_default(),
            is_from_fork: false,
        }
    }

    /// A key of `[workspace]`: the playbook's, or else the configuration's.
    fn workspace<T>(&self, key: impl Fn(&WorkspaceKeys) -> Option<T>) -> Option<T> {
        let tables = [&self.plan().keys.workspace, &self.config.workspace];
        tables.into_iter().find_map(|table| key(table.get()?))
    }
}

/// Works out a run's sandbox. `flag` is `--sandbox` or `--no-sandbox`, and `tables` are the user's
/// and the project's.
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
