//! Each test's name and result in one run of a check, from what its runners print and from the
//! reports that they write.

mod collector;
mod findings;
mod junit;
mod output;
mod reports;
mod results;
mod stops_early;
#[cfg(test)]
mod tests;
mod variables;

pub use collector::Collector;
pub use results::{TestResult, TestResults, TestStatus};
