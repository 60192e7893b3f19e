//! Gives a job the user's settings for package managers, such as a company's mirror, without the
//! logins in them.

mod formats;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod managers;
mod obstacles;
mod settings;
mod sieve;

pub use obstacles::{Obstacle, package_obstacles};
pub use settings::mount_package_settings;
pub(super) use settings::package_variable;
