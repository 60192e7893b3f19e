//! Keeps installed dependencies in line with the manifests and lock files.

mod install;
mod python;
mod status;
mod undeclared;

pub use install::{
    install_before_work, install_for_checks, install_for_criteria, install_if_changed,
    install_in_worker_checkout, is_install_due_in_checkout, run_setup_commands,
};
pub use python::python;
pub use status::{changed_manifests, install_status, is_known_to_be_installed};
#[cfg(any(test, feature = "fuzz"))]
pub use undeclared::fuzz::python as fuzz_python;
pub use undeclared::{note_shared_packages, undeclared_packages};
