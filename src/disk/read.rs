use std::path::{Path, PathBuf};
use std::{fs, io};

/// For a path where an agent may have left a pipe or a device, from which a read would never end.
pub fn read_plain(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no plain file"));
    }
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// Lists the paths in a folder. A folder that cannot be read counts as empty.
pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}
