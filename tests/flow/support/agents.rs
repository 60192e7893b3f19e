//! Real agent programs, cut off from everything but a scripted model.

use super::Sandbox;
use super::model::Model;
use std::path::{Path, PathBuf};

impl Sandbox {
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
