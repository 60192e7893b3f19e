//! The commands of a project that has a `package.json`.

use super::folder::{Folder, command_in};
use super::stack::Commands;
use globset::Glob;
use serde_json::Value as Json;

/// Where builds usually write.
const OUTPUTS: [&str; 4] = ["dist", "build", "out", "lib"];
/// How far `**` reaches in a workspace's list of packages.
const MAX_DEPTH: usize = 4;
/// How many files of a folder of tests are read to see what they import.
const SAMPLED_TESTS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Npm,
    Pnpm,
    YarnClassic,
    YarnBerry,
    Bun,
}

struct Package {
    /// From the workspace's root.
    path: String,
    folder: Folder,
    manifest: Json,
}

pub fn commands(root: &Folder) -> Option<Commands> {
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
    Some(Commands {
        checks,
        install: vec![manager.install().into()],
    })
}

/// Starts a program of the project's dependencies, and never fetches one.
pub fn installed(root: &Folder, program: &str) -> String {
    match Manager::of(root, &root.json("package.json").unwrap_or_default()) {
        Manager::YarnBerry => format!("yarn run {program}"),
        _ => format!("node_modules/.bin/{program}"),
    }
}

impl Manager {
    fn of(root: &Folder, manifest: &Json) -> Self {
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
    fn install(self) -> &'static str {
        match self {
            Self::Npm => "npm install",
            Self::Pnpm => "pnpm install --no-frozen-lockfile",
            Self::YarnClassic => "yarn install --non-interactive",
            Self::YarnBerry => "yarn install --no-immutable",
            Self::Bun => "bun install",
        }
    }

    fn run(self, script: &str) -> String {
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

    fn run_in_each(self, script: &str, members: &[Package]) -> Vec<String> {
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
            // The classic one fails on a package without the script, and `foreach` is a plugin before yarn 4.
            Self::YarnClassic | Self::YarnBerry => one_by_one(),
        }
    }
}

impl Package {
    fn at(root: &Folder, path: &str) -> Option<Self> {
        let folder = root.join(path);
        Some(Self {
            path: path.into(),
            manifest: folder.json("package.json")?,
            folder,
        })
    }

    fn script(&self, name: &str) -> Option<&str> {
        // `npm init` writes a test script that always fails.
        self.manifest["scripts"][name]
            .as_str()
            .filter(|script| !script.contains("no test specified"))
    }

    /// The folders that its build writes. `lib` and `build` are as often source, so git must ignore them.
    fn outputs(&self, top: &Self) -> Vec<&'static str> {
        let ignored = format!(
            "{}\n{}",
            top.folder.text(".gitignore"),
            self.folder.text(".gitignore")
        );
        let is_ignored = |name: &str| {
            ignored.lines().any(|line| {
                line.trim().trim_end_matches(['/', '*']).rsplit('/').next() == Some(name)
            })
        };
        OUTPUTS
            .into_iter()
            .filter(|name| *name == "dist" || is_ignored(name))
            .collect()
    }

    fn has_built_entry(&self, top: &Self) -> bool {
        let entries = format!(
            "{} {} {}",
            self.manifest["main"], self.manifest["exports"], self.manifest["bin"]
        );
        names_any(&entries, &self.outputs(top))
    }

    fn tests_read_its_build(&self, top: &Self) -> bool {
        let outputs = self.outputs(top);
        let mut own_names = vec!["..", "../"];
        own_names.extend(self.manifest["name"].as_str());
        let has_built_entry = self.has_built_entry(top);
        let imports_it = |source: String| {
            let mut quoted = source.split(['"', '\'']);
            quoted.any(|text| {
                (text.starts_with("../") && names_any(text, &outputs))
                    || (has_built_entry && own_names.contains(&text))
            })
        };
        let folders = ["test", "tests", "__tests__", "spec"].map(|name| self.folder.join(name));
        let mut sources = folders.iter().flat_map(|tests| {
            tests
                .names()
                .into_iter()
                .take(SAMPLED_TESTS)
                .map(|name| tests.text(&name))
        });
        self.script("test")
            .is_some_and(|script| names_any(script, &outputs))
            || sources.any(imports_it)
    }

    fn builds_before_testing(&self) -> bool {
        let scripts = ["pretest", "test"]
            .into_iter()
            .filter_map(|name| self.script(name));
        let mut words = scripts.flat_map(str::split_whitespace);
        // The last two follow their own graph of tasks.
        words.any(|word| ["build", "compile", "turbo", "nx"].contains(&word))
    }

    fn depends_on(&self, other: &Self) -> bool {
        let Some(name) = other.manifest["name"].as_str() else {
            return false;
        };
        ["dependencies", "devDependencies"]
            .iter()
            .any(|kind| self.manifest[kind][name].is_string())
    }
}

