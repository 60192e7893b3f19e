//! The MCP server that an agent program starts for a member of a swarm. It passes each call to the
//! run.

mod member;
mod server;

pub use server::serve;
