//! Holds the source's imports to docs/architecture.md.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// A path from the crate's root, such as `["run", "launch"]`.
type Name = Vec<String>;
type Graph = BTreeMap<String, BTreeSet<String>>;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static COMMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^\s*//.*$"));
static TESTS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)#\[cfg\(test\)\]\nmod \w+ \{.*"));
static USE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^\s*(pub\S* )?use ([^;]+);"));
static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"\b\w+(::\w+)+"));

struct Module {
    /// Each path in its code, as written.
    uses: Vec<Name>,
    /// What it passes on with `pub use`, by the name that it gives it.
    exports: BTreeMap<String, Name>,
}

/// `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn expand(tree: &str) -> Vec<String> {
    let Some((prefix, rest)) = tree.trim().split_once('{') else {
        return vec![tree.trim().into()];
    };
    let mut depth = 0;
    let branches = rest[..rest.len() - 1].split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    let leaves = branches.flat_map(expand).filter(|leaf| !leaf.is_empty());
    leaves.map(|leaf| format!("{prefix}{leaf}")).collect()
}

fn name(path: &str) -> Name {
    path.split("::").map(Into::into).collect()
}

fn parse(code: &str) -> Module {
    let code = COMMENT.replace_all(code, "");
    let code = TESTS.replace(&code, "");
    let mut uses = Vec::new();
    let mut exports = BTreeMap::new();
    for statement in USE.captures_iter(&code) {
        for leaf in expand(&statement[2]) {
            let path = name(leaf.split(" as ").next().unwrap());
            // `pub use name;` exports a macro of this very file.
            if statement.get(1).is_some() && path.len() > 1 {
                exports.insert(leaf.rsplit([' ', ':']).next().unwrap().into(), path);
            } else {
                uses.push(path);
            }
        }
    }
    let body = USE.replace_all(&code, "");
    uses.extend(PATH.find_iter(&body).map(|path| name(path.as_str())));
    Module { uses, exports }
}

fn read_modules(dir: &Path, parent: &Name, modules: &mut BTreeMap<Name, Module>) {
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let child = [parent.clone(), vec![stem.into()]].concat();
        if path.is_dir() {
            read_modules(&path, &child, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let is_root = ["mod", "lib"].contains(&stem);
            let module = parse(&fs::read_to_string(&path).unwrap());
            modules.insert(if is_root { parent.clone() } else { child }, module);
        }
    }
}

/// The file that defines what `path` names in `from`. `None` for another crate's item.
fn home(modules: &BTreeMap<Name, Module>, from: &Name, path: &[String]) -> Option<Name> {
    let mut at = from.clone();
    for (position, segment) in path.iter().enumerate() {
        let child = [at.clone(), vec![segment.clone()]].concat();
        match segment.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ if modules.contains_key(&child) => at = child,
            _ => match modules[&at].exports.get(segment) {
                Some(exported) => return home(modules, &at, exported),
                None if position == 0 => return None,
                None => break,
            },
        }
    }
    Some(at)
}

/// For each file, the others that it takes something from.
fn files() -> Graph {
    let mut modules = BTreeMap::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    read_modules(&source, &Name::new(), &mut modules);
    modules.remove(&name("main"));
    let imports = |(file, module): (&Name, &Module)| {
        let homes = module
            .uses
            .iter()
            .filter_map(|path| home(&modules, file, path));
        let others = homes
            .filter(|home| home != file)
            .map(|home| home.join("::"));
        (file.join("::"), others.collect())
    };
    modules.iter().map(imports).collect()
}

/// The "Uses" column of the manual's table of modules.
fn arrows() -> Graph {
    let row = regex(r"(?m)^\| `(\w+)(?:/|\.rs)` \|[^|]*\|([^|]*)\|$");
    let used = regex(r"`(\w+)`");
    let arrows_of = |row: regex::Captures| {
        let targets = used.captures_iter(&row[2]).map(|target| target[1].into());
        (row[1].to_owned(), targets.collect())
    };
    let manual = include_str!("../../docs/architecture.md");
    row.captures_iter(manual).map(arrows_of).collect()
}

fn reachable<'a>(graph: &'a Graph, from: &str) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    let mut queue: Vec<&String> = graph[from].iter().collect();
    while let Some(next) = queue.pop() {
        if found.insert(next.as_str()) {
            queue.extend(&graph[next]);
        }
    }
    found
}

/// Each arrow that is part of a circle.
fn circles(graph: &Graph) -> Vec<String> {
    let mut found = Vec::new();
    for (from, targets) in graph {
        for to in targets {
            if reachable(graph, to).contains(from.as_str()) {
                found.push(format!("{from} uses {to}"));
            }
        }
    }
    found
}

fn top(file: &str) -> &str {
    file.split("::").next().unwrap()
}

#[test]
fn a_module_uses_only_what_the_manual_allows() {
    let arrows = arrows();
    let files = files();
    assert_eq!(circles(&arrows), [""; 0]);
    let modules: BTreeSet<&str> = files.keys().map(|file| top(file)).collect();
    let listed: BTreeSet<&str> = arrows.keys().map(String::as_str).chain([""]).collect();
    assert_eq!(modules, listed);

    let mut strays = Vec::new();
    for (file, imports) in files.iter().filter(|(file, _)| !file.is_empty()) {
        let allowed = reachable(&arrows, top(file));
        for import in imports {
            if top(import) != top(file) && !allowed.contains(top(import)) {
                strays.push(format!("{file} uses {import}"));
            }
        }
    }
    assert_eq!(strays, [""; 0]);
}

#[test]
fn an_attempt_cannot_reach_the_run() {
    let arrows = arrows();
    let allowed = reachable(&arrows, "attempt");
    for module in ["engine", "store", "playbook", "run"] {
        assert!(!allowed.contains(module), "attempt may use {module}");
    }
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let files = files();
    assert!(files["run::start::launch"].contains("engine::state"));
    let circles = circles(&files);
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}
