use super::{Background, Outcome, RepoKind, is_confined, processes, tools};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const USER_CONFIG: &str = "../home/.config/flow/config.toml";
/// How much memory the machine has free must not decide a test.
const NO_MEMORY_LIMITS: &str = "[limits]\nsafe_below = \"0 B\"\nabort_below = \"0 B\"\n";
const KEEP_BRIEF: &str = r#"cat > "$SANDBOX/$(printf %s "$FLOW_STEP" | tr / .).$FLOW_ATTEMPT${FLOW_JUDGE:+.judge}.brief""#;
/// `await NAME` waits until `$SANDBOX/NAME` exists.
const AWAIT: &str = r#"while [ -d "$SANDBOX" ] && [ ! -e "$SANDBOX/$1" ]; do sleep 0.02; done"#;
const GIT_CONFIG: &str =
    "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n";

/// A temporary folder that holds `project/`, `home/`, `tmp/` and `bin/`.
///
/// Paths are relative to `project/`. Scripts find the folder itself in `$SANDBOX`, which is the place
/// for files that signal to the test and must not count as changes: `$SANDBOX/started` is `../started`.
pub struct Sandbox {
    root: PathBuf,
    project_name: String,
    env: Vec<(String, String)>,
    /// Who runs its programs, if not the tests' own user.
    user: Option<u32>,
    _folder: TempDir,
}

/// Setting up.
impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("flow-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project", "home", "tmp", "bin"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        tools::link_into(&root.join("bin"));
        symlink(env!("CARGO_BIN_EXE_flow"), root.join("bin/flow")).unwrap();
        let sandbox = Self {
            root,
            project_name: "project".into(),
            env: Vec::new(),
            user: None,
            _folder: folder,
        }
        .users_config("")
        .file("../home/.gitconfig", GIT_CONFIG)
        .script("../bin/await", AWAIT);
        if is_confined() {
            sandbox.bubblewrap()
        } else {
            sandbox
        }
    }

    fn users_config(self, toml: &str) -> Self {
        let mut config = format!("{toml}{NO_MEMORY_LIMITS}");
        if is_confined() {
            let variables = "['SANDBOX', 'PIP_*', 'UV_*', 'npm_config_*']";
            config += &format!(
                "[sandbox]\nenabled = true\nwrite = [{:?}]\nenv = {variables}\n",
                self.root
            );
        }
        self.file(USER_CONFIG, config)
    }

    /// Only root can do this. The user gets a copy of flow, whose own folder may be closed to others.
    pub fn owned_by(mut self, user: u32) -> Self {
        let flow = self.root.join("bin/flow");
        fs::remove_file(&flow).unwrap();
        // A file that this process had open for writing might be too busy to run.
        let copied = Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_flow"))
            .arg(flow)
            .status();
        assert!(copied.unwrap().success());
        self.user = Some(user);
        self
    }

    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(path, contents);
        self
    }

    /// An executable `sh` script. One in `../bin/` is on the `PATH`.
    pub fn script(self, path: &str, body: &str) -> Self {
        // Writing through a link in `bin/` would change the system's own program.
        _ = fs::remove_file(self.path(path));
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn playbook(self, name: &str, toml: &str) -> Self {
        self.file(&format!(".flow/playbooks/{name}.toml"), toml)
    }

    /// The playbook `job`, with a role `worker` that edits and a role `reader` that does not.
    pub fn job(self, toml: &str) -> Self {
        self.playbook(
            "job",
            &format!(
                "{toml}\n[roles.worker]\ntools = [\"read\", \"edit\", \"shell\"]\n[roles.reader]\n"
            ),
        )
    }

    /// The project's configuration.
    pub fn config(self, toml: &str) -> Self {
        self.write(".flow/config.toml", toml);
        if is_confined() {
            self.run(&["trust", "--yes"]);
        }
        self
    }

    /// Makes an `sh` script the user's default provider, named `script`. Its briefs are kept as `../STEP.ATTEMPT.brief`.
    pub fn agent(self, script: &str) -> Self {
        let command = serde_json::json!(["sh", self.root.join("agent.sh")]);
        let config = format!("provider = \"script\"\n[providers.script]\ncommand = {command}\n");
        self.file("../agent.sh", format!("{KEEP_BRIEF}\n{script}"))
            .users_config(&config)
    }

    /// Puts a program on the `PATH`, under its own name.
    pub fn program(self, program: &Path) -> Self {
        symlink(
            program,
            self.root.join("bin").join(program.file_name().unwrap()),
        )
        .unwrap();
        self
    }

    /// Puts programs of scripts/install-tools on the `PATH`.
    pub fn tools(self, names: &[&str]) -> Self {
        names.iter().fold(self, |sandbox, name| {
            sandbox.program(&tools::installed(&format!("bin/{name}")))
        })
    }

    /// Makes the permissions of files hold for what this test starts, also where the tests run as root.
    pub fn unprivileged(self) -> Self {
        #[cfg(target_os = "linux")]
        if rustix::process::geteuid().is_root() {
            use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
            remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE).unwrap();
            remove_capability_from_bounding_set(CapabilitySet::DAC_READ_SEARCH).unwrap();
        }
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.retain(|(other, _)| other != name);
        self
    }
}

