//! The names that a step's templates see.

pub mod account;
pub mod context;
pub mod diff;
pub mod feedback;
pub mod results;
