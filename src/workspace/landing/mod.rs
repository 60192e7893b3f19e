//! Moves changes into a tree in which others may be at work, and takes them out again.

mod exchange;
mod fit;
mod landing;
mod merge;
mod reversal;

pub use fit::Fit;
pub use landing::{Landing, Obstruction};
pub use reversal::Reversal;
