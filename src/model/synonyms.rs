//! The words that other tools use for flow's keys and tools.

/// Each of flow's words, and those that mean it.
const SYNONYMS: [(&str, &str); 25] = [
    (
        "needs",
        "depends_on depends dependencies deps requires after",
    ),
    (
        "accept",
        "until done_when criteria acceptance success_criteria assert verify validate",
    ),
    ("retries", "max_retries retry attempts max_attempts"),
    ("rework", "max_iterations iterations max_loops max_rounds"),
    ("when", "if condition only_if"),
    ("run", "command cmd script shell sh bash exec"),
    ("role", "agent"),
    ("prompt", "instructions system system_prompt task message"),
    ("pick", "best_of winner choose race"),
    ("for_each", "foreach matrix loop items with_items"),
    ("dir", "cwd workdir working_dir working_directory"),
    (
        "on_failure",
        "on_error continue_on_error allow_failure ignore_errors",
    ),
    ("gate", "approval approve ask"),
    ("playbook", "uses workflow"),
    ("edit", "write multiedit files paths owns"),
    ("description", "name title"),
    ("steps", "jobs tasks stages"),
    ("inputs", "vars variables params parameters"),
    ("tools", "allowed_tools permissions"),
    ("parallel", "concurrency max_parallel"),
    ("budget", "max_cost max_budget"),
    ("contains", "matches regex"),
    ("shell", "bash sh zsh terminal exec"),
    ("read", "grep glob ls view"),
    ("web", "webfetch websearch fetch browser"),
];

/// The candidate that `word` is another name for, in any case and with or without `_` and `-`.
pub fn meant<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let bare = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let word = bare(word);
    let mut meanings = SYNONYMS
        .iter()
        .filter(|(_, others)| others.split(' ').any(|other| bare(other) == word));
    meanings.find_map(|(ours, _)| {
        candidates
            .iter()
            .copied()
            .find(|candidate| candidate == ours)
    })
}
