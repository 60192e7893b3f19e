/// Which of the files that git has not got are copied before a step starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Copies {
    /// For a writer in place, which may destroy any of them.
    All,
    /// Enough to merge and undo edits of text.
    Small,
}
