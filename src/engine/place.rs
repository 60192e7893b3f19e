use super::Step;

/// The tree that a step's work is meant for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place<'a> {
    /// `None` is the project itself.
    Repo(Option<&'a str>),
    /// The workspace of a `playbook` step that is one writer.
    Inside(Step),
}
