/// Why nothing has landed.
#[derive(Debug)]
pub enum Obstruction {
    /// Someone changed this file after the changes were fitted to it.
    Edited(String),
    Failed(anyhow::Error),
}

impl std::fmt::Display for Obstruction {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Edited(path) => write!(f, "{path} has just been changed"),
            Self::Failed(error) => write!(f, "{error:#}"),
        }
    }
}
