//! Renders prompts, commands and expressions. Knows nothing of the order of steps.

mod extent;
mod render;
mod scan;
mod shell;
mod weigh;

pub use render::{Templates, is_template};
pub use scan::{Form, Scan, Use, scan};
