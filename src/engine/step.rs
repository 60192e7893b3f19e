/// A step's place in one [`State`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step(pub(super) usize);

impl Step {
    /// The same in every replay of a journal.
    pub fn number(self) -> usize {
        self.0
    }
}
