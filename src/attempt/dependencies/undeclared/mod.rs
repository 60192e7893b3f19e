//! Finds the packages that a run has installed into a Python which no tree owns, and that its work
//! needs although no manifest lists them. Such a package helps the checks in every tree of this
//! machine, and on no other.

mod distribution;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod imports;
mod requirement;
mod undeclared;

pub use undeclared::{note_shared_packages, undeclared_packages};
