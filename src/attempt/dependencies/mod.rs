//! Keeps installed dependencies in line with the manifests and lock files.

mod install;
mod python;
mod set_up;
mod stock;

pub use install::{install_before_work, install_if_changed, install_in_checkout, stock_up};
pub use python::python;
pub use set_up::set_up;
pub use stock::{changed_manifests, is_known_to_be_installed, note_installed, stock};
