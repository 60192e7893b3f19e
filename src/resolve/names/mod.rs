//! The names that a step's templates see.

pub mod account;
pub mod context;
pub mod description;
pub mod diff;
pub mod feedback;
pub mod results;
pub mod review;
