//! How a value or one of minijinja's errors is written out.

use minijinja::value::{Value, ValueKind};
use minijinja::{Error, ErrorKind};

pub fn plain(value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
            serde_json::to_string(value).map_err(invalid)?
        }
        _ => value.to_string(),
    })
}

/// A list gives a word for each item, and any other value gives one.
pub fn words(value: &Value) -> Result<Vec<String>, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| plain(&item)).collect()
        }
        _ => Ok(vec![plain(value)?]),
    }
}

pub fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

pub fn cause(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "the template does more work than the limit allows; \
             loop over less, or name a file in place of its text"
            .into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}
