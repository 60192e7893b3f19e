//! What has happened in a tree since an attempt began.

use crate::model::Change;
use std::ffi::OsString;

#[derive(Debug, Default)]
pub struct Difference {
    pub changes: Vec<Change>,
    /// Changed paths whose names are not UTF-8.
    pub unsupported: Vec<String>,
    pub meddled: Option<String>,
    /// In a worktree, the ignored files and folders, by the rules as they are now.
    pub ignored: Vec<OsString>,
}
