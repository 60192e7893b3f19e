//! What an attempt is given, and what it gives back.

pub mod acceptance;
pub mod brief;
pub mod contest;
pub mod context;
pub mod request;
pub mod workspace;
