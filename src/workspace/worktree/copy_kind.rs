#[derive(Clone, Copy, PartialEq)]
pub(super) enum CopyKind {
    /// Copied as it is, unless it is a link with the whole path of one of the user's files.
    Source,
    /// An installed file keeps its time when it is first copied, and its links are retargeted.
    Installed,
    /// The same, and so is its text.
    Retargeted,
}
