//! Follows a command through wrappers, package scripts, recipes and shell scripts.

use super::super::folder::Folder;
use super::super::node_package::{Package, members};
use super::purpose::{Aim, Objection, Purpose};
use super::recipes::{Recipes, tox_commands};
use super::shell::{self, has_word, is_among, is_assignment, path_after};
use super::tools::{Call, PUBLISHING_WORDS, REWRITING_WORDS, is_tool, program_name};
use serde_json::Value as Json;
use std::collections::{HashMap, HashSet};

const MAX_DEPTH: usize = 40;
const MAX_TASKS: usize = 2000;

const KEYWORDS: &str = "if then elif else while until do ! { time exec";
/// These programs never run their arguments.
const INERT: &str = "echo printf which command type hash test [ [[ export set for case";
/// These programs run a command that is among their arguments.
const WRAPPERS: &str = "env uv uvx poetry pdm pipenv pipx hatch python coverage npx bunx node nyc c8 \
    cross-env bundle php timeout";
const TASK_RUNNERS: &str = "npm pnpm yarn bun composer make just tox nox rake rails sh bash";
/// These programs run scripts of the package, or of each package of the workspace.
const SCRIPT_RUNNERS: &str = "run-s run-p npm-run-all npm-run-all2 concurrently";
const WORKSPACE_RUNNERS: &str = "turbo nx lerna";
/// The word after one of these is its value, and so names no program or task.
const FLAGS_WITH_VALUES: &str = "--with --group --only-group --extra --from --package --python \
    --exclude --source --filter -F --workspace --prefix --cwd --dir --directory -C workspace";

/// Reads a command that runs at the project's root.
pub fn purpose_of(root: &Folder, command: &str) -> Purpose {
    let mut reader = Reader::new(root);
    reader.script("", command);
    reader.purpose
}

/// Reads one script of a package, with the package as the root.
pub fn purpose_of_script(package: &Package, name: &str) -> Purpose {
    let mut reader = Reader::new(&package.folder);
    reader
        .manifests
        .insert(String::new(), package.manifest.clone());
    reader.package_script("", name);
    reader.purpose
}

/// Its methods take the folder that a command runs in as `at`, a path from the root.
struct Reader<'a> {
    root: &'a Folder,
    purpose: Purpose,
    manifests: HashMap<String, Json>,
    /// Each task is read once, so that those which call each other come to an end.
    seen: HashSet<String>,
    depth: usize,
    /// How often a test runner and a linter were met.
    met: (usize, usize),
}

impl<'a> Reader<'a> {
    fn new(root: &'a Folder) -> Self {
        Self {
            root,
            purpose: Purpose::default(),
            manifests: HashMap::new(),
            seen: HashSet::new(),
            depth: 0,
            met: (0, 0),
        }
    }

    fn aim(&mut self, at: &str, aim: Aim) {
        match aim {
            Aim::Tests(_) => self.met.0 += 1,
            Aim::Lint(_) => self.met.1 += 1,
        }
        self.purpose.aims.insert((aim, at.into()));
    }

    fn object(&mut self, objection: Objection) {
        self.purpose.objections.insert(objection);
    }

