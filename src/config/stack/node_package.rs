use super::folder::Folder;
use serde_json::Value as Json;

/// Where builds usually write.
const OUTPUTS: [&str; 4] = ["dist", "build", "out", "lib"];
/// How many files of a folder of tests are read to see what they import.
const SAMPLED_TESTS: usize = 20;

/// A folder with a `package.json`.
pub struct Package {
    /// From the workspace's root.
    pub path: String,
    folder: Folder,
    pub manifest: Json,
}

impl Package {
    pub fn at(root: &Folder, path: &str) -> Option<Self> {
        let folder = root.join(path);
        Some(Self {
            path: path.into(),
            manifest: folder.json("package.json")?,
            folder,
        })
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        // `npm init` writes a test script that always fails.
        self.manifest["scripts"][name]
            .as_str()
            .filter(|script| !script.contains("no test specified"))
    }

    /// The folders that its build writes. `lib` and `build` are as often source, so git must ignore
    /// them.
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

    pub fn has_built_entry(&self, top: &Self) -> bool {
        let entries = format!(
            "{} {} {}",
            self.manifest["main"], self.manifest["exports"], self.manifest["bin"]
        );
        names_any(&entries, &self.outputs(top))
    }

    pub fn tests_read_its_build(&self, top: &Self) -> bool {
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

    pub fn builds_before_testing(&self) -> bool {
        let scripts = ["pretest", "test"]
            .into_iter()
            .filter_map(|name| self.script(name));
        let mut words = scripts.flat_map(str::split_whitespace);
        // The last two follow their own graph of tasks.
        words.any(|word| ["build", "compile", "turbo", "nx"].contains(&word))
    }

    pub fn depends_on(&self, other: &Self) -> bool {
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
