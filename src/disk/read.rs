use std::path::{Path, PathBuf};
use std::{fs, io};

/// Reads a file as text. It refuses a pipe or a device, which an agent may have left at the path,
/// since a read from one would never end.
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
