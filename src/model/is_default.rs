/// Keeps a field that has its default value out of the journal.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
