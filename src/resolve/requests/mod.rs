//! What an attempt is given.

pub mod acceptance;
pub mod brief;
pub mod needs;
mod proof;
mod remarks;
pub mod request;
