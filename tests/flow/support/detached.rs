use super::{Sandbox, wait_for, wait_until};
use serde_json::Value;

/// A run in the background. It is stopped if the test ends first.
pub struct Detached<'a> {
    sandbox: &'a Sandbox,
    pub id: String,
}

impl Sandbox {
    /// Runs flow with `--detach`, which must succeed.
    #[track_caller]
    pub fn detach(&self, args: &[&str]) -> Detached<'_> {
        self.detached(&self.run(&[args, &["--detach"]].concat()).code(0).stdout)
    }

    /// The run whose id flow has printed.
    pub fn detached(&self, printed: &str) -> Detached<'_> {
        Detached {
            sandbox: self,
            id: printed.trim_end().into(),
        }
    }
}

impl Detached<'_> {
    #[track_caller]
    pub fn status(&self) -> Value {
        let args = ["status", &self.id, "--json"];
        self.sandbox.run(&args).code(0).json()
    }

    #[track_caller]
    pub fn wait_at(&self, gate: &str) {
        wait_until(gate, || {
            let status = self.status();
            assert_eq!(status["status"], "running", "{status:#}");
            status["waiting"][0] == gate
        });
    }

    /// Gives its status, once its process has let go of it.
    #[track_caller]
    pub fn wait(&self) -> String {
        let lock = self.sandbox.path(format!(".flow/runs/{}/lock", self.id));
        wait_for("the run's end", || {
            std::fs::File::open(&lock).unwrap().try_lock_shared().ok()
        });
        self.status()["status"].as_str().unwrap().into()
    }
}

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        self.sandbox.run(&["stop", &self.id]);
    }
}
