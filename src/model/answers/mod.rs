//! What flow reads out of an agent's answer.

pub mod answer_schema;
pub mod declaration;
pub mod delivery;
pub mod item_reply;
mod schema_size;
pub mod status_line;
