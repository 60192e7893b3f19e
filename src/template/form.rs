/// What a text is for, which decides how it is parsed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A prompt, or the value of a setting.
    Text,
    /// An expression with no `{{ }}` around it.
    Expression,
    /// A script for `sh`.
    Command,
    /// One item of a command's list.
    Argument,
}
