//! Confines a job to its workspace, through bubblewrap. This module knows nothing of runs.
//!
//! A job sees no file that has not been mounted for it. `flow` itself starts first inside, and
//! then starts the job.

mod bubblewrap;
mod confinement;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub mod inside;
mod login;
mod mount;
mod packages;
mod places;
mod private_home;
mod proxy;
mod run_files;
mod system;
mod variables;

pub use bubblewrap::Bubblewrap;
pub use confinement::Confinement;
pub use inside::{OWN_PROGRAM, PROXY_SOCKET, SOCKETS};
pub use login::{Loan, Renewal, keeper};
pub use mount::{Mount, Mounts};
pub use packages::{Obstacle, mount_package_settings, package_obstacles};
pub use private_home::PrivateHome;
pub use proxy::Proxy;
pub use run_files::named_files;
pub use system::system_mounts;
