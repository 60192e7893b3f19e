//! TOML files that people write: reads them into typed tables, and reports every mistake at its place.

mod diagnostic;
mod scalar;
mod source;
mod synonyms;
mod table;
mod value;

pub use diagnostic::{Diagnostics, Problem, Rendered, nearest};
pub use scalar::{Count, Dollars, Keyword, Regex, Scalar, Size, keyword};
pub use source::{Located, Source, Span, read_text};
pub(crate) use table::table;
pub use table::{Key, List, Named, Read, describe, read_entries};
pub use value::{Entry, Node, Table, Value, parse};
