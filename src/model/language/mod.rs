//! The values that playbooks and configurations are written in, and mistakes in them.

pub mod blueprint;
pub mod cycle;
pub mod problem;
pub mod scalar;
pub mod source;
pub mod task;
pub mod unrendered;
