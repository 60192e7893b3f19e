//! Where playbooks and templates are looked up. The [`Library`] remembers what it has read, so that
//! a run can keep its playbook as it was.

mod files;
mod library;
mod roots;
mod unknown;

pub use files::{is_toml, stem};
pub use library::Library;
pub use roots::Origin;
