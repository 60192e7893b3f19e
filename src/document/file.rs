use crate::text::with_unix_line_ends;
use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use std::io::Read;
use std::path::Path;

/// The most bytes in a playbook, a template or a configuration.
pub const MAX_FILE: u64 = 4 << 20;

/// Reads a file as if it had been saved with no byte order mark and with Unix line ends. TOML
/// forbids a CR alone, so there it stays for the parser to name.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE,
        "{} is over the limit of {}; split it up",
        path.display(),
        ByteSize(MAX_FILE)
    );
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        anyhow::anyhow!(
            "{}:{line} is not UTF-8; save the file with the UTF-8 encoding",
            path.display()
        )
    })?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(match path.extension() {
        Some(extension) if extension == "toml" => text.replace("\r\n", "\n"),
        _ => with_unix_line_ends(text),
    })
}