    fn deeper(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH || self.seen.len() > MAX_TASKS {
            return self.object(Objection::Unread);
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    fn script(&mut self, at: &str, script: &str) {
        let mut at = at.to_owned();
        for simple in shell::split(script) {
            match &shell::words(&simple.text)[..] {
                [cd, to] if cd == "cd" => at = path_after(&at, to).unwrap_or(at),
                words => self.deeper(|reader| reader.command(&at, words)),
            }
        }
    }

    fn command(&mut self, at: &str, words: &[String]) {
        let is_program = |word: &String| !is_assignment(word) && !is_among(word, KEYWORDS);
        let Some(start) = words.iter().position(is_program) else {
            return;
        };
        let call = Call {
            program: program_name(&words[start]),
            arguments: &words[start + 1..],
        };
        if is_among(call.program, INERT) {
            return;
        }
        let aim = call.aim();
        let is_wrapper = aim.is_none() && is_among(call.program, WRAPPERS);
        if is_wrapper && self.wrapped(at, call.arguments) {
            return;
        }
        self.purpose.objections.extend(call.objections());
        if self.is_set_to_fix(at, &call) {
            self.object(Objection::Rewrites);
        }
        if let Some(aim) = aim {
            return self.aim(at, aim);
        }
        match call.program {
            "npm" | "pnpm" | "yarn" | "bun" => self.package_manager(at, &call),
            "composer" => {
                let name = call
                    .operands()
                    .find(|word| !is_among(word, "run run-script"));
                match name {
                    Some("exec") => _ = self.wrapped(at, call.arguments),
                    name => self.composer_script(at, name.unwrap_or_default()),
                }
            }
            "make" | "just" => self.recipes(at, &call),
            "tox" => self.tox(at, &call),
            "nox" | "rake" | "rails" => self.tasks_in_code(at, &call),
            "sh" | "bash" | "." | "source" => match call.operands().next() {
                Some(script) if call.has("-c -ec") => self.script(at, script),
                file => self.shell_file(at, file.unwrap_or_default()),
            },
            runner if is_among(runner, SCRIPT_RUNNERS) => {
                for operand in call.operands() {
                    self.package_scripts(at, operand.trim_start_matches("npm:"));
                    self.script(at, operand);
                }
            }
            runner if is_among(runner, WORKSPACE_RUNNERS) => {
                let names = call
                    .arguments
                    .iter()
                    .flat_map(|word| word.split(['=', ',']));
                names.for_each(|name| self.in_members(at, name));
            }
            _ if self.is_shell_file(at, &words[start]) => self.shell_file(at, &words[start]),
            // In a script, a program that flow does not know may start one that it does, as `xargs` would.
            program if !is_tool(program) && !self.seen.is_empty() => {
                _ = self.wrapped(at, call.arguments)
            }
            _ => {}
        }
    }

    /// Reads the command that starts at the first known program, and says whether there is one.
    fn wrapped(&mut self, at: &str, words: &[String]) -> bool {
        let starts = |&place: &usize| {
            let (word, name) = (&words[place], program_name(&words[place]));
            let lists = [TASK_RUNNERS, SCRIPT_RUNNERS, WORKSPACE_RUNNERS, "node"];
            let is_known = is_tool(name) || lists.iter().any(|list| is_among(name, list));
            !word.starts_with('-')
                && (place == 0 || !is_among(&words[place - 1], FLAGS_WITH_VALUES))
                && (is_known || self.is_shell_file(at, word))
        };
        let Some(start) = (0..words.len()).find(starts) else {
            return false;
        };
        let mut skipped = words[..start].iter().filter(|word| !word.starts_with('-'));
        // `uv pip install pytest` names a runner, and runs none.
        if skipped
            .any(|word| is_among(word, "add install remove") || has_word(word, PUBLISHING_WORDS))
        {
            return false;
        }
        self.deeper(|reader| reader.command(at, &words[start..]));
        true
    }

    /// Whether a linter's own configuration makes it rewrite files.
    fn is_set_to_fix(&self, at: &str, call: &Call) -> bool {
        let files: &[&str] = match call.program {
            "ruff" if call.has("check") && !call.has("--no-fix --diff") => {
                &["ruff.toml", ".ruff.toml", "pyproject.toml"]
            }
            "golangci-lint" if !call.arguments.iter().any(|word| word == "--fix=false") => {
                &[".golangci.yml", ".golangci.yaml", ".golangci.toml"]
            }
            _ => return false,
        };
        let sets_it = |text: String| {
            let mut lines = text.lines().map(|line| line.replace(' ', ""));
            lines.any(|line| line.starts_with("fix=true") || line.starts_with("fix:true"))
        };
        let mut folders = self.root.join(at).upwards().collect::<Vec<_>>().into_iter();
        folders.any(|(_, folder)| files.iter().any(|name| sets_it(folder.text(name))))
    }

    /// Reads a task's commands with `read`. Its name counts where they tell nothing.
    fn task(&mut self, at: &str, stack: &'static str, name: &str, read: impl FnOnce(&mut Self)) {
        if !self.seen.insert(format!("{at}\0{stack}\0{name}")) {
            return;
        }
        for (words, objection) in [
            (REWRITING_WORDS, Objection::Rewrites),
            ("publish deploy upload", Objection::Publishes),
            ("e2e browser browsers", Objection::NeedsBrowser),
        ] {
            if has_word(name, words) {
                self.object(objection);
            }
        }
        let before = self.met;
        self.deeper(read);
        let is_untold = self.met == before;
        let is_test = has_word(name, "test tests spec")
            && !has_word(
                name,
                "build compile install prepare setup clean deps db watch pre post",
            );
        if is_untold
            && has_word(name, "lint typecheck type types format fmt")
            && !has_word(name, "build install")
        {
            // Nothing shows that a formatter of unknown make only checks.
            if has_word(name, "format fmt") && !has_word(name, "check test lint verify") {
                return self.object(Objection::Rewrites);
            }
            let is_tsc = stack == "npm" && has_word(name, "typecheck type types");
            self.aim(at, Aim::Lint(if is_tsc { "tsc" } else { name }.into()));
        } else if (is_untold && is_test) || (name == "test" && self.met.0 == before.0) {
            self.aim(at, Aim::Tests(stack));
        }
    }

    fn manifest(&mut self, at: &str) -> &Json {
        let read = || self.root.join(at).json("package.json").unwrap_or_default();
        self.manifests.entry(at.into()).or_insert_with(read)
    }

    fn package_manager(&mut self, at: &str, call: &Call) {
        let at = &folder_option(at, call, "--prefix --cwd --dir -C");
        let is_lead = |word: &&str| is_among(word, "run run-script workspaces workspace foreach");
        let Some(name) = without_values(call).find(|word| !is_lead(word)) else {
            return;
        };
        let name = if name == "t" { "test" } else { name };
        let in_each =
            "-r --recursive --filter -F --workspaces -ws --workspace workspaces workspace";
        if call.has(in_each) || (call.program == "npm" && call.has("-w")) {
            self.in_members(at, name);
        } else if call.program == "npm" && name == "ci" && !call.has("run") {
            // This is npm's own command, even if a script has that name.
        } else if !self.package_scripts(at, name) && !is_among(name, "add install i remove") {
            self.wrapped(at, call.arguments);
        }
        // These reach the script's last program, which then updates its snapshots.
        if call.has("-u --update") {
            self.object(Objection::Rewrites);
        }
    }

    fn in_members(&mut self, at: &str, name: &str) {
        let manifest = self.manifest(at).clone();
        for member in members(&self.root.join(at), &manifest) {
            if let Some(path) = path_after(at, &member.path) {
                self.manifests.insert(path.clone(), member.manifest);
                self.package_script(&path, name);
            }
        }
    }

    /// Reads the scripts that a name such as `lint`, `lint:*` or `/^lint:/` stands for, and says
    /// whether there are any.
    fn package_scripts(&mut self, at: &str, pattern: &str) -> bool {
        let start = pattern.trim_start_matches(['/', '^']);
        let start = start
            .split(['*', '.', '(', '[', '/'])
            .next()
            .unwrap_or_default();
        let is_pattern = pattern.starts_with('/') || pattern.contains('*');
        let scripts = self.manifest(at)["scripts"].as_object();
        let names = scripts.into_iter().flat_map(|scripts| scripts.keys());
        let fits = |name: &&String| *name == pattern || (is_pattern && name.starts_with(start));
        let names: Vec<String> = names.filter(fits).cloned().collect();
        names.iter().for_each(|name| self.package_script(at, name));
        !names.is_empty()
    }

    fn package_script(&mut self, at: &str, name: &str) {
        let scripts = &self.manifest(at)["scripts"];
        if scripts[name].is_string() {
            let body = |lead| scripts[format!("{lead}{name}")].as_str().map(str::to_owned);
            let bodies = ["pre", "", "post"].map(body);
            self.task(at, "npm", name, |reader| {
                bodies
                    .iter()
                    .flatten()
                    .for_each(|body| reader.script(at, body));
            });
        }
    }

    fn composer_script(&mut self, at: &str, name: &str) {
        let manifest = self.root.join(at).json("composer.json").unwrap_or_default();
        let lines = match &manifest["scripts"][name] {
            Json::Null => return,
            Json::Array(lines) => lines.clone(),
            line => vec![line.clone()],
        };
        self.task(at, "composer", name, |reader| {
            for line in lines.iter().filter_map(Json::as_str) {
                match line.strip_prefix('@') {
                    Some(own) if own.starts_with("php ") || own.starts_with("composer ") => {
                        reader.script(at, own)
                    }
                    Some(other) => reader.script(at, &format!("composer {other}")),
                    None => reader.script(at, line),
                }
            }
        });
    }

    fn recipes(&mut self, at: &str, call: &Call) {
        if call.has("-f --file --justfile") {
            return self.object(Objection::Unread);
        }
        let at = &folder_option(at, call, "-C --directory");
        let recipes = Recipes::of(call.program, &self.root.join(at));
        let is_name = |word: &&str| !is_assignment(word) && word.parse::<u32>().is_err();
        let mut names: Vec<&str> = without_values(call).filter(is_name).collect();
        if names.is_empty() {
            names.extend(recipes.first());
        }
        for name in names {
            if call.program == "make" && recipes.named(name).is_none() {
                self.object(Objection::Unread);
            }
            self.recipe(at, &recipes, name);
        }
    }

    fn recipe(&mut self, at: &str, recipes: &Recipes, name: &str) {
        if let Some(recipe) = recipes.named(name) {
            self.task(at, "recipe", name, |reader| {
                for need in &recipe.needs {
                    reader.recipe(at, recipes, need);
                }
                // Each line has a shell of its own, so its `cd` ends with it.
                recipe
                    .script
                    .lines()
                    .for_each(|line| reader.script(at, line));
            });
        }
    }

    fn tox(&mut self, at: &str, call: &Call) {
        let named = call.arguments.windows(2).find(|pair| pair[0] == "-e");
        let Some(named) = named else {
            // It would run every environment, and one of those often formats.
            self.aim(at, Aim::Tests("python"));
            return self.object(Objection::Unread);
        };
        for name in named[1].split(',') {
            let script = tox_commands(&self.root.join(at), name);
            let name = if name == "py" { "test" } else { name };
            let installs = self.purpose.objections.contains(&Objection::Installs);
            self.task(at, "python", name, |reader| reader.script(at, &script));
            // What tox installs stays in its own virtualenv.
            if !installs {
                self.purpose.objections.remove(&Objection::Installs);
            }
        }
    }

    /// These tasks are code in Ruby or Python, so only those with the usual names count.
    fn tasks_in_code(&mut self, at: &str, call: &Call) {
        let stack = if call.program == "nox" {
            "python"
        } else {
            "ruby"
        };
        let rakefile = self.root.join(at).text("Rakefile");
        let mut names: Vec<&str> = call
            .operands()
            .filter(|word| !is_assignment(word))
            .collect();
        if names.is_empty() && call.program == "rake" {
            let is_default =
                |line: &&str| line.trim().starts_with("task") && has_word(line, "default");
            let words = rakefile
                .lines()
                .filter(is_default)
                .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
            let words = words.map(|word| word.trim_matches(':'));
            names.extend(words.filter(|word| word.len() > 1 && !is_among(word, "task default")));
        }
        for name in names {
            match name {
                "test" | "tests" | "spec" | "rspec" => self.aim(at, Aim::Tests(stack)),
                "rubocop" => self.aim(at, Aim::Lint(name.into())),
                "standard" => self.aim(at, Aim::Lint("standardrb".into())),
                "compile" | "db:test:prepare" => {}
                "test:system" => self.object(Objection::NeedsBrowser),
                _ => self.object(Objection::Unread),
            }
        }
    }

    fn is_shell_file(&self, at: &str, word: &str) -> bool {
        let path = path_after(at, word).filter(|_| word.contains('/') || word.ends_with(".sh"));
        let text = path.and_then(|path| self.root.read(&[&path]));
        text.is_some_and(|text| {
            let first = text.lines().next().unwrap_or_default();
            word.ends_with(".sh") || (first.starts_with("#!") && has_word(first, "sh bash"))
        })
    }

    fn shell_file(&mut self, at: &str, file: &str) {
        let text = path_after(at, file).and_then(|path| self.root.read(&[&path]));
        if let Some(text) = text {
            self.task(at, "recipe", file, |reader| reader.script(at, &text));
        }
    }
}

/// Gives the operands that are not the value of a flag.
fn without_values<'a>(call: &Call<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let (words, is_npm) = (call.arguments, call.program == "npm");
    let is_value = move |place: usize| {
        place > 0
            && (is_among(&words[place - 1], FLAGS_WITH_VALUES)
                || (is_npm && words[place - 1] == "-w"))
    };
    let places = (0..words.len()).filter(move |&place| !is_value(place));
    places
        .map(|place| words[place].as_str())
        .filter(|word| !word.starts_with('-'))
}

/// Gives the folder that one of `flags` sends the program to.
fn folder_option(at: &str, call: &Call, flags: &str) -> String {
    let words: Vec<&str> = call
        .arguments
        .iter()
        .flat_map(|word| word.splitn(2, '='))
        .collect();
    let pair = words.windows(2).find(|pair| is_among(pair[0], flags));
    pair.and_then(|pair| path_after(at, pair[1]))
        .unwrap_or_else(|| at.into())
}
