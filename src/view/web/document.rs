//! Puts the page together as one file.

use anyhow::Result;
use include_dir::{Dir, File, include_dir};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use serde_json::{Value as Json, json};

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/view/web/page");
/// The characters that have a meaning in an address, or would end the script that holds it.
const RESERVED: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'?').add(b'<');

/// `saved` is all that a server would be asked for, or null. `plain` is HTML for a browser that
/// runs no script.
pub fn document(saved: &Json, plain: &str) -> Result<String> {
    let nonce = secret()?;
    let style: String = files("css").filter_map(File::contents_utf8).collect();
    let imports: Json = files("js").map(module).collect();
    let imports = json!({ "imports": imports });
    let saved = saved.to_string().replace('<', "\\u003c");
    Ok(format!(
        include_str!("page.html"),
        nonce = nonce,
        style = style,
        imports = imports,
        saved = saved,
        plain = plain,
    ))
}

/// Returns the page's files with this extension, in the order of their names.
fn files(extension: &str) -> impl Iterator<Item = &'static File<'static>> {
    let all = PAGE.files().chain(PAGE.dirs().flat_map(Dir::files));
    all.filter(move |file| file.path().extension().is_some_and(|own| own == extension))
}

/// Returns the name by which a module is imported, and a `data:` address that holds its code.
fn module(file: &File) -> (String, String) {
    let code = percent_encode(file.contents(), RESERVED);
    (
        format!("flow/{}", file.path().display()),
        format!("data:text/javascript;charset=utf-8,{code}"),
    )
}

pub fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| anyhow::anyhow!("cannot get random bytes: {error}"))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
