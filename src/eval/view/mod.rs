//! An eval's scores, for a terminal and as a web page.

mod page;
mod plot;
mod words;

pub use page::page;
pub use words::text;
