//! Tells a project's stack, checks and install commands from the files at its root.

use super::folder::{Folder, command_in};
use super::reading::purpose_of;
use super::stack_commands::StackCommands;
use super::{cmake, node, python};
use crate::text::shell_word;

#[derive(Debug, Default)]
pub struct Stack {
    pub stack: Vec<String>,
    pub checks: Vec<String>,
    pub install: Vec<String>,
    /// The languages that gave a check.
    pub checked: Vec<&'static str>,
}

impl Stack {
    /// Adds what was found in a folder of the project.
    pub fn add(&mut self, folder: &str, inner: Self) {
        let in_folder = |command: &String| command_in(folder, command);
        self.checks.extend(inner.checks.iter().map(in_folder));
        self.install.extend(inner.install.iter().map(in_folder));
        self.stack.retain(|name| !inner.stack.contains(name));
        self.stack.extend(inner.stack);
    }
}

/// Gives `None` if the project does not use the stack.
type Probe = fn(&Folder) -> Option<StackCommands>;

/// Before Composer 2.9, `--minimal-changes` only holds for an update that names packages.
const COMPOSER_INSTALL: &str = "composer update '*/*' --minimal-changes --no-interaction";

const GRADLE_SCRIPTS: [&str; 4] = [
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];

const LANGUAGES: [(&str, Probe); 10] = [
    ("cargo", cargo),
    ("npm", node::commands),
    ("python", python::commands),
    ("go", go),
    ("composer", composer),
    ("maven", maven),
    ("gradle", gradle),
    ("ruby", ruby),
    ("mix", mix),
    ("dotnet", dotnet),
];
const TASK_RUNNERS: [(&str, Probe); 3] =
    [("just", just), ("make", make), ("cmake", cmake::commands)];

pub fn discover(root: &Folder) -> Stack {
    let mut found = discover_languages(root, &[]);
    for (name, probe) in TASK_RUNNERS {
        if let Some(commands) = probe(root) {
            found.stack.push(name.into());
            // A task runner's `test` mostly calls the language's own, which would run twice.
            if found.checks.is_empty() {
                found.checks = commands.checks;
            }
        }
    }
    found
}

pub fn discover_languages(root: &Folder, except: &[&str]) -> Stack {
    let mut found = Stack::default();
    for (name, probe) in LANGUAGES
        .into_iter()
        .filter(|(name, _)| !except.contains(name))
    {
        if let Some(commands) = probe(root) {
            found.stack.push(name.into());
            found
                .checked
                .extend((!commands.checks.is_empty()).then_some(name));
            found.checks.extend(commands.checks);
            found.install.extend(commands.install);
        }
    }
    found
}

fn is_fit(root: &Folder, command: &str) -> bool {
    purpose_of(root, command).unfit_as_check().is_none()
}

fn cargo(root: &Folder) -> Option<StackCommands> {
    let is_workspace = root.toml("Cargo.toml")?["workspace"].is_object();
    let check = if is_workspace {
        "cargo test --workspace"
    } else {
        "cargo test"
    };
    Some(StackCommands::checking([check]))
}

fn go(root: &Folder) -> Option<StackCommands> {
    let packages = go_packages(root)?;
    Some(StackCommands::checking([
        format!("go vet {packages}"),
        format!("go test {packages}"),
    ]))
}

/// `./...` stops at a module's edge, so each module of a workspace is named.
pub fn go_packages(root: &Folder) -> Option<String> {
    let work = root.text("go.work");
    let lines = work
        .lines()
        .filter_map(|line| line.split("//").next())
        .filter(|line| !line.contains("=>"));
    let paths = lines.map(|line| {
        line.trim()
            .trim_start_matches("use ")
            .trim_matches([' ', '(', ')', '"'])
    });
    let is_own =
        |path: &&str| !path.is_empty() && !path.starts_with('/') && !path.starts_with("..");
    let modules = paths
        .filter(is_own)
        .filter(|path| root.join(path).has("go.mod"));
    let pattern = |path: &str| match path.trim_start_matches("./").trim_end_matches('/') {
        "" | "." => "./...".into(),
        path => shell_word(&format!("./{path}/...")),
    };
    let patterns: Vec<String> = modules.map(pattern).collect();
    if patterns.is_empty() {
        root.has("go.mod").then(|| "./...".into())
    } else {
        Some(patterns.join(" "))
    }
}

