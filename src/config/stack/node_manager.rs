use super::folder::{Folder, command_in};
use super::node_package::Package;
use serde_json::Value as Json;

/// The package manager that a project uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Npm,
    Pnpm,
    YarnClassic,
    YarnBerry,
    Bun,
}

impl Manager {
    pub fn of(root: &Folder, manifest: &Json) -> Self {
        let declared = manifest["packageManager"]
            .as_str()
            .and_then(|declared| declared.split_once('@'));
        match declared {
            Some(("npm", _)) => Self::Npm,
            Some(("pnpm", _)) => Self::Pnpm,
            Some(("bun", _)) => Self::Bun,
            Some(("yarn", version)) if version.starts_with("1.") => Self::YarnClassic,
            Some(("yarn", _)) => Self::YarnBerry,
            _ if root.has_any(&["pnpm-lock.yaml", "pnpm-workspace.yaml"]) => Self::Pnpm,
            _ if root.has(".yarnrc.yml") || root.text("yarn.lock").contains("\n__metadata:") => {
                Self::YarnBerry
            }
            _ if root.has("yarn.lock") => Self::YarnClassic,
            _ if root.has_any(&["bun.lock", "bun.lockb"]) => Self::Bun,
            _ => Self::Npm,
        }
    }

    /// With `CI` set, pnpm and yarn would refuse to update the lock file.
    pub fn install(self) -> &'static str {
        match self {
            Self::Npm => "npm install",
            Self::Pnpm => "pnpm install --no-frozen-lockfile",
            Self::YarnClassic => "yarn install --non-interactive",
            Self::YarnBerry => "yarn install --no-immutable",
            Self::Bun => "bun install",
        }
    }

    pub fn run(self, script: &str) -> String {
        let program = match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::YarnBerry => "yarn",
            Self::Bun => "bun",
        };
        // `bun test` is bun's own test runner, not the script.
        if script == "test" && self != Self::Bun {
            format!("{program} test")
        } else {
            format!("{program} run {script}")
        }
    }

    pub fn run_in_each(self, script: &str, members: &[Package]) -> Vec<String> {
        let having: Vec<&Package> = members
            .iter()
            .filter(|member| member.script(script).is_some())
            .collect();
        let declaring = members
            .iter()
            .filter(|member| member.manifest["scripts"][script].is_string())
            .count();
        let one_by_one = || {
            having
                .iter()
                .map(|member| command_in(&member.path, &self.run(script)))
                .collect()
        };
        match self {
            _ if having.is_empty() || declaring > having.len() => one_by_one(),
            Self::Npm => vec![format!("npm run {script} --workspaces --if-present")],
            Self::Pnpm => vec![format!("pnpm --recursive run {script}")],
            Self::Bun => vec![format!("bun run --filter '*' {script}")],
            Self::YarnClassic if having.len() == members.len() => {
                vec![format!("yarn workspaces run {script}")]
            }
            // The classic one fails on a package without the script, and `foreach` is a plugin
            // before yarn 4.
            Self::YarnClassic | Self::YarnBerry => one_by_one(),
        }
    }
}