/// Running things.
impl Sandbox {
    /// Runs flow to its end, with no terminal and nothing on standard input.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Outcome {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        self.start(self.command("flow").args(args), input.as_ref())
            .wait()
    }

    pub fn spawn(&self, args: &[&str]) -> Background {
        self.start(self.command("flow").args(args), b"")
    }

    /// For a [`Self::command`] that needs more than arguments: another folder, a variable of its own.
    pub fn start(&self, command: &mut Command, input: &[u8]) -> Background {
        if let Some(user) = self.user {
            let owner = format!("{user}:{user}");
            let given = Command::new("chown")
                .args(["-hR", &owner])
                .arg(&self.root)
                .status();
            assert!(given.unwrap().success());
            command.uid(user).gid(user);
        }
        Background::start(command, input, &self.root)
    }

    /// Renames the project's folder, as its user might. Paths stay relative to the project.
    pub fn rename_project(&mut self, name: &str) {
        fs::rename(self.project(), self.root.join(name)).unwrap();
        self.project_name = name.into();
    }

    /// Runs a script that must succeed, and gives its standard output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.start(self.command("sh").args(["-ec", script]), b"")
            .wait()
            .code(0)
            .stdout
    }

    /// A program of the sandbox's `PATH`, to be run in the project with nothing of the caller's environment.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.root.join("bin").join(program));
        let folders = [
            ("PATH", "bin"),
            ("TMPDIR", "tmp"),
            ("HOME", "home"),
            ("XDG_CONFIG_HOME", "home/.config"),
            ("XDG_CACHE_HOME", "home/.cache"),
            ("XDG_DATA_HOME", "home/.local/share"),
            ("XDG_STATE_HOME", "home/.local/state"),
        ];
        command
            .current_dir(self.project())
            .env_clear()
            .envs(folders.map(|(name, folder)| (name, self.root.join(folder))))
            .envs([
                ("SANDBOX", &self.root),
                ("GIT_CEILING_DIRECTORIES", &self.root),
            ])
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("TZ", "UTC")])
            .envs(
                RepoKind::Reftable
                    .is_chosen()
                    .then_some(("GIT_DEFAULT_REF_FORMAT", "reftable")),
            )
            .envs(self.env.iter().cloned());
        command
    }
}

/// Looking at what happened.
impl Sandbox {
    /// `flow status --json` of the latest run.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.run(&["status", "--json"]).code(0).json()
    }

    /// The same, but `null` while there is no run yet: for polling.
    pub fn status_so_far(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"]).stdout).unwrap_or_default()
    }

    /// `id:status` for each step of the latest run, with `×N` after one that had several attempts.
    #[track_caller]
    pub fn steps(&self) -> String {
        let describe = |(id, step): (&String, &Value)| {
            let attempts = step["attempts"].as_u64().filter(|&attempts| attempts > 1);
            format!(
                "{id}:{}{}",
                step["status"].as_str().unwrap(),
                attempts
                    .map(|count| format!("×{count}"))
                    .unwrap_or_default()
            )
        };
        self.status()["steps"]
            .as_object()
            .unwrap()
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The latest run's folder.
    #[track_caller]
    pub fn run_dir(&self) -> PathBuf {
        self.status()["dir"]
            .as_str()
            .expect("the status names the run's folder")
            .into()
    }

    /// The id and name of each live process that works in a folder of the sandbox.
    pub fn processes(&self) -> Vec<(u32, String)> {
        processes::working_in(&self.root)
    }

    pub fn project(&self) -> PathBuf {
        self.root.join(&self.project_name)
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        match path.as_ref().strip_prefix("..") {
            Ok(beside_project) => self.root.join(beside_project),
            Err(_) => self.project().join(path),
        }
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}
