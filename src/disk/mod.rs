//! Helpers for files and folders, which every module that keeps files may use.

mod files;
mod links;
mod temporary;

pub use files::{is_out_of_space, make_folder, paths_in, read_plain, remove, remove_all, write};
pub use links::{refuse_links, refuse_links_inside};
pub use temporary::Temporary;
