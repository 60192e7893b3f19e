//! The commands of a project that has a `package.json`.

use super::folder::{Folder, command_in};
use super::node_package::{Package, members};
use super::stack_commands::StackCommands;
use serde_json::Value as Json;

pub fn commands(root: &Folder) -> Option<StackCommands> {
    let top = Package::at(root, "")?;
    let manager = Manager::of(root, &top.manifest);
    let members = members(root, &top.manifest);
    let run = |script: &str| match top.script(script) {
        Some(_) => vec![manager.run(script)],
        None if script == "test" || top.script("test").is_none() => {
            manager.run_in_each(script, &members)
        }
        None => Vec::new(),
    };
    let mut checks = ["lint", "typecheck", "test"].map(run).concat();
    if !checks.is_empty() && tests_need_a_build(&top, &members) {
        let build = ["build", "compile"]
            .into_iter()
            .find(|script| top.script(script).is_some());
        let in_members = || {
            ["build", "compile"]
                .map(|script| manager.run_in_each(script, &members))
                .concat()
        };
        checks.splice(..0, build.map_or_else(in_members, run));
    }
    Some(StackCommands {
        checks,
        install: vec![manager.install().into()],
    })
}

/// Gives the command that starts an installed dependency's program, and never fetches one.
pub fn installed(root: &Folder, program: &str) -> String {
    match Manager::of(root, &root.json("package.json").unwrap_or_default()) {
        Manager::YarnBerry => format!("yarn run {program}"),
        _ => format!("node_modules/.bin/{program}"),
    }
}

/// Whether the tests use built files. Without a build they would try old code, or find none.
fn tests_need_a_build(top: &Package, members: &[Package]) -> bool {
    let all = || members.iter().chain([top]);
    let is_imported_built = |member: &Package| {
        member.has_built_entry(top) && all().any(|other| other.depends_on(member))
    };
    let tests_unbuilt =
        |package: &Package| !package.builds_before_testing() && package.tests_read_its_build(top);
    if top.builds_before_testing() {
        return false;
    }
    members.iter().any(is_imported_built) || all().any(tests_unbuilt)
}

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
            // Classic yarn fails on a package without the script, and `foreach` is a plugin before
            // yarn 4.
            Self::YarnClassic | Self::YarnBerry => one_by_one(),
        }
    }
}
