use std::path::PathBuf;

/// Variables of flow's environment that only jobs in one folder get.
#[derive(Default)]
pub struct LocalVariables {
    pub names: &'static [&'static str],
    pub dir: Option<PathBuf>,
}
