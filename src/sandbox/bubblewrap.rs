//! Finds bubblewrap, and tries whether it works here.

use super::mount::{Mount, Mounts};
use super::system::system_folders;
use anyhow::{Context, Result, bail, ensure};
use std::path::PathBuf;
use std::process::{Command, Stdio};

const WITHOUT: &str = "or give --no-sandbox";

#[derive(Clone)]
pub struct Bubblewrap {
    pub(super) program: PathBuf,
    /// Whether a job can be given a folder whose changes are thrown away.
    pub has_overlays: bool,
}

impl Bubblewrap {
    /// The error says why there can be no sandbox, and what would mend that.
    pub fn find() -> Result<Self> {
        ensure!(
            cfg!(target_os = "linux"),
            "the sandbox is only for Linux; run flow in a Linux machine or container, {WITHOUT}"
        );
        let Ok(program) = which::which("bwrap") else {
            bail!("the sandbox needs `bwrap`; install the package bubblewrap, {WITHOUT}")
        };
        let mut found = Self {
            program,
            has_overlays: true,
        };
        let overlay = Mount::Overlay("/usr/bin".into());
        if found
            .try_command(&[overlay], &["/bin/sh", "-c", ":"])?
            .is_none()
        {
            return Ok(found);
        }
        found.has_overlays = false;
        match found.try_command(&[], &["/bin/sh", "-c", ":"])? {
            None => Ok(found),
            Some(said) => bail!(
                "the sandbox cannot start: {said}\nIt needs user namespaces. On Ubuntu, load the \
                 AppArmor profile bwrap-userns-restrict; in a container, allow them; {WITHOUT}"
            ),
        }
    }

    /// Checks that `program` can nest its own sandbox. If not, it would do nothing and succeed.
    pub fn check_nesting(&self, program: &str) -> Result<()> {
        let own = self.program.canonicalize()?;
        let inner = [
            &own.to_string_lossy(),
            "--unshare-all",
            "--ro-bind",
            "/",
            "/",
            "/bin/sh",
            "-c",
            ":",
        ];
        match self.try_command(&[Mount::read(&own)], &inner)? {
            None => Ok(()),
            Some(said) => bail!(
                "{program} cannot start its own sandbox inside flow's: {said}\n\
                 Allow user namespaces inside one another, use another provider, {WITHOUT}"
            ),
        }
    }

    /// Returns the arguments that come before the mounts.
    pub(super) fn arguments(has_network: bool) -> Vec<String> {
        let mut arguments = vec![
            "--unshare-user",
            "--unshare-pid",
            "--unshare-ipc",
            "--die-with-parent",
            "--cap-drop",
            "ALL",
        ];
        // As root, a job could take a mask off.
        if rustix::process::geteuid().is_root() {
            arguments.extend(["--uid", "1000", "--gid", "1000"]);
        }
        if !has_network {
            arguments.push("--unshare-net");
        }
        arguments.extend(["--dev", "/dev", "--proc", "/proc"]);
        arguments.into_iter().map(Into::into).collect()
    }

    /// Tries `command` in a sandbox, and returns the error output if it fails.
    fn try_command(&self, extra: &[Mount], command: &[&str]) -> Result<Option<String>> {
        let mut mounts = Mounts::default();
        system_folders(&mut mounts);
        mounts.extend([Mount::Empty("/tmp".into())]);
        mounts.extend(extra.iter().cloned());
        let output = Command::new(&self.program)
            .args(Self::arguments(false))
            .args(mounts.arguments())
            .args(["--chdir", "/", "--"])
            .args(command)
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", self.program.display()))?;
        let said = crate::text::excerpt(&String::from_utf8_lossy(&output.stderr), 300);
        Ok((!output.status.success()).then_some(said))
    }
}
