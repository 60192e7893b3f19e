//! Helpers for files and folders, which every module that keeps files may use.

mod links;
mod read;
mod remove;
mod space;
mod temporary;

pub use links::{refuse_links, refuse_links_inside};
pub use read::{paths_in, read_plain};
pub use remove::{remove, remove_all};
pub use space::is_out_of_space;
pub use temporary::Temporary;
