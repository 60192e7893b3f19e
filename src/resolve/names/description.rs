//! The repo's pull request template, as a writer has filled it in.

use super::{account, review};
use crate::engine::proof_in;
use crate::model::{ProofResult, RepoId, Ruling, last_fenced_block};
use crate::resolve::Resolver;
use anyhow::Result;
use regex::{Captures, Regex};

const TICKED: &str = r"(?m)^([ \t>]*(?:[-*+]|\d+[.)]) +)\[[xX]\](.*)$";
/// Matches what only a person can vouch for.
const OF_A_PERSON: &str = r"(?i)\b(CLA|agree\w*|certify|licen[sc]e\w*|manually|by hand|(I|have|'ve) read|reviewed|approved)\b";
const TESTS_ADDED: &str =
    r"(?i)\b(add|new|wr[io]t|includ)\w*\b.*\btests?\b|\btests?\b.*\b(added|written|included)\b";
const CHECKS_PASS: &str =
    r"(?i)\b(tests?|checks?|lint\w*|CI|builds?)\b.*\b(pass\w*|green|succe\w*)\b";

/// Gives the latest block marked `pull-request`. A box loses its tick if flow's own evidence does
/// not bear it out, as far as its English words tell what it claims.
pub fn filled_template(resolver: Resolver, repo: &RepoId) -> Result<Option<String>> {
    let state = resolver.state;
    if review::template(state, repo).is_none() {
        return Ok(None);
    }
    let answers = review::answers(resolver, repo)?;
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
    let doubts = regex::RegexSet::new(doubts)?;
    let honest = |found: &Captures| match doubts.is_match(&found[2]) {
        true => format!("{}[ ]{}", &found[1], &found[2]),
        false => found[0].to_owned(),
    };
    let block = textwrap::dedent(block);
    Ok(Some(
        Regex::new(TICKED)?
            .replace_all(block.trim(), honest)
            .into_owned(),
    ))
}
