const LAST_WORDS: usize = 2048;

/// The end of a program's standard error, which may explain a crash.
#[derive(Default)]
pub struct LastWords(Vec<u8>);

impl LastWords {
    pub fn hear(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(LAST_WORDS));
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}
