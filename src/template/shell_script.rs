use super::shell_reader::{Quoting, ShellReader};
use super::syntax::LENGTH_SIGN;
use crate::model::Located;
use anyhow::{Result, anyhow, ensure};

/// The most that `execve` takes in one argument or variable on Linux, less room for its name.
const MAX_WORD: usize = 128 * 1024 - 64;

/// A script for `sh`, and the variables that hold its values.
#[derive(Debug, Default)]
pub struct ShellScript {
    pub code: String,
    pub env: Vec<(String, String)>,
}

impl ShellScript {
    /// In `rendered`, code and values take turns, with a NUL between them.
    pub(super) fn from_rendered(rendered: &str, command: &Located<String>) -> Result<Self> {
        let mut script = Self::default();
        let mut reader = ShellReader::default();
        for (position, piece) in rendered.split('\0').enumerate() {
            if position % 2 == 0 {
                let code = piece.replace(LENGTH_SIGN, "${#");
                reader.read(&code);
                script.code += &code;
            } else {
                let quoting = reader
                    .value()
                    .map_err(|problem| anyhow!("{}: {problem}", command.span.place()))?;
                script.push_value(serde_json::from_str(piece)?, quoting, command)?;
            }
        }
        Ok(script)
    }

    /// Puts each word in a variable, and refers to that in the code.
    fn push_value(
        &mut self,
        words: Vec<String>,
        quoting: Quoting,
        command: &Located<String>,
    ) -> Result<()> {
        let words = match quoting {
            Quoting::Comment => return Ok(()),
            Quoting::OneWord => vec![words.join(" ")],
            _ => words,
        };
        for (position, word) in words.into_iter().enumerate() {
            check_word(&word, command)?;
            if position > 0 {
                self.code.push(' ');
            }
            let number = self.env.len() + 1;
            let name = format!("FLOW_VALUE_{number}");
            self.code += &quoting.reference(&name);
            self.env.push((name, word));
        }
        Ok(())
    }
}

/// Refuses a word that the system cannot pass to a program.
pub fn check_word(word: &str, command: &Located<String>) -> Result<()> {
    let place = || command.span.place();
    let size = bytesize::ByteSize(word.len() as u64);
    ensure!(
        !word.contains('\0'),
        "{}: a command cannot be given a NUL character",
        place()
    );
    ensure!(
        word.len() <= MAX_WORD,
        "{}: a value of {size} is more than the system passes to a command; \
         pass `steps.ID.file` or `run.task_file`",
        place(),
    );
    Ok(())
}
