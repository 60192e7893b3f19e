//! What the commit and the pull request of a run on a branch are written from.

use crate::model::{Ruling, last_fenced_block};
use serde::{Deserialize, Serialize};

const RISKS: &str = "remaining risks";
/// The headings that the brief asks for. An agent may write them as plain lines.
const HEADINGS: [&str; 3] = ["verification", RISKS, "notes for integration"];

/// The fields of `run` that only a run on a branch fills in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delivery {
    /// The subjects of the commits before the branch's start, the newest first.
    pub subjects: Vec<String>,
    /// The messages of the run's own commits, the oldest first.
    pub commits: Vec<String>,
    /// The message that a writer has proposed for the next commit.
    pub message: String,
    pub verdicts: Vec<StepVerdict>,
    pub risks: Vec<Risks>,
    pub cost: String,
    /// A sentence for each item of a review that is not fixed.
    #[serde(default)]
    pub unmet: Vec<String>,
    #[serde(default)]
    pub pull_request_template: String,
    /// The files that a follow-up has from its pull request, by their names in the run's folder.
    #[serde(default)]
    pub forge_files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepVerdict {
    pub step: String,
    pub criterion: String,
    pub result: Ruling,
    pub evidence: String,
    pub routine: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Risks {
    pub step: String,
    pub text: String,
}

/// An entry of `run.repos`. Each text is empty while there is nothing to tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepoResult {
    pub name: String,
    pub reached: bool,
    /// The run's last commit in the repo.
    pub commit: String,
    /// The address of the pull request.
    pub pull_request: String,
    /// Why the repo's last check, commit, push or pull request has failed.
    pub problem: String,
}

impl Delivery {
    pub const FIELDS: [&str; 8] = [
        "subjects",
        "commits",
        "message",
        "verdicts",
        "risks",
        "cost",
        "unmet",
        "pull_request_template",
    ];
}

/// The commit message in an answer's last fenced block that is marked `commit`.
pub fn proposed_message(answer: &str) -> Option<String> {
    let block = last_fenced_block(answer, |mark| mark.eq_ignore_ascii_case("commit"))?;
    let message = textwrap::dedent(block);
    let (subject, body) = message
        .trim()
        .split_once('\n')
        .unwrap_or((message.trim(), ""));
    // Without an empty line, git would take the body for a part of the subject.
    let message = format!("{}\n\n{}", subject.trim(), body.trim_start_matches('\n'));
    Some(message.trim().to_owned()).filter(|message| !message.is_empty())
}

/// What an answer has under "Remaining risks", unless that says there are none.
pub fn remaining_risks(answer: &str) -> Option<String> {
    let mut lines = answer.lines();
    let (heading, first) = lines.find_map(|line| Some((line, after_risks_heading(line)?)))?;
    let mut text = first.to_owned();
    for line in lines.take_while(|line| !ends_section(line)) {
        // Under a `#` heading, or as the section's first text, a bold line names a risk.
        if is_bold(line) && !heading.starts_with('#') && !text.trim().is_empty() {
            break;
        }
        text.push('\n');
        text.push_str(line);
    }
    let bare = text
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase();
    let is_empty = ["", "none", "none known", "none identified", "n/a"].contains(&bare.as_str());
    (!is_empty).then(|| text.trim().into())
}

/// A line that is marked as a heading may have further words, as in `## 3. Remaining risks`.
fn after_risks_heading(line: &str) -> Option<&str> {
    let is_marked = line.starts_with('#') || is_bold(line);
    after_heading(line, RISKS)
        .or_else(|| (is_marked && line.to_lowercase().contains(RISKS)).then_some(""))
}

fn is_bold(line: &str) -> bool {
    line.starts_with("**") && line.trim_end().ends_with("**")
}

/// The rest of a line such as `## Heading` or `**Heading:** the rest`.
fn after_heading<'a>(line: &'a str, heading: &str) -> Option<&'a str> {
    let line = line.trim_start_matches(['#', '*', '_', ' ']);
    let (start, rest) = line.split_at_checked(heading.len())?;
    let text = rest.trim_start_matches(['*', '_', ':', '.']);
    let is_set_off = text.len() < rest.len() || text.trim().is_empty();
    (start.eq_ignore_ascii_case(heading) && is_set_off).then(|| text.trim())
}

fn ends_section(line: &str) -> bool {
    line.trim_start_matches('#').starts_with(' ') && line.starts_with('#')
        || line.trim_start().starts_with("```")
        || line.starts_with("STATUS:")
        || line
            .to_lowercase()
            .trim_start_matches('*')
            .starts_with("commit message")
        || HEADINGS
            .iter()
            .any(|heading| after_heading(line, heading).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn risks_are_found_however_their_heading_is_written() {
        for (answer, risks) in [
            (
                "## Remaining risks\n\n- a\n- b\n\n## More\nc",
                Some("- a\n- b"),
            ),
            (
                "**Remaining Risks:** a\r\nb\r\n**Notes for integration**\r\nc",
                Some("a\nb"),
            ),
            (
                "Remaining risks\n#12 is open\n```commit\nc\n```",
                Some("#12 is open"),
            ),
            (
                "## 3. Remaining risks and limits\na\nSTATUS: done",
                Some("a"),
            ),
            (
                "**Remaining risks**\n**a**\nb\n**Files**\nc",
                Some("**a**\nb"),
            ),
            ("## Remaining risks\na\n**b**\nc", Some("a\n**b**\nc")),
            ("### Remaining risks\n\n- None.", None),
            ("Remaining risks are few, 日本語", None),
        ] {
            assert_eq!(remaining_risks(answer).as_deref(), risks, "{answer}");
        }
    }

    #[test]
    fn a_message_is_the_last_block_marked_commit() {
        for (answer, message) in [
            (
                "```commit\nOld\n```\n```commit\nNew\n\nWhy\n```\n```json\n{}\n```",
                Some("New\n\nWhy"),
            ),
            (
                "  ```commit\r\n  Mend\r\n  Why\r\n  ```",
                Some("Mend\n\nWhy"),
            ),
            ("```commit\n\n```", None),
            ("````md\n```commit\nAn example\n```\n````", None),
        ] {
            assert_eq!(proposed_message(answer).as_deref(), message, "{answer}");
        }
    }
}
