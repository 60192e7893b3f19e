//! Reads a person's answer while a run goes on.

use crate::cli::terminal::ask;
use crate::model::{Question, choice};
use crate::text::printable;
use crate::view::tell;
use std::os::fd::AsFd;
pub use tokio::net::unix::pipe::Receiver as Keyboard;

pub fn open() -> Option<Keyboard> {
    let input = std::io::stdin().as_fd().try_clone_to_owned().ok()?;
    Keyboard::from_owned_fd_unchecked(input).ok()
}

pub enum Typed {
    Answer {
        choice: String,
        note: Option<String>,
    },
    Edit,
}

/// Whether `edit` can mean "open the editor", because it picks none of the question's choices.
pub fn is_edit_free(question: &Question) -> bool {
    ask::pick(choice::EDIT, &question.choices).is_err()
}

/// Reads a choice or the start of one, which may be followed by `: NOTE`.
pub async fn read_answer(
    keyboard: &Keyboard,
    question: &Question,
    may_edit: bool,
) -> Option<Typed> {
    loop {
        let typed = read_line(keyboard, &question.choices.join(" / ")).await?;
        let (typed, note) = typed
            .split_once(':')
            .filter(|_| !question.choices.contains(&typed))
            .unwrap_or((&typed, ""));
        match ask::pick(typed.trim(), &question.choices) {
            Ok(picked) => {
                let note = match picked.as_str() {
                    choice::REVISE if note.is_empty() => {
                        read_line(keyboard, "What should change?").await?
                    }
                    choice::ANSWER if note.is_empty() => read_line(keyboard, "Your answer").await?,
                    choice::RETRY if note.is_empty() => {
                        read_line(keyboard, "A note for it, if any").await?
                    }
                    _ => note.trim().into(),
                };
                return Some(Typed::Answer {
                    choice: picked.clone(),
                    note: Some(note).filter(|note| !note.is_empty()),
                });
            }
            Err(_) if may_edit && ask::pick(typed.trim(), &[choice::EDIT.into()]).is_ok() => {
                return Some(Typed::Edit);
            }
            Err(problem) => tell(printable(&format!("  {problem}\n"))),
        }
    }
}

/// The terminal hands over one whole line at a time, so a read that is ready never blocks.
async fn read_line(keyboard: &Keyboard, prompt: &str) -> Option<String> {
    tell(format!("  {} › ", printable(prompt)));
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        keyboard.readable().await.ok()?;
        let mut source = [rustix::event::PollFd::new(
            keyboard,
            rustix::event::PollFlags::IN,
        )];
        if rustix::event::poll(&mut source, Some(&rustix::event::Timespec::default())).unwrap_or(0)
            == 0
        {
            // tokio only waits for the next line once it has seen `WouldBlock`.
            _ = keyboard.try_io(|| Err::<(), _>(std::io::ErrorKind::WouldBlock.into()));
            continue;
        }
        let mut buffer = [0; 4096];
        let length = rustix::io::read(keyboard, &mut buffer)
            .ok()
            .filter(|&length| length > 0)?;
        line.extend(&buffer[..length]);
    }
    Some(String::from_utf8_lossy(&line).trim().into())
}
