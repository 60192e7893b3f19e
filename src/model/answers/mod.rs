//! What flow reads out of an agent's answer.

pub mod answer_schema;
pub mod declaration;
pub mod delivery;
mod schema_size;
pub mod status_line;
