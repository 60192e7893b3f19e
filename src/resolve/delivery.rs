//! Writes the commit message and the pull request's body for a run on a branch.

use super::Resolver;
use super::names::{account, context, description, review};
use crate::engine::{edited_tests, proof_to_tell};
use crate::forge::{Origin, publishable, rendered, without_effects};
use crate::model::{
    FailureCause, ProofResult, RepoId, ReviewItem, Ticket, proof_lines, trees_folder,
    worktrees_folder,
};
use crate::secrets::Secrets;
use crate::text::{excerpt, printable, with_unix_line_ends};
use anyhow::{Context, Result};
use regex::{Captures, Regex};
use std::cmp::Reverse;
use std::path::Path;

const SUBJECT: usize = 72;
const NO_PROOF: &str = "Unproven: no step has proved the change.";

/// Matches flow's cache folder on any machine. The run does not know where a worker has its own, so
/// that is recognized by the names that flow gives to the folders in it.
const ANY_CACHE: &str = r"~?(?:/(?:[\w.@+-]|\\ |%20)+)*/flow";

/// The playbook's `commit`, or else the message that a writer has proposed, or else the first line
/// of the task. A follow-up's note counts as its task.
pub fn commit_message(resolver: Resolver, repo: &RepoId, secrets: &Secrets) -> Result<String> {
    let template = &resolver.definition.plan().keys.commit;
    let message = context::render_for_delivery(resolver, repo, template)
        .context("the playbook's `commit` cannot be rendered")?;
    let message = match message.trim() {
        "" => account::message(resolver, repo)?,
        _ => Some(message),
    };
    if let Some(message) = message {
        return Ok(for_others(resolver, &secrets.mask(&message)));
    }
    let state = resolver.state;
    let header = &state.header;
    let follow_up = state.follow_up.as_ref();
    let has_commits = state
        .branches
        .values()
        .any(|branch| !branch.commits.is_empty());
    let note = follow_up
        .filter(|_| has_commits)
        .map(|follow_up| &follow_up.note);
    let task = without_local_paths(resolver, &secrets.mask(note.unwrap_or(&header.task)));
    Ok(match with_unix_line_ends(task.trim()).lines().next() {
        Some(line) => printable(&excerpt(line, SUBJECT)),
        None => format!("Run the playbook {}", header.playbook),
    })
}

/// The subject has git's usual form, which linters of messages let pass. What a writer has proposed
/// since the last commit becomes the body, or the whole message once a hook has refused the commit.
pub fn merge_message(
    resolver: Resolver,
    repo: &RepoId,
    secrets: &Secrets,
    merged: &str,
) -> Result<String> {
    let branch = resolver.state.branch_name();
    let subject = format!("Merge remote-tracking branch '{merged}' into {branch}");
    let returns = &resolver.state.branches[repo].returns;
    let message = match account::message(resolver, repo)? {
        Some(proposed) if returns.contains(&Some(FailureCause::Hook)) => proposed,
        Some(proposed) => format!("{subject}\n\n{proposed}"),
        None => subject,
    };
    Ok(for_others(resolver, &secrets.mask(&message)))
}

/// The body is the repo's own template, if a writer has filled that in, above the playbook's
/// `pull_request`. It is empty with neither.
pub fn pull_request_body(resolver: Resolver, repo: &RepoId, secrets: &Secrets) -> Result<String> {
    let template = &resolver.definition.plan().keys.pull_request;
    let body = context::render_for_delivery(resolver, repo, template)
        .context("the playbook's `pull_request` cannot be rendered")?;
    let body = publishable(&body, Origin::Template);
    let body = match description::filled_template(resolver, repo)? {
        Some(filled) if body.trim().is_empty() => filled,
        Some(filled) => format!("{filled}\n\n---\n\n{}", body.trim()),
        None => body,
    };
    Ok(for_others(resolver, &secrets.mask(&body)))
}

/// Gives each item of the run's review, with what its author is told.
pub fn review_replies(resolver: Resolver, secrets: &Secrets) -> Result<Vec<(ReviewItem, String)>> {
    let replies = review::item_replies(resolver)?.into_iter();
    let told =
        |text: String| for_others(resolver, &secrets.mask(&publishable(&text, Origin::Agent)));
    Ok(replies
        .map(|(item, reply)| (item, told(reply.sentence())))
        .collect())
}

/// Takes what is hidden, the secrets and the local paths out of a text that is to be posted.
pub fn for_comment(resolver: Resolver, secrets: &Secrets, text: &str) -> String {
    for_others(
        resolver,
        &secrets.mask(&publishable(text, Origin::Template)),
    )
}

/// Opens a description with the repo's proof, above a rule. No template can leave that out or put an
/// agent's words first. The description only mentions and closes what the user has named.
pub fn with_proof(resolver: Resolver, repo: &RepoId, secrets: &Secrets, body: &str) -> String {
    // The body may be a commit's, which nothing has prepared for a forge yet.
    let body = for_others(
        resolver,
        &secrets.mask(&publishable(body, Origin::Template)),
    );
    let body = without_effects(&body, &users_words(resolver, repo));
    let proof = proof_to_tell(resolver.state, repo, None);
    let edited = edited_tests(resolver.state, repo, None);
    let mask = |text: &str| without_local_paths(resolver, &secrets.mask(text));
    let mut lines = proof_lines(proof.as_ref(), &edited, &mask);
    if proof.is_none() && (resolver.definition.test_rules.is_some() || poses_as_proof(&body)) {
        lines.insert(0, NO_PROOF.into());
    }
    match lines.is_empty() {
        true => body,
        false => format!("{}\n\n---\n\n{}", lines.join("\n"), body.trim()),
    }
}

