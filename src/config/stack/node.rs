//! The commands of a project that has a `package.json`.

use super::folder::{Folder, command_in};
use super::node_package::{Package, members};
use super::reading::{Objection, purpose_of_script};
use super::stack_commands::StackCommands;
use serde_json::Value as Json;

/// The usual names of each kind of check. The first that is fit to be one is taken.
const LINT: [&str; 2] = ["lint", "lint:check"];
const FORMAT: [&str; 5] = [
    "format:check",
    "format-check",
    "check:format",
    "fmt:check",
    "prettier:check",
];
const TYPES: [&str; 5] = [
    "typecheck",
    "type-check",
    "check-types",
    "check:types",
    "types:check",
];
const TEST: [&str; 2] = ["test", "test:unit"];

pub fn commands(root: &Folder) -> Option<StackCommands> {
    let top = Package::at(root, "")?;
    let manager = Manager::of(root, &top.manifest);
    let members = members(root, &top.manifest);
    let run = |script: &str| match top.script(script) {
        Some(_) if is_fit(&top, script) => vec![manager.run(script)],
        _ if TEST.contains(&script) || top.script("test").is_none() => {
            manager.run_in_each(script, &members)
        }
        _ => Vec::new(),
    };
    let first = |names: &[&str]| {
        let at_top = names.iter().filter(|name| is_fit(&top, name));
        let mut found = at_top.chain(names).map(|name| run(name));
        found
            .find(|commands| !commands.is_empty())
            .unwrap_or_default()
    };
    let general: &[&str] = if check_repeats_others(&top) {
        &[]
    } else {
        &["check"]
    };
    let mut checks = [&LINT[..], &FORMAT, &TYPES, general, &TEST]
        .map(first)
        .concat();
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

/// Whether the package has the script, and nothing speaks against running it unasked.
fn is_fit(package: &Package, script: &str) -> bool {
    package.script(script).is_some()
        && purpose_of_script(package, script)
            .unfit_as_check()
            .is_none()
}

/// Gives the scripts at the root that would be checks, were it not for an objection.
pub fn passed_over(root: &Folder) -> Vec<(String, Objection)> {
    let Some(top) = Package::at(root, "") else {
        return Vec::new();
    };
    let manager = Manager::of(root, &top.manifest);
    let objection = |script| {
        Some((
            manager.run(script),
            purpose_of_script(&top, script).unfit_as_check()?,
        ))
    };
    ["lint", "check", "test"]
        .into_iter()
        .filter_map(objection)
        .collect()
}

/// The script `check` is a linter in some projects, and runs all the other scripts in others.
fn check_repeats_others(top: &Package) -> bool {
    let others = [&LINT[..], &FORMAT, &TYPES, &TEST].into_iter();
    let others = others.filter_map(|names| names.iter().find(|name| is_fit(top, name)));
    let aims = others
        .flat_map(|name| purpose_of_script(top, name).aims)
        .collect();
    let own = purpose_of_script(top, "check").aims;
    !own.is_empty() && own.is_subset(&aims)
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
            .filter(|member| is_fit(member, script))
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
