use super::{Outcome, processes, wait};
use rustix::process::{Pid, Signal};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use tempfile::NamedTempFile;

/// A running program. It is killed if the test ends first.
pub struct Background {
    child: Child,
    // Files, unlike pipes, never fill up and can be read at any time.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    root: PathBuf,
}

impl Background {
    pub(super) fn start(command: &mut Command, input: &[u8], root: &Path) -> Self {
        let [stdin, stdout, stderr] = [(); 3].map(|()| NamedTempFile::new_in(root).unwrap());
        fs::write(&stdin, input).unwrap();
        let child = command
            .stdin(stdin.reopen().unwrap())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .process_group(0)
            .spawn()
            .unwrap();
        Self {
            child,
            stdout,
            stderr,
            root: root.into(),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The ids of its children, of theirs, and so on.
    pub fn descendants(&self) -> Vec<u32> {
        processes::descendants(self.pid())
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        // The id of a process that has been waited for may be another's by now.
        assert!(
            self.is_running(),
            "it ended before the signal\n{}",
            self.output()
        );
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Whether it was the kill that ended it.
    pub fn kill(&mut self) -> bool {
        _ = self.child.kill();
        self.child.wait().unwrap().code().is_none()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Fails at once, with the program's output, if it ends before the condition holds.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        let held = wait::poll(|| {
            let running = self.is_running();
            if holds() {
                Some(true)
            } else {
                (!running).then_some(false)
            }
        });
        assert!(
            held == Some(true),
            "this never happened: {what}\n{}",
            self.output()
        );
    }

    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) {
        let stderr = self.stderr.path().to_owned();
        self.wait_until(text, || {
            String::from_utf8_lossy(&fs::read(&stderr).unwrap()).contains(text)
        });
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let Some(status) = wait::poll(|| self.child.try_wait().unwrap()) else {
            panic!("it never ended\n{}", self.output());
        };
        Outcome {
            status,
            stdout: self.stdout(),
            stderr: self.stderr(),
            root: self.root.clone(),
        }
    }

    fn output(&self) -> String {
        format!("--- stdout\n{}--- stderr\n{}", self.stdout(), self.stderr())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
