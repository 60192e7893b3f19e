//! What every module that keeps files needs of the disk.

mod read;
mod remove;
mod space;
mod temporary;

pub use read::read_plain;
pub use remove::{remove, remove_all};
pub use space::is_out_of_space;
pub use temporary::Temporary;
