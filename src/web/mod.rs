//! The server of the web view. `view/web/` has the page and the data that is sent to it.

mod act;
mod authors;
mod command;
mod comments;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod guard;
mod look;
mod push;
mod review;
mod server;
mod site;
mod start;

pub use server::Server;
pub use site::ServerScope;
