//! What the engine is told of a step: its spec, its terms, and the events that prepare it.

pub mod added_task;
pub mod contest;
pub mod inherited;
pub mod prepare;
pub mod spec;
pub mod tasks;
pub mod terms;
