use super::Obstruction;
use super::leftovers::Leftovers;

/// How a landing has ended.
pub struct LandingReport {
    /// Set if nothing has landed.
    pub obstruction: Option<Obstruction>,
    pub leftovers: Leftovers,
}
