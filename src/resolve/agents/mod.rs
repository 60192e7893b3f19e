//! Which agent does a step's work or judges it, and in which conversation.

pub mod agent;
pub mod conversation;
pub mod fallback;
pub mod role;
