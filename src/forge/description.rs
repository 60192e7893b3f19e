//! A run owns one part of a pull request's description, and leaves the rest as people wrote it.

use super::markdown::{with_comments_escaped, without_commands};
use crate::text::printable;

/// In bytes. GitHub takes 65,536 characters.
const MAX_LENGTH: usize = 65_000;
/// A run's caveat is a part of its own, with this after the run's id.
const CAVEAT: &str = " caveat";
const CUT: &str = "\n\n…\n\n";

/// What stands around a run's part.
struct Markers {
    before_run: &'static str,
    after_run: &'static str,
    end: &'static str,
}

/// These define a link that nothing uses, so no forge shows them. Some repos' CI rejects `<!--`.
const MARKERS: Markers = Markers {
    before_run: "[//]: # (flow ",
    after_run: ")",
    end: "[//]: # (/flow)",
};
const OF_EARLIER_RELEASES: Markers = Markers {
    before_run: "<!-- flow ",
    after_run: " -->",
    end: "<!-- /flow -->",
};

impl Markers {
    fn start(&self, run: &str) -> String {
        format!("{}{run}{}", self.before_run, self.after_run)
    }

    /// Gives what stands before and after the run's part.
    fn around<'a>(&self, text: &'a str, run: &str) -> Option<(String, &'a str)> {
        let start = self.start(run);
        text.match_indices(&start).find_map(|(at, _)| {
            let (own, after) = text[at + start.len()..].split_once(self.end)?;
            // If another part starts first, someone has deleted the end marker of this one.
            (!own.contains(self.before_run)).then(|| (text[..at].to_owned(), after))
        })
    }
}

/// Puts `text` in place of the run's earlier part of `old`, or else at the end of `old`.
/// `has_commands` says that the forge carries out lines that start with a slash.
pub fn with_part(old: &str, run: &str, text: &str, has_commands: bool) -> String {
    let (start, end) = (MARKERS.start(run), MARKERS.end);
    let around = MARKERS.around(old, run);
    let (before, after) = match around.or_else(|| OF_EARLIER_RELEASES.around(old, run)) {
        Some(around) => around,
        None if old.trim().is_empty() => (String::new(), ""),
        None => (format!("{}\n\n", old.trim_end()), ""),
    };
    let taken = before.len() + start.len() + end.len() + after.len() + 3;
    let room = MAX_LENGTH.saturating_sub(taken);
    if room < 1000 {
        return old.into();
    }
    let before = format!("{before}{start}\n");
    // The cut may fall into code, and so uncover what that has held.
    let mut text = with_comments_escaped(shortened(&defused(text), room));
    if has_commands {
        text = without_commands(&before, &text);
    }
    format!("{before}{text}\n\n{end}{after}")
}

/// Puts `caveat` above the parts of earlier runs, since what those claim was about other files.
/// It takes the place of the run's earlier caveat, which `None` removes.
pub fn with_caveat(old: &str, run: &str, caveat: Option<&str>, has_commands: bool) -> String {
    let id = format!("{run}{CAVEAT}");
    let rest = match MARKERS.around(old, &id) {
        Some((before, after)) => before + after.trim_start_matches(['\r', '\n']),
        None => old.to_owned(),
    };
    let own_part = rest.find(&MARKERS.start(run)).unwrap_or(rest.len());
    let is_caveat = |at: &usize| {
        let marker = rest[*at..].lines().next().unwrap_or_default();
        marker.ends_with(&format!("{CAVEAT}{}", MARKERS.after_run))
    };
    let mut parts = rest[..own_part]
        .match_indices(MARKERS.before_run)
        .map(|(at, _)| at);
    let first = parts.find(|at| !is_caveat(at));
    match first.zip(caveat) {
        Some((at, caveat)) if rest.len() + 2000 < MAX_LENGTH => {
            let (before, after) = rest.split_at(at);
            let blank = format!("{before}{}{}\n\n{after}", MARKERS.start(&id), MARKERS.end);
            let caveat = format!("A later run has added to this branch. {caveat}");
            with_part(&blank, &id, &caveat, has_commands)
        }
        _ => rest,
    }
}

/// Escapes the start of a comment, and spoils flow's own markers.
fn defused(text: &str) -> String {
    with_comments_escaped(printable(text.trim()))
        .replace(MARKERS.before_run, "[//]: # ( flow ")
        .replace(MARKERS.end, "[//]: # ( /flow)")
        .replace(OF_EARLIER_RELEASES.before_run, "&lt;!-- flow ")
        .replace(OF_EARLIER_RELEASES.end, "&lt;!-- /flow -->")
}

/// Leaves out the middle, since the end names the issue and the other pull requests.
fn shortened(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.into();
    }
    let half = (room - CUT.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{start}{CUT}{end}")
}

#[cfg(test)]
mod tests {
    use super::MAX_LENGTH;

    fn with_part(old: &str, run: &str, text: &str) -> String {
        super::with_part(old, run, text, true)
    }

    #[test]
    fn a_run_replaces_only_its_own_part() {
        let first = with_part("By hand.", "a", "One [//]: # (/flow)");
        let both = with_part(&format!("{first}\r\nMore by hand."), "b", "Two");
        let again = with_part(&both, "a", "/merge");
        let expected = "By hand.\n\n[//]: # (flow a)\n\\/merge\n\n[//]: # (/flow)\r\nMore by hand.\n\n\
            [//]: # (flow b)\nTwo\n\n[//]: # (/flow)";
        assert_eq!(again, expected);
        assert_eq!(with_part(&again, "a", "/merge"), again);
    }

    #[test]
    fn a_part_whose_end_was_deleted_is_left_and_the_next_one_is_replaced() {
        let first = with_part("[//]: # (flow a)\nOld", "a", "One");
        let expected = "[//]: # (flow a)\nOld\n\n[//]: # (flow a)\nTwo\n\n[//]: # (/flow)";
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
