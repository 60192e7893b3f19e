//! Real agent programs, cut off from everything but a scripted model.

use super::Sandbox;
use super::model::Model;
use std::path::{Path, PathBuf};

impl Sandbox {
    /// A pinned program that runs on Node.js.
    #[track_caller]
    fn node_program(self, name: &str) -> Self {
        let sandbox = self.program(&installed(name)).env("DO_NOT_TRACK", "1");
        if sandbox.exists("../bin/node") { sandbox } else { sandbox.program(&which::which("node").unwrap()) }
    }

    #[track_caller]
    pub fn openspec(self) -> Self {
        self.node_program("openspec").env("OPENSPEC_TELEMETRY", "0").env("OPENSPEC_NO_UPDATE_CHECK", "1")
    }
    #[track_caller]
    pub fn claude(self, model: &Model) -> Self {
        let quiet = [
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
            "DISABLE_AUTOUPDATER",
            "DISABLE_ERROR_REPORTING",
            "DISABLE_TELEMETRY",
            "DO_NOT_TRACK",
        ];
        let shell = self.path("../bin/bash");
        quiet
            .iter()
            .fold(self, |sandbox, name| sandbox.env(name, "1"))
            .program(&installed("claude"))
            .env("SHELL", shell.to_str().unwrap())
            .env("ANTHROPIC_BASE_URL", &model.url())
            .env("ANTHROPIC_API_KEY", "dummy")
    }
}

#[track_caller]
fn installed(name: &str) -> PathBuf {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/agents/bin").join(name);
    assert!(program.exists(), "{} is missing: run scripts/install-agents", program.display());
    program
}
