//! The repo's pull request template, as a writer has filled it in.

use super::{account, review};
use crate::engine::proof_in;
use crate::forge::{Origin, publishable, rendered};
use crate::model::{ProofResult, RepoId, Ruling, last_fenced_block};
use crate::resolve::Resolver;
use anyhow::Result;
use regex::{Regex, RegexSet};

const BOX: &str = r"^[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)+\[([ xX])\]";
/// Matches a line that ends the paragraph before it.
const NEW_BLOCK: &str = r"^[ \t>]*(?:[-*+]|\d+[.)]|#+)[ \t]";
/// Matches what only a person can vouch for.
const OF_A_PERSON: &str = r"(?i)\b(CLA|agree\w*|certify|licen[sc]e\w*|manually|by hand|(I|have|'ve) read|reviewed|approved)\b";
const TESTS_ADDED: &str =
    r"(?i)\b(add|new|wr[io]t|includ)\w*\b.*\btests?\b|\btests?\b.*\b(added|written|included)\b";
const CHECKS_PASS: &str = r"(?ix)
    \b(tests?|checks?|lint\w*|CI|builds?)\b.*\b(pass\w*|green|succe\w*)\b
    | \b(pass\w*|green|succe\w*)\b.*\b(tests?|checks?|lint\w*|CI|builds?)\b";

/// Gives the latest block marked `pull-request`. A box loses its tick if flow's own evidence does
/// not bear it out, as far as its English words tell what it claims.
pub fn filled_template(resolver: Resolver, repo: &RepoId) -> Result<Option<String>> {
    let state = resolver.state;
    if review::template(state, repo).is_none() {
        return Ok(None);
    }
    let answers = review::answers(state, resolver.folder(), repo)?;
    let is_wanted = |mark: &str| mark.eq_ignore_ascii_case("pull-request");
    let Some(block) = answers
        .iter()
        .rev()
        .find_map(|it| last_fenced_block(it, is_wanted))
    else {
        return Ok(None);
    };
    let is_proven = proof_in(state, repo, None).is_some_and(|it| it.result == ProofResult::Proven);
    let verdicts = account::verdicts(state, repo);
    let checks_pass = !state.header.facts(repo).checks.is_empty()
        && verdicts.iter().any(|it| it.routine)
        && verdicts.iter().all(|it| it.result == Ruling::Passed);
    let mut doubts = vec![OF_A_PERSON];
    doubts.extend((!is_proven).then_some(TESTS_ADDED));
    doubts.extend((!checks_pass).then_some(CHECKS_PASS));
    let block = publishable(textwrap::dedent(block).trim(), Origin::Agent);
    unticked(block.trim(), &RegexSet::new(doubts)?).map(Some)
}

/// Takes the tick from each box whose list item matches one of the `doubts`.
fn unticked(text: &str, doubts: &RegexSet) -> Result<String> {
    let (boxed, new_block) = (Regex::new(BOX)?, Regex::new(NEW_BLOCK)?);
    let bare = |line: &str| line.trim_start_matches([' ', '\t', '>']).to_owned();
    let indent = |line: &str| line.len() - bare(line).len();
    let lines: Vec<&str> = text.lines().collect();
    let mut honest = Vec::new();
    for (at, &line) in lines.iter().enumerate() {
        let mut kept = line.to_owned();
        if let Some(tick) = boxed.captures(line).and_then(|found| found.get(1)) {
            let mut claim = line[tick.end() + 1..].trim().to_owned();
            for (before, next) in lines[at..].iter().zip(&lines[at + 1..]) {
                let is_wrapped = !bare(before).is_empty() && !new_block.is_match(next);
                let goes_on = bare(next).is_empty() || indent(next) > indent(line) || is_wrapped;
                if !goes_on || boxed.is_match(next) {
                    break;
                }
                claim += &format!(" {}", bare(next));
            }
            if doubts.is_match(&claim) || doubts.is_match(&rendered(&claim)) {
                kept.replace_range(tick.range(), " ");
            }
        }
        honest.push(kept);
    }
    Ok(honest.join("\n"))
}
