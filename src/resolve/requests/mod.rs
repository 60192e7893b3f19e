//! What an attempt is given.

pub mod acceptance;
pub mod brief;
pub mod needs;
pub mod request;
