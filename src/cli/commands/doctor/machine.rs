//! Examines the machine's memory, and what flow keeps on its disk.

use super::finding::Finding;
use crate::config::{Config, Project};
use crate::model::{Facts, Overrides, Sandbox};
use crate::run::{limits, memory};
use crate::sandbox::{Bubblewrap, Obstacle, package_obstacles};
use crate::text::count;
use crate::workspace::worktree::WorktreePool;
use bytesize::ByteSize;

pub fn memory(config: &Config) -> Finding {
    let limits = limits(&Overrides::default(), &Vec::from_iter(config.limits.get()));
    let Some(free) = memory::available().map(ByteSize) else {
        return Finding::lack("memory", "the system does not say how much is free");
    };
    let cure = |key| format!("free some, or lower `{key}` under [limits]");
    if free.0 < limits.abort_below {
        let cure = cure("abort_below");
        Finding::fault(
            "memory",
            format!("{free} free, too little for agents; {cure}"),
        )
    } else if free.0 < limits.safe_below {
        let cure = cure("safe_below");
        Finding::lack(
            "memory",
            format!("{free} free, so agents run one at a time; {cure}"),
        )
    } else {
        Finding::good("memory", format!("{free} free"))
    }
}

pub fn worktrees(project: &Project) -> Option<Finding> {
    let (number, size) = match WorktreePool::usage(&project.root) {
        Ok(usage) => usage,
        Err(error) => return Some(Finding::lack("worktrees", format!("{error:#}"))),
    };
    let kept = count(number, "worktree");
    let text = format!(
        "{kept} kept warm, {}; `flow clean` removes them",
        ByteSize(size)
    );
    (number > 0).then(|| Finding::good("worktrees", text))
}

pub fn sandbox(config: &Config) -> Finding {
    let is_enabled = config
        .sandbox
        .get()
        .is_some_and(|keys| keys.enabled.is_true());
    match Bubblewrap::find() {
        Ok(_) if is_enabled => Finding::good("sandbox", "on"),
        Ok(_) => Finding::lack(
            "sandbox",
            "off, and would work here; give --sandbox, or set `enabled = true` under [sandbox]",
        ),
        Err(error) => Finding::of("sandbox", Err(error), is_enabled),
    }
}

/// Reports what would keep the project's package managers from the user's mirrors in the sandbox.
pub fn mirrors(config: &Config, facts: &Facts) -> Vec<Finding> {
    let keys = config.sandbox.get();
    let is_enabled = keys.is_some_and(|keys| keys.enabled.is_true());
    if !is_enabled && Bubblewrap::find().is_err() {
        return Vec::new();
    }
    let mut sandbox = Sandbox::default();
    keys.inspect(|keys| keys.apply(&mut sandbox));
    let finding = |obstacle: Obstacle| {
        if is_enabled && obstacle.is_certain {
            Finding::fault("packages", obstacle.text)
        } else {
            Finding::lack("packages", obstacle.text)
        }
    };
    let obstacles = package_obstacles(&sandbox, facts);
    obstacles.into_iter().map(finding).collect()
}
