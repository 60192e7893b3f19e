//! Decides the criterion `tests`, by trying the run's code and its tests apart.
//!
//! The earlier tests run on the new code, where they must pass. The new tests run on the old code,
//! where one must fail.

mod change;
mod earlier_tests;
mod exceptions;
mod findings;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod names;
mod new_tests;
mod trials;
mod verdict;

pub use change::RunChange;
pub use verdict::prove;
