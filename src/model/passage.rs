use super::Places;
use serde::{Deserialize, Serialize};

/// Text that mentions files of the run's folder. Their paths are filled in where it is read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passage(Vec<Piece>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Piece {
    Text(String),
    File(String),
}

impl Passage {
    pub fn push(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.into())),
        }
    }

    pub fn push_file(&mut self, name: &str) {
        self.0.push(Piece::File(name.into()));
    }

    /// Leaves a blank line, unless there is no text yet.
    pub fn start_paragraph(&mut self) {
        if !self.0.is_empty() {
            self.push("\n\n");
        }
    }

    pub fn trim_end(&mut self) {
        if let Some(Piece::Text(last)) = self.0.last_mut() {
            last.truncate(last.trim_end().len());
        }
    }

    pub fn with_paths(&self, places: &Places) -> String {
        let write = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::File(name) => places.file(name),
        };
        self.0.iter().map(write).collect()
    }
}
