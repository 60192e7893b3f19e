//! The MCP server that an agent program starts for a member of a swarm. It passes each call to the
//! run.

#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod member;
mod server;

pub use server::serve;
