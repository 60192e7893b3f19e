/// The index of a step in its run's graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step(pub(in crate::engine) usize);

impl Step {
    /// The number is the same in every replay of a journal.
    pub fn number(self) -> usize {
        self.0
    }
}
