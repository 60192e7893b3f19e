use regex::Regex;
use serde_json::Value;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::LazyLock;

/// What differs from one run to the next, and what stands for it in a snapshot.
static VARYING: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    [
        (r"\b\d{8}-\d{4}(-\w+)*", "[RUN]"),
        (
            r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?",
            "[DATE]",
        ),
        (r"\b(\d+h ?)?(\d+m ?)?(\d+s )?\d+(\.\d+)? ?m?s\b", "[TIME]"),
        (r"\b\d+(\.\d+)? [KMGT]iB free", "[SIZE] free"),
        (r"(?m) +$", ""),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), replacement))
});

/// How a program ended. The assertions see its exact output; `Display` gives a form for snapshots.
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub(super) root: PathBuf,
}

impl Outcome {
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert!(
            self.status.code() == Some(code),
            "expected exit status {code}\n{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn stdout_is(self, text: &str) -> Self {
        assert!(
            self.stdout == text,
            "expected exactly {text:?} on stdout\n{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "expected {text:?} on stdout\n{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "expected {text:?} on stderr\n{self:?}"
        );
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected {text:?}\n{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "did not expect {text:?}\n{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("expected JSON on stdout: {error}\n{self:?}"),
        }
    }

    pub fn normal_stdout(&self) -> String {
        self.normalise(&self.stdout)
    }

    pub fn normal_stderr(&self) -> String {
        self.normalise(&self.stderr)
    }

    fn normalise(&self, text: &str) -> String {
        let text = text.replace(self.root.to_str().unwrap(), "[SANDBOX]");
        VARYING.iter().fold(text, |text, (pattern, replacement)| {
            pattern.replace_all(&text, *replacement).into_owned()
        })
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.status)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", text.strip_suffix('\n').unwrap_or(text))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.normalise(&format!("{self:?}")))
    }
}
