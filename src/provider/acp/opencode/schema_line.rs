use crate::disk::read_plain;
use crate::provider::AgentRequest;
use std::fs;
use std::path::PathBuf;

const LINE: &str = "\n  \"$schema\": \"https://opencode.ai/config.json\",";
const CONFIG_FILES: [&str; 4] = [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];

/// opencode adds a `$schema` line to each configuration file that lacks one, which would count as
/// the agent's edit. When this is dropped, it takes the line out of the workspace's files again.
pub struct SchemaLine {
    originals: Vec<(PathBuf, String)>,
}

impl SchemaLine {
    pub fn watch(request: &AgentRequest) -> Self {
        let mut originals = Vec::new();
        let folders = request.start().ancestors();
        for folder in folders.take_while(|folder| folder.starts_with(&request.dir)) {
            for file in CONFIG_FILES.map(|name| folder.join(name)) {
                // A file that is not UTF-8 could not be written back as it was.
                if let Ok(text) = read_plain(&file)
                    && !text.contains(char::REPLACEMENT_CHARACTER)
                {
                    originals.push((file, text));
                }
            }
        }
        Self { originals }
    }
}

impl Drop for SchemaLine {
    fn drop(&mut self) {
        for (file, original) in &self.originals {
            let bare = original.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let with_line = bare.replacen('{', &format!("{{{LINE}"), 1);
            if read_plain(file).is_ok_and(|text| text == with_line) {
                // If the line stays, the step's scope deals with it as with any edit.
                _ = fs::write(file, original);
            }
        }
    }
}
