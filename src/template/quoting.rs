/// The quotes that are open at some point of a shell script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quoting {
    Bare,
    /// Bare, in an assignment or a redirection, after which a second word would be something else.
    OneWord,
    Single,
    Double,
    Comment,
}

impl Quoting {
    /// The shell code that gives the variable's value as one word, at such a point.
    pub fn reference(self, name: &str) -> String {
        match self {
            Self::Single => format!("'\"${name}\"'"),
            Self::Double => format!("${{{name}}}"),
            Self::Bare | Self::OneWord | Self::Comment => format!("\"${name}\""),
        }
    }
}