/// Whether a path in `text` goes through one of the folders.
fn names_any(text: &str, folders: &[&str]) -> bool {
    text.split(['/', ' ', '"', '\'', '='])
        .any(|part| folders.contains(&part))
}

/// Without the build, such tests would try the code as it was before the change, or find none.
fn tests_need_a_build(top: &Package, members: &[Package]) -> bool {
    let all = || members.iter().chain([top]);
    let is_imported_built = |member: &Package| {
        member.has_built_entry(top) && all().any(|other| other.depends_on(member))
    };
    !top.builds_before_testing()
        && (members.iter().any(is_imported_built)
            || all().any(|package| {
                !package.builds_before_testing() && package.tests_read_its_build(top)
            }))
}

fn members(root: &Folder, manifest: &Json) -> Vec<Package> {
    let patterns = match root.read(&["pnpm-workspace.yaml"]) {
        Some(text) => pnpm_patterns(&text),
        None => {
            let list = manifest["workspaces"]
                .as_array()
                .or(manifest["workspaces"]["packages"].as_array());
            list.into_iter()
                .flatten()
                .filter_map(|pattern| Some(pattern.as_str()?.to_owned()))
                .collect()
        }
    };
    let mut paths = indexmap::IndexSet::new();
    for pattern in &patterns {
        let parts = pattern
            .trim_start_matches('!')
            .split('/')
            .filter(|part| !["", "."].contains(part));
        let found = parts.fold(vec![String::new()], |parents, part| {
            expand(root, parents, part)
        });
        if pattern.starts_with('!') {
            found.iter().for_each(|path| _ = paths.shift_remove(path));
        } else {
            paths.extend(found);
        }
    }
    paths
        .iter()
        .filter(|path| !path.is_empty())
        .filter_map(|path| Package::at(root, path))
        .collect()
}

/// The folders in `parents` that one part of a glob matches.
fn expand(root: &Folder, parents: Vec<String>, part: &str) -> Vec<String> {
    if part == "**" {
        let levels = std::iter::successors(Some(parents), |level| {
            Some(expand(root, level.clone(), "*"))
        });
        return levels.take(MAX_DEPTH + 1).flatten().collect();
    }
    let Ok(glob) = Glob::new(part).map(|glob| glob.compile_matcher()) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for parent in parents {
        let fits = |name: &String| name == part || (glob.is_match(name) && !name.starts_with('.'));
        let names = root
            .join(&parent)
            .names()
            .into_iter()
            .filter(|name| name != "node_modules")
            .filter(fits);
        let paths = names.map(|name| {
            if parent.is_empty() {
                name
            } else {
                format!("{parent}/{name}")
            }
        });
        found.extend(paths.filter(|path| root.path.join(path).is_dir()));
    }
    found
}

/// The list `packages`, in either of YAML's forms.
fn pnpm_patterns(yaml: &str) -> Vec<String> {
    let lines = yaml
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default());
    let mut lines = lines.skip_while(|line| !line.starts_with("packages:"));
    let inline = lines
        .next()
        .unwrap_or_default()
        .trim_start_matches("packages:")
        .split(',');
    let below = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    let items = inline
        .chain(below)
        .map(|item| item.trim().trim_start_matches("- "));
    let items = items.map(|item| item.trim_matches([' ', '"', '\'', '[', ']', ',']));
    items
        .filter(|item| !item.is_empty())
        .map(String::from)
        .collect()
}
