//! Renders prompts, commands and expressions. Knows nothing of the order of steps.

mod render;
mod scan;
mod shell;

pub use render::{Templates, is_template};
pub use scan::{Form, Scan, Use, scan};
