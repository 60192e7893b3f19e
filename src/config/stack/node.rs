//! The commands of a project that has a `package.json`.

use super::folder::Folder;
use super::node_manager::Manager;
use super::node_package::Package;
use super::node_workspace::members;
use super::stack_commands::StackCommands;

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

/// Starts a program of the project's dependencies, and never fetches one.
pub fn installed(root: &Folder, program: &str) -> String {
    match Manager::of(root, &root.json("package.json").unwrap_or_default()) {
        Manager::YarnBerry => format!("yarn run {program}"),
        _ => format!("node_modules/.bin/{program}"),
    }
}

/// Without the build, such tests would try the code as it was before the change, or find none.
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
