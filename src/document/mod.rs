//! Reads the TOML files that people write into typed tables, and reports every mistake at its
//! position.

mod diagnostic;
mod excerpt;
mod file;
mod table;
mod value;

pub use diagnostic::{Diagnostic, Diagnostics, Rendered};
pub use file::read_text;
pub(crate) use table::table;
pub use table::{Key, List, Named, Read, describe, read_entries};
pub use value::{Entry, Node, Table, Value, parse};
