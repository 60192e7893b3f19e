//! Recognises keys, tokens and passwords in text, and masks them.

mod forms;
mod secret;
mod secrets;
mod values;

pub use forms::looks_random;
pub use secret::Secret;
pub use secrets::Secrets;
pub use values::is_secret_name;
