use std::collections::BTreeSet;

/// What a command does, as far as its text tells.
#[derive(Default)]
pub struct Purpose {
    /// Each aim comes with its folder, as a path from the project's root.
    pub aims: BTreeSet<(Aim, String)>,
    pub objections: BTreeSet<Objection>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aim {
    /// It runs the tests of this stack, with any runner.
    Tests(&'static str),
    /// It runs this linter, or a task of this name whose linter is unknown.
    Lint(String),
}

/// A reason not to run a command unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Objection {
    Rewrites,
    Publishes,
    NeedsBrowser,
    Installs,
    ReachesOut,
    /// It moves, edits or deletes something. A test script often does that in a folder of its own.
    Alters,
    Unread,
}

impl Purpose {
    pub fn runs_tests(&self) -> bool {
        let mut aims = self.aims.iter();
        aims.any(|(aim, _)| matches!(aim, Aim::Tests(_)))
    }

    /// Gives what speaks against a script that the project itself calls its test or its linter.
    /// Such a script may well install its tools or start a container.
    pub fn unfit_as_check(&self) -> Option<Objection> {
        use Objection::{NeedsBrowser, Publishes, Rewrites};
        let mut objections = self.objections.iter().copied();
        objections.find(|objection| matches!(objection, Rewrites | Publishes | NeedsBrowser))
    }
}

impl Objection {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Rewrites => "it may rewrite files",
            Self::Publishes => "it may publish or deploy",
            Self::NeedsBrowser => "it needs a browser",
            Self::Installs => "it installs outside the project",
            Self::ReachesOut => "it uses a container or another machine",
            Self::Alters => "it may change or delete files or data",
            Self::Unread => "it runs a task that flow cannot read",
        }
    }
}
