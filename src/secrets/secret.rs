use std::ops::Range;

/// One secret in a text.
pub struct Secret {
    pub range: Range<usize>,
    /// The part of the range by which the same secret is recognised in another text.
    pub value: String,
    /// Names the secret without giving it away, as in "a GitHub token".
    pub kind: String,
}
