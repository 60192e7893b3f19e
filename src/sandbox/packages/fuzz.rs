use super::formats::sift;
use super::managers::MANAGERS;
use super::sieve::Sieve;

/// Sifts the text as each file of each manager, and as a registry's address, which must lose its login.
pub fn mirrors(text: &str) {
    for manager in &MANAGERS {
        let mut formats = Vec::from_iter(manager.files.iter().map(|&(_, format)| format));
        formats.dedup();
        for format in formats {
            sift(format, text, &mut Sieve::new(manager, true));
        }
    }
    for line in text.lines() {
        let kept = super::package_variable("npm_config_registry", line).unwrap();
        let mut addresses = kept.split("https://").skip(1);
        let has_login = |rest: &str| {
            let mut parts = rest.split(|c: char| c == '/' || c.is_whitespace());
            parts.next().is_some_and(|host| host.contains('@'))
        };
        assert!(!addresses.any(has_login), "{kept}");
    }
}
