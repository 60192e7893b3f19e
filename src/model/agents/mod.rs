//! Agents, the programs behind them, and their conversations.

pub mod agent;
pub mod fallback;
pub mod provider;
pub mod session;
pub mod tool;
pub mod usage;
