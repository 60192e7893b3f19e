//! A run in the browser: one page, and what it is told. `page/types.d.ts` describes that from the
//! other side.

mod answer;
pub mod attempt;
pub mod changes;
mod document;
mod html;
pub mod inbox;
pub mod log;
pub mod offers;
mod outline;
pub mod question;
pub mod run;
pub mod saved;
mod steps;

pub use document::{document, secret};
pub use html::html;
