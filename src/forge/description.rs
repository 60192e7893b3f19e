//! A run owns one part of a pull request's description, and leaves the rest as people wrote it.

use crate::text::printable;

/// In bytes. GitHub takes 65,536 characters.
const MAX_LENGTH: usize = 65_000;
const CUT: &str = "\n\n…\n\n";
const END: &str = "<!-- /flow -->";

/// Puts `text` in place of the run's earlier part of `old`, or else at the end of `old`.
pub fn with_part(old: &str, run: &str, text: &str) -> String {
    let start = format!("<!-- flow {run} -->");
    let around = old.match_indices(&start).find_map(|(at, _)| {
        let (own, after) = old[at + start.len()..].split_once(END)?;
        // If another part starts first, someone has deleted the end marker of this one.
        (!own.contains("<!-- flow ")).then(|| (old[..at].to_owned(), after))
    });
    let (before, after) = match around {
        Some(around) => around,
        None if old.trim().is_empty() => (String::new(), ""),
        None => (format!("{}\n\n", old.trim_end()), ""),
    };
    let taken = before.len() + start.len() + END.len() + after.len() + 3;
    let room = MAX_LENGTH.saturating_sub(taken);
    if room < 1000 {
        return old.into();
    }
    let text = shortened(&defused(text), room);
    format!("{before}{start}\n{text}\n\n{END}{after}")
}

/// Escapes lines such as `/merge`, which GitLab would carry out, and flow's own markers.
fn defused(text: &str) -> String {
    let text = printable(&format!("\n{}", text.trim()))
        .replace("\n/", "\n\\/")
        .replace("<!-- flow ", "&lt;!-- flow ")
        .replace(END, "&lt;!-- /flow -->");
    text.trim_start().into()
}

/// Leaves out the middle, since the end names the issue and the other pull requests.
fn shortened(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.into();
    }
    let half = (room - CUT.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{start}{CUT}{}", end.trim_start_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_replaces_only_its_own_part() {
        let first = with_part("By hand.", "a", "One <!-- /flow -->");
        let both = with_part(&format!("{first}\r\nMore by hand."), "b", "Two");
        let again = with_part(&both, "a", "/merge");
        let expected = "By hand.\n\n<!-- flow a -->\n\\/merge\n\n<!-- /flow -->\r\nMore by hand.\n\n\
            <!-- flow b -->\nTwo\n\n<!-- /flow -->";
        assert_eq!(again, expected);
        assert_eq!(with_part(&again, "a", "/merge"), again);
    }

    #[test]
    fn a_part_whose_end_was_deleted_is_left_and_the_next_one_is_replaced() {
        let first = with_part("<!-- flow a -->\nOld", "a", "One");
        let expected = "<!-- flow a -->\nOld\n\n<!-- flow a -->\nTwo\n\n<!-- /flow -->";
        assert_eq!(with_part(&first, "a", "Two"), expected);
    }

    #[test]
    fn a_long_text_keeps_its_start_and_its_end() {
        let text = format!("Plan {} Closes #4", "é".repeat(MAX_LENGTH));
        let body = with_part("", "a", &text);
        assert!(body.len() <= MAX_LENGTH);
        assert!(body.contains("Plan é") && body.contains("é Closes #4"));
        assert_eq!(with_part(&body, "b", "No room"), body);
    }
}
