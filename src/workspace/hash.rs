use std::hash::{DefaultHasher, Hash, Hasher};

/// The same in every process, so that it can be stored.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
