use crate::model::Keyword;

/// When a step gets a private worktree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Isolation {
    #[default]
    Auto,
    Always,
    Never,
}

impl Keyword for Isolation {
    const WHAT: &str = "isolation";
    const WORDS: &[(&str, Self)] = &[
        ("auto", Self::Auto),
        ("always", Self::Always),
        ("never", Self::Never),
    ];
}
