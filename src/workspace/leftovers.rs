use std::path::PathBuf;

/// What could not be put back as it was.
#[derive(Debug, Default)]
pub struct Leftovers {
    /// Files that the user has edited in their new version, and that stay so.
    pub mixed: Vec<String>,
    /// Versions that the user wrote and that are not in the tree: each one's path, and its copy.
    pub rescued: Vec<(String, PathBuf)>,
}

impl Leftovers {
    pub fn warnings(self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.mixed.is_empty() {
            let paths = crate::text::some_of(&self.mixed);
            warnings.push(format!(
                "you have edited {paths} with the run's change in it, so that change stays"
            ));
        }
        for (path, copy) in self.rescued {
            let copy = copy.display();
            warnings.push(format!(
                "a version of {path} that you saved while it was being replaced is in {copy}"
            ));
        }
        warnings
    }
}
