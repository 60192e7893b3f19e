use crate::model::Source;

/// Where a playbook or a template was found.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Path,
    Project,
    User,
    Pack(String),
    BuiltIn,
}

impl Origin {
    /// Where a playbook comes from, in a few words.
    pub fn describe(&self, playbook: &Source) -> String {
        if *self == Self::BuiltIn {
            self.to_string()
        } else {
            playbook.name.clone()
        }
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Path => "file",
            Self::Project => "project",
            Self::User => "user",
            Self::Pack(_) => "pack",
            Self::BuiltIn => "built-in",
        })
    }
}
