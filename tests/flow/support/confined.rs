//! Tests with flow's own sandbox on.

use super::Sandbox;
use std::cell::Cell;

/// `nobody`, on most systems.
const ORDINARY_USER: u32 = 65534;

thread_local! {
    static IS_CONFINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a test that was written without flow's sandbox, with that on. `$SANDBOX` stays open to it.
pub fn confined(test: fn()) {
    IS_CONFINED.set(true);
    test();
    IS_CONFINED.set(false);
}

pub fn is_confined() -> bool {
    IS_CONFINED.get()
}

/// A fresh folder for the user who runs the tests and, if that is root, one for an ordinary user.
pub fn for_each_user(test: impl Fn(Sandbox)) {
    test(Sandbox::new().bubblewrap());
    if rustix::process::geteuid().is_root() {
        test(Sandbox::new().bubblewrap().owned_by(ORDINARY_USER));
    }
}

impl Sandbox {
    #[track_caller]
    pub fn bubblewrap(self) -> Self {
        self.system_programs(&["bwrap", "curl", "flock", "perl"])
    }

    #[track_caller]
    pub fn system_programs(self, names: &[&str]) -> Self {
        names.iter().fold(self, |sandbox, name| {
            let program = which::which(name).unwrap_or_else(|_| panic!("install {name}"));
            sandbox.program(&program)
        })
    }
}
