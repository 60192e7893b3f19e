//! Writers in worktrees, on projects whose dependencies the real package managers installed.
//! No project here has a `[project]` or a `[workspace]` setting.

mod cargo;
mod git;
mod javascript;
mod python;
mod shared_python;

use crate::support::{Outcome, Sandbox};
use crate::verdicts::Place;

/// A project that greets with `hello`, and the `sh` scripts that work on it.
struct Stack {
    /// Holds the manifest, but not the lock file.
    scope: &'static [&'static str],
    /// The user's way to install the dependencies.
    install: &'static str,
    /// The user's way to run the tests.
    check: &'static str,
    /// Lists what the user has installed, without installing anything.
    packages: &'static str,
    /// Prints the greeting and the file that it came from, through the user's environment.
    greet: &'static str,
    /// The file that holds the greeting.
    source: &'static str,
    /// Adds a function, and a test of it.
    feature: &'static str,
    /// Adds a dependency to the manifest, and a test that imports it.
    new_dependency: &'static str,
    /// The lock file, and what it holds once it has the new dependency.
    lock: Option<(&'static str, &'static str)>,
    /// What the report tells the user to run then.
    advice: Option<&'static str>,
}

/// A project with its dependencies installed and its files committed.
struct Installed {
    sandbox: Sandbox,
    stack: Stack,
    packages: String,
}

impl Stack {
    fn install(self, sandbox: Sandbox) -> Installed {
        sandbox.sh(self.install);
        sandbox.sh(self.check);
        let sandbox = with_writer(sandbox, self.scope, "accept = [{ checks = true }]").git();
        let packages = sandbox.sh(self.packages);
        assert!(!packages.is_empty());
        let installed = Installed {
            sandbox,
            stack: self,
            packages,
        };
        installed.assert_unharmed();
        installed
    }
}

impl Installed {
    /// One after another, so that the later runs meet the worktrees of the earlier ones.
    fn takes_only_sound_work(&self) {
        self.refuses_a_break();
        self.commits_only_sound_work_on_a_branch();
        self.lands_a_feature();
        self.lands_a_dependency();
        self.sandbox.run(&["clean", "--yes"]).code(0);
        self.assert_unharmed();

        self.sandbox.sh(self.stack.install);
        self.sandbox.sh(self.stack.check);
        assert_eq!(
            self.changes(),
            "",
            "the lock file that landed was not up to date"
        );
    }

    /// The agent's `script` makes the tests pass in its own tree alone. It is sent back with `feedback`,
    /// wherever it works.
    fn refuses_a_short_cut(&self, script: &str, feedback: &str) {
        self.sandbox
            .write("../work.sh", format!("{script}\n{}", self.stack.check));
        let roles = "[roles.worker]\ntools = ['edit', 'shell']";
        // The checkout comes last, since the short cut stays there.
        for place in [Place::Branch, Place::Worktree, Place::Checkout] {
            let job = format!("{}\n{roles}", place.job("rework = 0"));
            self.sandbox.write(".flow/playbooks/job.toml", job);
            let outcome = place.run(&self.sandbox).code(1);
            let evidence = self.sandbox.status()["steps"].to_string();
            assert!(evidence.contains(feedback), "{place:?}\n{outcome:?}");
        }
    }

    /// Keeps the file's size, so that a cache that goes by size and time can be caught out.
    fn breaking_change(&self) -> String {
        replace(self.stack.source, "hello", "howdy")
    }

    fn refuses_a_break(&self) {
        let outcome = work(&self.sandbox, &self.breaking_change()).code(1);
        self.assert_break_was_tested(&outcome);
        assert_eq!(self.changes(), "");
        self.assert_unharmed();
    }

    fn commits_only_sound_work_on_a_branch(&self) {
        let on_branch = |script: &str| {
            self.sandbox.write("../work.sh", script);
            self.sandbox.run(&["run", "job", "--branch-name", "work"])
        };
        let outcome = on_branch(&self.breaking_change()).code(1);
        self.assert_break_was_tested(&outcome);
        on_branch(self.stack.new_dependency).code(0);
        if let Some((lock, entry)) = self.stack.lock {
            assert!(
                self.sandbox
                    .sh(&format!("git show work:{lock}"))
                    .contains(entry)
            );
        }
        assert_eq!(self.changes(), "");
        self.assert_unharmed();
    }

    fn lands_a_feature(&self) {
        work(&self.sandbox, self.stack.feature).code(0);
        let changes = self.changes();
        assert!(
            changes.contains(self.stack.source) && changes.contains("farewell"),
            "{changes}"
        );
        assert_eq!(changes.lines().count(), 2, "{changes}");
        self.assert_unharmed();
        self.sandbox.sh(self.stack.check);
        self.commit();
    }

    fn lands_a_dependency(&self) {
        let outcome = work(&self.sandbox, self.stack.new_dependency).code(0);
        assert!(
            self.changes().contains("dependency"),
            "its test did not land\n{outcome:?}"
        );
        if let Some((lock, entry)) = self.stack.lock {
            assert!(
                !self
                    .sandbox
                    .sh(&format!("git show HEAD:{lock}"))
                    .contains(entry)
            );
            assert!(
                self.sandbox.read(lock).contains(entry),
                "{lock} lacks {entry}\n{outcome:?}"
            );
        }
        if let Some(advice) = self.stack.advice {
            outcome.stdout_has(advice);
        }
        self.assert_unharmed();
        self.commit();
    }

    #[track_caller]
    fn assert_unharmed(&self) {
        assert_eq!(
            self.sandbox.sh(self.stack.packages),
            self.packages,
            "the user's packages changed"
        );
        let own_code = format!("hello {}\n", self.sandbox.path(self.stack.source).display());
        assert_eq!(self.sandbox.sh(self.stack.greet), own_code);
    }

    /// A check that fails for another reason, such as a missing package, never prints the broken greeting.
    #[track_caller]
    fn assert_break_was_tested(&self, outcome: &Outcome) {
        let logs = self.sandbox.sh(&format!(
            "cat '{}'/logs/*check*",
            self.sandbox.run_dir().display()
        ));
        assert!(
            logs.contains("howdy"),
            "no check saw the break\n{logs}\n{outcome:?}"
        );
    }

    fn changes(&self) -> String {
        self.sandbox.sh("git status --porcelain --untracked-files")
    }

    fn commit(&self) {
        self.sandbox
            .sh("git add --all && git commit --quiet --message More");
    }
}

/// The playbook `job`: one writer with one attempt, which a scope puts in a worktree.
fn with_writer(sandbox: Sandbox, scope: &[&str], keys: &str) -> Sandbox {
    sandbox
        .agent(r#"sh -e "$SANDBOX/work.sh" >&2 && echo Done"#)
        .job(&format!(
            "[steps.work]\nrole = 'worker'\nprompt = 'Go'\nedit = {scope:?}\nrework = 0\n{keys}"
        ))
}

/// Runs `job` with `script` as the agent.
#[track_caller]
fn work(sandbox: &Sandbox, script: &str) -> Outcome {
    sandbox.write("../work.sh", script);
    sandbox.run(&["run", "job"])
}

/// A script that edits a file where it is. `sed -i` differs between systems.
fn replace(path: &str, old: &str, new: &str) -> String {
    format!("text=$(sed 's/{old}/{new}/' {path}); printf '%s\\n' \"$text\" > {path}\n")
}
