use crate::view::{stderr_width, tell};
use console::truncate_str;
use std::cell::Cell;

const CELLS: usize = 24;
const CLEAR_LINE: &str = "\r\x1b[2K";

/// Prints a line for each thing that is done and, on a terminal, a progress bar below those lines.
pub struct Bar {
    noun: &'static str,
    total: usize,
    done: Cell<usize>,
    /// The terminal's width, or `None` if no bar is drawn.
    width: Option<usize>,
}

impl Bar {
    pub fn new(noun: &'static str, done: usize, total: usize) -> Self {
        let bar = Self {
            noun,
            total,
            done: Cell::new(done),
            width: stderr_width().filter(|_| console::colors_enabled_stderr()),
        };
        bar.draw();
        bar
    }

    pub fn advance(&self, line: &str) {
        self.done.set(self.done.get() + 1);
        self.clear();
        tell(format!("{line}\n"));
        self.draw();
    }

    fn draw(&self) {
        let Some(width) = self.width else { return };
        let done = self.done.get();
        let filled = (CELLS * done / self.total.max(1)).min(CELLS);
        let cells = "█".repeat(filled) + &"░".repeat(CELLS - filled);
        let line = format!(
            "{cells} {done} of {}",
            crate::text::count(self.total, self.noun)
        );
        tell(&*truncate_str(&line, width.saturating_sub(1), ""));
    }

    fn clear(&self) {
        if self.width.is_some() {
            tell(CLEAR_LINE);
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.clear();
    }
}
