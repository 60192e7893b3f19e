//! Finds the parts of a project that have a stack of their own, such as a backend beside a frontend.

use super::folder::Folder;
use super::reading::shell::{has_word, is_among};
use super::stack::{Stack, discover_languages};

/// Beside a root that has checks, only a folder with one of these words in its name is a part.
const PART_WORDS: &str = "backend frontend server client api web webapp ui";
const OTHER_WORDS: &str = "doc docs website site example examples sample samples demo demos template \
    templates test tests testdata fixtures e2e bench benches benchmark benchmarks fuzz scripts \
    tools vendor third external deps modules build dist target tmp old legacy";

/// Gives each part's folder, with the stacks in it that `of_root` has no checks for.
pub fn parts(root: &Folder, of_root: &Stack) -> Vec<(String, Stack)> {
    let has_checks = !of_root.checks.is_empty();
    // A task runner's `test` is the project's own way to check its parts.
    if has_checks && of_root.checked.is_empty() {
        return Vec::new();
    }
    let ignored = root.text(".gitignore").replace('/', "");
    let is_part = |name: &String| {
        (!has_checks || has_word(name, PART_WORDS))
            && !name.starts_with(['.', '_'])
            && !has_word(name, OTHER_WORDS)
            && !is_among(name, &ignored)
            && root.has_folder(name)
            && !root.path.join(name).is_symlink()
            && !root.join(name).has_any(&[".git", "pyvenv.cfg"])
    };
    let names = root.names().into_iter().filter(is_part);
    let found = names.map(|name| {
        let stack = discover_languages(&root.join(&name), &of_root.checked);
        (name, stack)
    });
    found
        .filter(|(_, stack)| !stack.checks.is_empty())
        .collect()
}