/// Gives the run's proof, unless that leaves whatever earlier runs have proved on the branch standing.
pub fn proof_caveat(resolver: Resolver, repo: &RepoId, secrets: &Secrets) -> Option<String> {
    let Some(proof) = proof_to_tell(resolver.state, repo, None) else {
        return Some(NO_PROOF.into());
    };
    let mask = |text: &str| without_local_paths(resolver, &secrets.mask(text));
    let is_sound = proof.result != ProofResult::Unproven && proof.changed_tests.is_empty();
    (!is_sound).then(|| proof_lines(Some(&proof), &[], &mask).join("\n"))
}

/// Gathers what the user or the repo has written for a description: the templates, the inputs, and
/// the task or else its issue's name.
fn users_words(resolver: Resolver, repo: &RepoId) -> String {
    let state = resolver.state;
    let of_repo = review::template(state, repo).unwrap_or_default();
    let mut words = vec![publishable(of_repo, Origin::Agent)];
    words.extend(resolver.definition.plan().keys.pull_request.get().cloned());
    match &state.header.ticket {
        None => words.push(state.header.task.clone()),
        Some(Ticket::Issue { name, .. }) if repo.is_project() => words.push(name.clone()),
        Some(_) => {}
    }
    for value in state.header.inputs.values() {
        let value = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        words.push(format!("{value} @{value} #{value}"));
    }
    words.join("\n")
}

/// Whether a text, which may be an agent's, opens with the word of a proven change.
fn poses_as_proof(text: &str) -> bool {
    [text, &rendered(text)].iter().any(|text| {
        let mut words = text.split(|c: char| !c.is_alphabetic());
        let first = words.find(|word| !word.is_empty());
        first.is_some_and(|word| word.eq_ignore_ascii_case(ProofResult::Proven.name()))
    })
}

fn for_others(resolver: Resolver, text: &str) -> String {
    printable(without_local_paths(resolver, text).trim())
}

/// A path in the run's folder or in one of its trees becomes relative, and one in the user's home
/// begins with `~`.
fn without_local_paths(resolver: Resolver, text: &str) -> String {
    let mut roots: Vec<&Path> = resolver.state.header.roots().collect();
    // One folder's path or name may be the start of another's.
    roots.sort_by_key(|root| Reverse(root.file_name().unwrap_or_default().len()));
    // Few texts have such a path, and compiling a pattern takes time.
    let may_occur = |folder: &Path| {
        let folder = folder.to_string_lossy();
        text.contains(folder.split(' ').next().unwrap_or_default())
    };
    let mut folders = Vec::new();
    if may_occur(&resolver.folder().dir) {
        folders.push((pattern_of(&resolver.folder().dir), "", "."));
    }
    // A worktree is named as its repo is, and only that tells where a name with a space ends.
    let names = roots.iter().filter_map(|root| root.file_name());
    let names: String = names.map(|name| pattern_of(name.as_ref()) + "|").collect();
    let pools = worktrees_folder().into_iter().chain(trees_folder());
    let pools = pools.filter(|all| may_occur(all));
    let mut pools: Vec<String> = pools.map(|all| pattern_of(&all) + "/[^/]+").collect();
    if text.contains("/flow/work") {
        pools.push(format!("{ANY_CACHE}/worktrees/[^/]+-[0-9a-f]{{12}}"));
        pools.push(format!("{ANY_CACHE}/worker/repos/[0-9a-f]{{16}}"));
        folders.push((format!("{ANY_CACHE}/worker/steps/[0-9a-f]{{16}}"), "", "."));
    }
    for pool in pools {
        folders.push((format!(r"{pool}/\w+/(?:{names}[^/\s]+)"), "", "."));
    }
    roots.sort_by_key(|root| Reverse(root.as_os_str().len()));
    let home = std::env::home_dir();
    let roots = roots.into_iter().map(|root| (root, "", "."));
    let others = roots.chain(home.as_deref().map(|home| (home, "~/", "~")));
    let others = others.filter(|(folder, ..)| may_occur(folder));
    // A folder as short as `/app` is too likely to be meant as something else.
    for (folder, below, itself) in others.filter(|(folder, ..)| folder.iter().count() > 2) {
        folders.push((pattern_of(folder), below, itself));
    }

    let mut text = text.to_owned();
    for (folder, below, itself) in folders {
        let Ok(folder) = Regex::new(&format!(r"{folder}(/|\.?[\w-]|)")) else {
            continue;
        };
        let shorten = |found: &Captures| match &found[1] {
            "/" => below.to_owned(),
            "" => itself.to_owned(),
            // The name goes on, so this is another folder.
            _ => found[0].to_owned(),
        };
        text = folder.replace_all(&text, shorten).into_owned();
    }
    text
}

/// Matches the path, also where its spaces are written as in a shell or in a link.
fn pattern_of(path: &Path) -> String {
    regex::escape(&path.to_string_lossy()).replace(' ', r"(?: |\\ |%20)")
}
