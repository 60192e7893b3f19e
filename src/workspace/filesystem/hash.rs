use foldhash::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// This hash is the same in every process, so it can be stored.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Gives the bytes of a file that stores `hashes` after `header`.
pub fn encode_hashes(header: &[u8], hashes: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let mut bytes = header.to_vec();
    bytes.extend(hashes.into_iter().flat_map(u64::to_le_bytes));
    bytes
}

/// Reads what `encode_hashes` gave. A file that is missing, or has another header, is empty.
pub fn read_hashes(file: &Path, header: &[u8]) -> HashSet<u64> {
    let bytes = std::fs::read(file).unwrap_or_default();
    let (hashes, _) = bytes.strip_prefix(header).unwrap_or_default().as_chunks();
    hashes.iter().copied().map(u64::from_le_bytes).collect()
}
