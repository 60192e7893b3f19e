//! The check of a project that CMake builds.

use super::folder::Folder;
use super::stack_commands::StackCommands;
use regex::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// Many projects only build their tests if an option such as `FOO_BUILD_TESTS` is on.
static TEST_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i:option)\s*\(\s*((?:[A-Za-z0-9]+_|(?:[A-Za-z0-9_]+_)?(?:BUILD|ENABLE|WITH)_)(?:UNIT_?)?TEST(?:S|ING)?)\s")
        .expect("the pattern is valid")
});

pub fn commands(root: &Folder) -> Option<StackCommands> {
    let text = root.read(&["CMakeLists.txt"])?;
    let lowercase = text.to_lowercase();
    let has_tests = ["enable_testing", "ctest"]
        .iter()
        .any(|sign| lowercase.contains(sign));
    let options = TEST_OPTION
        .captures_iter(&text)
        .map(|found| found[1].to_owned());
    let turns_off = |name: &String| {
        name.split('_')
            .any(|word| ["NO", "SKIP", "DISABLE"].contains(&word))
    };
    let options: BTreeSet<String> = options.filter(|name| !turns_off(name)).collect();
    let options: String = options.iter().map(|name| format!(" -D{name}=ON")).collect();
    // A folder `build` may hold sources, or a build with the user's own settings.
    let check = format!(
        "cmake -S . -B build/flow{options} && cmake --build build/flow && \
         ctest --test-dir build/flow --output-on-failure --no-tests=error"
    );
    Some(StackCommands::checking(has_tests.then_some(check)))
}