fn composer(root: &Folder) -> Option<StackCommands> {
    let manifest = root.json("composer.json")?;
    let script = |name: &str| {
        let command = format!("composer {name}");
        (!manifest["scripts"][name].is_null() && is_fit(root, &command)).then_some(command)
    };
    let phpunit = root
        .has_any(&["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"])
        .then(|| "vendor/bin/phpunit".into());
    let checks = [script("lint"), script("test").or(phpunit)];
    // With no lock file there is nothing to keep to, and an update that names packages is refused.
    let install = if root.has("composer.lock") {
        COMPOSER_INSTALL
    } else {
        "composer install --no-interaction"
    };
    Some(StackCommands {
        install: vec![install.into()],
        ..StackCommands::checking(checks.into_iter().flatten())
    })
}

/// Maven and Gradle would run the same tests. Maven is taken, unless only Gradle has a wrapper.
fn uses_maven(root: &Folder) -> bool {
    let prefers_gradle = root.has_any(&GRADLE_SCRIPTS) && root.has("gradlew") && !root.has("mvnw");
    root.has("pom.xml") && !prefers_gradle
}

fn maven(root: &Folder) -> Option<StackCommands> {
    if !uses_maven(root) {
        return None;
    }
    let check = if root.has("mvnw") {
        "./mvnw test"
    } else {
        "mvn test"
    };
    Some(StackCommands::checking([check]))
}

fn gradle(root: &Folder) -> Option<StackCommands> {
    if !root.has_any(&GRADLE_SCRIPTS) || uses_maven(root) {
        return None;
    }
    let check = if root.has("gradlew") {
        "./gradlew test"
    } else {
        "gradle test"
    };
    Some(StackCommands::checking([check]))
}

fn ruby(root: &Folder) -> Option<StackCommands> {
    let gems = root.read(&["Gemfile"])? + &root.text("Gemfile.lock");
    let has_rspec = root.has(".rspec")
        || root.text("spec/spec_helper.rb").contains("RSpec")
        || (root.has("spec") && gems.contains("rspec"));
    let minitest = match (root.has("bin/rails"), root.has("Rakefile")) {
        _ if !root.has_folder("test") => None,
        (true, _) => Some("bin/rails test"),
        (_, true) if !has_rspec => Some("bundle exec rake test"),
        _ => None,
    };
    // Without a path of its own, Bundler installs among the user's gems.
    let has_own_gems = root
        .text(".bundle/config")
        .contains("BUNDLE_PATH: \"vendor/");
    Some(StackCommands {
        install: Vec::from_iter(has_own_gems.then(|| "bundle install".into())),
        ..StackCommands::checking(
            has_rspec
                .then_some("bundle exec rspec")
                .into_iter()
                .chain(minitest),
        )
    })
}

fn mix(root: &Folder) -> Option<StackCommands> {
    root.has("mix.exs").then(|| StackCommands {
        install: vec!["mix deps.get".into()],
        ..StackCommands::checking(["mix test"])
    })
}

fn dotnet(root: &Folder) -> Option<StackCommands> {
    let names = root.names();
    let endings = [".sln", ".slnx", ".csproj", ".fsproj", ".vbproj"];
    let with_ending = |ending: &&str| {
        names
            .iter()
            .filter(|name| name.ends_with(ending))
            .min_by_key(|name| name.len())
    };
    // The file is named, since `dotnet` refuses to choose among several.
    let file = shell_word(&format!("./{}", endings.iter().find_map(with_ending)?));
    Some(StackCommands::checking([format!("dotnet test {file}")]))
}

fn just(root: &Folder) -> Option<StackCommands> {
    let text = root.read(&["justfile", "Justfile", ".justfile"])?;
    Some(StackCommands::checking(recipe(root, "just", &text)))
}

fn make(root: &Folder) -> Option<StackCommands> {
    let text = root.read(&["GNUmakefile", "Makefile", "makefile"])?;
    Some(StackCommands::checking(recipe(root, "make", &text)))
}

fn recipe(root: &Folder, program: &str, text: &str) -> Vec<String> {
    let declares = |name: &&str| {
        let mut heads = text
            .lines()
            .filter_map(|line| line.split_once(':'))
            .filter(|(_, rest)| !rest.starts_with('='));
        heads.any(|(head, _)| head.trim_start_matches('@').split(' ').next() == Some(name))
    };
    ["test", "check"]
        .into_iter()
        .filter(declares)
        .map(|name| format!("{program} {name}"))
        .find(|command| is_fit(root, command))
        .into_iter()
        .collect()
}
