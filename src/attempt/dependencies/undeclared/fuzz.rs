use super::imports::imported_modules;
use super::requirement::Requirement;

/// Reads the text as a module and as a manifest.
pub fn python(text: &str) {
    assert!(imported_modules(text).iter().all(|it| !it.starts_with('.')));
    Requirement::all_in(text);
}
